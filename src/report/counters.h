/* The counters of `perf c2c report`, with perf's rules. They overlap: one remote HITM may also count as
 * remote DRAM. decode/source.h counts each access once. */
#pragma once

#include "decode/source.h"

enum report_counter {
    COUNTER_SAMPLES,
    COUNTER_LOCKED,
    COUNTER_BLOCKED_BY_DATA,
    COUNTER_BLOCKED_BY_ADDRESS,
    COUNTER_UNMAPPED,
    COUNTER_UNPARSED,

    COUNTER_LOADS,
    COUNTER_LOAD_NO_ADDRESS,
    COUNTER_LOAD_UNCACHED,
    COUNTER_LOAD_IO,
    COUNTER_LOAD_MISS,
    COUNTER_FILL_BUFFER,
    COUNTER_L1,
    COUNTER_L2,
    COUNTER_LLC,
    COUNTER_LOCAL_HITM,
    COUNTER_REMOTE_HITM,
    COUNTER_LOCAL_PEER,
    COUNTER_REMOTE_PEER,
    COUNTER_REMOTE_HIT,
    COUNTER_LOCAL_DRAM,
    COUNTER_REMOTE_DRAM,
    COUNTER_SHARED_STATE,
    COUNTER_EXCLUSIVE_STATE,

    COUNTER_STORES,
    COUNTER_STORE_NO_ADDRESS,
    COUNTER_STORE_UNCACHED,
    COUNTER_STORE_L1_HIT,
    COUNTER_STORE_L1_MISS,
    COUNTER_STORE_NO_LEVEL,
    COUNTER_STORED, /* how many are kept; the rest are sums of those */

    COUNTER_HITM,
    COUNTER_PEER,
    COUNTER_LLC_WITH_HITM,
    COUNTER_LLC_MISSES,
    COUNTER_PLACED_LOADS, /* the sum of the load levels */
    COUNTER_RECORDS,      /* and of the store levels */
    COUNTER_BLOCKED,
    COUNTER_MERGED, /* HITMs and stores */
    COUNTER_COUNT,
};

struct report_counters {
    uint64_t stored[COUNTER_STORED];
};

/* The mean latencies. A load enters the first that fits. */
enum mean {
    MEAN_REMOTE_HITM,
    MEAN_LOCAL_HITM,
    MEAN_REMOTE_PEER,
    MEAN_LOCAL_PEER,
    MEAN_LOAD,
    MEAN_COUNT,
};

/* A sample's kind is all that its counting depends on: its data source without SOURCE_IGNORED_BITS, and
 * these. The second changes only COUNTER_UNMAPPED. */
#define KIND_NO_ADDRESS (UINT64_C(1) << 63)
#define KIND_UNMAPPED (UINT64_C(1) << 62)

/* What one sample of a kind counts as. */
struct report_counters counters_of_kind(uint64_t kind);
/* The mean that a sample with these counters enters, or MEAN_COUNT. */
enum mean counters_mean(const struct report_counters *sample);

uint64_t counters_get(const struct report_counters *counters, enum report_counter counter);

static inline void counters_add(struct report_counters *restrict into,
                                const struct report_counters *restrict from, uint64_t times)
{
#pragma GCC unroll COUNTER_STORED
    for (int i = 0; i < COUNTER_STORED; i++)
        into->stored[i] += from->stored[i] * times;
}

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}
