#include "report/counters.h"

#define OF(name) (UINT32_C(1) << COUNTER_##name)
#define LLC_MISSES (OF(LOCAL_DRAM) | OF(REMOTE_DRAM) | OF(REMOTE_HIT) | OF(REMOTE_HITM))
#define PLACED_LOADS (LLC_MISSES | OF(FILL_BUFFER) | OF(L1) | OF(L2) | OF(LLC) | OF(LOCAL_HITM))

static const uint32_t terms[COUNTER_COUNT] = {
    [COUNTER_HITM] = OF(LOCAL_HITM) | OF(REMOTE_HITM),
    [COUNTER_PEER] = OF(LOCAL_PEER) | OF(REMOTE_PEER),
    [COUNTER_LLC_WITH_HITM] = OF(LLC) | OF(LOCAL_HITM),
    [COUNTER_LLC_MISSES] = LLC_MISSES,
    [COUNTER_PLACED_LOADS] = PLACED_LOADS,
    [COUNTER_RECORDS] = PLACED_LOADS | OF(STORE_L1_HIT) | OF(STORE_L1_MISS) | OF(STORE_NO_LEVEL),
    [COUNTER_BLOCKED] = OF(BLOCKED_BY_DATA) | OF(BLOCKED_BY_ADDRESS),
    [COUNTER_MERGED] = OF(LOCAL_HITM) | OF(REMOTE_HITM) | OF(STORES),
};

uint64_t counters_get(const struct report_counters *counters, enum report_counter counter)
{
    if (counter < COUNTER_STORED)
        return counters->stored[counter];
    uint64_t sum = 0;
    for (uint32_t left = terms[counter]; left; left &= left - 1)
        sum += counters->stored[__builtin_ctz(left)];
    return sum;
}

static void count_local_cache(uint64_t *count, struct source_fields fields, enum report_counter clean_hit)
{
    count[fields.snoop & PERF_MEM_SNOOP_HITM ? COUNTER_LOCAL_HITM : clean_hit]++;
    count[COUNTER_LOCAL_PEER] += (fields.snoopx & SOURCE_SNOOPX_PEER) != 0;
}

static void count_memory(uint64_t *count, struct source_fields fields, enum report_counter memory)
{
    count[memory]++;
    count[fields.snoop & PERF_MEM_SNOOP_HIT ? COUNTER_SHARED_STATE : COUNTER_EXCLUSIVE_STATE]++;
}

/* False if no snoop says what happened there. */
static bool count_remote_cache(uint64_t *count, struct source_fields fields)
{
    if (fields.snoop & PERF_MEM_SNOOP_HIT) {
        count[COUNTER_REMOTE_HIT]++;
    } else if (fields.snoop & PERF_MEM_SNOOP_HITM) {
        count[COUNTER_REMOTE_HITM]++;
    } else if (fields.snoopx & SOURCE_SNOOPX_PEER) {
        count[COUNTER_REMOTE_HIT]++;
        count[COUNTER_REMOTE_PEER]++;
    } else {
        return false;
    }
    return true;
}

static void count_load(uint64_t *count, struct source_fields fields)
{
    bool remote = fields.remote && !fields.hops;
    unsigned hit = fields.level & PERF_MEM_LVL_HIT ? fields.level : 0;
    count[COUNTER_LOAD_UNCACHED] = (hit & PERF_MEM_LVL_UNC) != 0;
    count[COUNTER_LOAD_IO] = (hit & PERF_MEM_LVL_IO) != 0;
    count[COUNTER_FILL_BUFFER] = (hit & PERF_MEM_LVL_LFB) != 0;
    count[COUNTER_L1] = (hit & PERF_MEM_LVL_L1) != 0;
    count[COUNTER_LOAD_MISS] = (fields.level & PERF_MEM_LVL_MISS) != 0;
    if (hit & PERF_MEM_LVL_L2)
        count_local_cache(count, fields, COUNTER_L2);
    if (hit & PERF_MEM_LVL_L3)
        count_local_cache(count, fields, COUNTER_LLC);
    if (hit & PERF_MEM_LVL_LOC_RAM)
        count_memory(count, fields, COUNTER_LOCAL_DRAM);
    if (hit & SOURCE_REMOTE_MEMORIES || (hit && remote))
        count_memory(count, fields, COUNTER_REMOTE_DRAM);
    if (fields.level & SOURCE_REMOTE_CACHES || remote)
        count_remote_cache(count, fields);
}

