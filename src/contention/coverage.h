/* What the samples show of the run as a whole: how much was seen, when, and where contention could hide. */
#pragma once

#include "contention/lost_loads.h"
#include "decode/trace.h"

struct extremes {
    int32_t least, most;
};

/* A short stretch of the run. */
struct tick {
    uint64_t key;
    uint64_t samples;
    struct extremes actors, cpus;
};

/* An instruction that was not decoded, or is atomic. */
struct hot_place {
    struct {
        struct place place;
        uint64_t undecoded; /* else it is atomic */
    } key;
    uint64_t samples, cost;
};

/* A zeroed one is empty. */
struct coverage {
    struct table ticks, actors, hot_places;
    struct bitset cpus;
    struct lost_loads lost_loads;
    uint64_t origins[ORIGIN_COUNT];
    uint64_t samples, idle, cost, first_time, last_time;
    unsigned __int128 squared_cost;
};

/* Who uses a line. A thread that is unknown, or the idle one, goes by its CPU. */
static inline int32_t actor_of(int32_t tid, int32_t cpu)
{
    return tid > 0 ? tid : -2 - cpu;
}

/* For each access that is not `nearby`. `idle` if it is of a CPU that had nothing to do. */
void coverage_add(struct coverage *coverage, struct resolver *resolver, const struct access *access,
                  uint32_t cost, bool idle);
/* For each of the others. */
void coverage_add_nearby(struct coverage *coverage, const struct access *access);
void coverage_merge(struct coverage *into, const struct coverage *from);
void coverage_free(struct coverage *coverage);
