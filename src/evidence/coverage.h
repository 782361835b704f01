/* What the samples show of the run as a whole: how much was seen, when, and where contention could hide. */
#pragma once

#include "decode/trace.h"
#include "evidence/lost_loads.h"

struct extremes {
    int32_t least, most;
};

enum {
    TICK_NS = 10000000, /* threads that are sampled on two CPUs within one tick ran at once */
};

/* A short stretch of the run. */
struct tick {
    uint64_t key;
    uint64_t samples, cost;
    struct extremes actors, cpus;
};

/* Each of the timer's samples in user code is of one of the first three kinds. Any sample may be atomic too.
 */
enum hot_kind {
    HOT_SPINNING,
    HOT_EXAMINED,
    HOT_UNDECODED,
    HOT_ATOMIC,
};

/* The samples of one kind at one instruction. */
struct hot_place {
    struct {
        struct place place;
        uint64_t kind;
    } key;
    uint64_t samples, cost;
};

/* A zeroed one is empty. */
struct coverage {
    struct table ticks, actors, hot_places;
    struct bitset cpus;
    struct lost_loads lost_loads;
    uint64_t origins[ORIGIN_COUNT];
    uint64_t samples, skipped, idle, cost, kernel_cost, examined_kernel_cost, first_time, last_time;
    unsigned __int128 squared_cost;
    uint64_t known_users[256]; /* by CPU: the last thread and CPU that were added, which saves look-ups */
};

/* Hardware gives the most samples. A loop that is inlined for this constant has none of the timer's tests. */
static const struct sampler hardware_sampler = { .decodes_code = false, .cost_is_time = false };

static inline bool sampler_is_hardware(const struct sampler *sampler)
{
    return !sampler->decodes_code && !sampler->cost_is_time;
}

/* Who uses a line. A thread that is unknown, or the idle one, goes by its CPU. */
static inline int32_t actor_of(int32_t tid, int32_t cpu)
{
    return tid > 0 ? tid : -2 - cpu;
}

/* How many events a sample stands for. */
static inline uint64_t sample_period(const struct access *sample)
{
    return MIN(MAX(sample->period, 1), UINT32_MAX);
}

/* Whether a sample is of a CPU that had nothing to do. */
static inline bool sample_is_idle(const struct sampler *sampler, const struct access *sample)
{
    return sampler->cost_is_time && sample->tid == 0;
}

/* The cost of all the events that a sample stands for. A latency is that of one. */
static inline uint64_t sample_cost(const struct sampler *sampler, const struct access *sample)
{
    uint64_t cost = MIN(sample->cost, UINT32_MAX);
    if (sampler->cost_is_time)
        return sample_is_idle(sampler, sample) ? 0 : cost;
    return MIN(cost * sample_period(sample), UINT64_C(1) << 40) * !!sample->op;
}

void coverage_add(struct coverage *coverage, const struct sampler *sampler, struct resolver *resolver,
                  const struct access *accesses, size_t count);
/* For a sample that is not decoded, since others stand for it. */
void coverage_skip(struct coverage *coverage, const struct sampler *sampler, const struct access *sample);
/* Once all are merged: scales the counts up to take in the skipped samples, and returns the factor. */
double coverage_extrapolate(struct coverage *coverage);
void coverage_merge(struct coverage *into, const struct coverage *from);
void coverage_free(struct coverage *coverage);