/* For a load that perf's rules leave in no level. */
static void place_load(uint64_t *count, struct source_fields fields, enum source_level level)
{
    static const enum report_counter counters[SOURCE_LEVEL_COUNT] = {
        [SOURCE_L1] = COUNTER_L1,
        [SOURCE_FILL_BUFFER] = COUNTER_FILL_BUFFER,
        [SOURCE_L2] = COUNTER_L2,
        [SOURCE_LLC] = COUNTER_LLC,
        [SOURCE_REMOTE_CACHE] = COUNTER_REMOTE_HIT,
        [SOURCE_DRAM] = COUNTER_LOCAL_DRAM,
        [SOURCE_REMOTE_DRAM] = COUNTER_REMOTE_DRAM,
        [SOURCE_IO] = COUNTER_LOAD_IO,
        [SOURCE_UNCACHED] = COUNTER_LOAD_UNCACHED,
    };
    if (level == SOURCE_L2 || level == SOURCE_LLC)
        count_local_cache(count, fields, counters[level]);
    else if (level == SOURCE_DRAM || level == SOURCE_REMOTE_DRAM)
        count_memory(count, fields, counters[level]);
    else if (counters[level] && !(level == SOURCE_REMOTE_CACHE && count_remote_cache(count, fields)))
        count[counters[level]] = 1;
}

/* Where the old bits of mem_lvl name a level too, perf has had its say, unless it lost a snoop there. */
static bool is_placed_by_number(uint64_t kind)
{
    struct source_fields fields = source_fields(kind);
    bool has_number = fields.number != 0 && fields.number != PERF_MEM_LVLNUM_NA;
    return has_number && (fields.level < PERF_MEM_LVL_L1 || source_is_snoop(kind));
}

static void count_store(uint64_t *count, unsigned level)
{
    bool hit = level & PERF_MEM_LVL_HIT;
    count[COUNTER_STORE_UNCACHED] = hit && level & PERF_MEM_LVL_UNC;
    count[COUNTER_STORE_L1_HIT] = hit && level & PERF_MEM_LVL_L1;
    count[COUNTER_STORE_L1_MISS] = level & PERF_MEM_LVL_MISS && level & PERF_MEM_LVL_L1;
    count[COUNTER_STORE_NO_LEVEL] = (level & PERF_MEM_LVL_NA) != 0;
}

struct report_counters counters_of_kind(uint64_t kind)
{
    struct source_fields fields = source_fields(kind);
    struct report_counters counters = { .stored[COUNTER_SAMPLES] = 1 };
    uint64_t *count = counters.stored;
    count[COUNTER_LOCKED] = (fields.lock & PERF_MEM_LOCK_LOCKED) != 0;
    count[COUNTER_BLOCKED_BY_DATA] = (fields.block & SOURCE_BLOCKED_BY_DATA) != 0;
    count[COUNTER_BLOCKED_BY_ADDRESS] = (fields.block & SOURCE_BLOCKED_BY_ADDRESS) != 0;

    bool load = fields.op & PERF_MEM_OP_LOAD;
    if (!load && !(fields.op & PERF_MEM_OP_STORE)) {
        count[COUNTER_UNPARSED] = 1;
        return counters;
    }
    count[load ? COUNTER_LOADS : COUNTER_STORES] = 1;
    if (kind & KIND_NO_ADDRESS) {
        count[load ? COUNTER_LOAD_NO_ADDRESS : COUNTER_STORE_NO_ADDRESS] = 1;
        return counters;
    }
    count[COUNTER_UNMAPPED] = (kind & KIND_UNMAPPED) != 0;
    if (!load) {
        count_store(count, fields.level);
        return counters;
    }
    count_load(count, fields);
    if (!counters_get(&counters, COUNTER_PLACED_LOADS) && is_placed_by_number(kind))
        place_load(count, fields, source_decode(kind).level);
    return counters;
}

enum mean counters_mean(const struct report_counters *sample)
{
    static const enum report_counter deciders[MEAN_COUNT] = {
        COUNTER_REMOTE_HITM, COUNTER_LOCAL_HITM, COUNTER_REMOTE_PEER, COUNTER_LOCAL_PEER, COUNTER_LOADS,
    };
    enum mean mean = 0;
    while (mean < MEAN_COUNT && !sample->stored[deciders[mean]])
        mean++;
    return mean;
}
