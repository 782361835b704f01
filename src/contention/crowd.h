/* Some visits, summed up by user: what each one did, and what all the others did to it. */
#pragma once

#include "contention/evidence.h"

struct crowd_sum {
    /* Of all visits, and of those that write. */
    uint32_t visits[2];
    double weight[2];
    double stalls;           /* the weight of those that may have stalled */
    double unstalled_writes; /* and of the writes that take no time */
};

struct crowd {
    struct crowd_sum all, *by_thread, *by_cpu;
    size_t cpus; /* that have a visit */
    const struct visit *visits;
    size_t count;
};

/* An empty one, with room for the evidence's users. */
struct crowd crowd_new(const struct evidence *evidence);
void crowd_free(struct crowd *crowd);

/* Makes it the sum of these visits, which must stay until the next call. */
void crowd_set(struct crowd *crowd, const struct visit *visits, size_t count);
/* Adds the visit that follows those in memory. */
void crowd_extend(struct crowd *crowd);

/* The visits that do not move the line to or from this one: those of its CPU or of its thread. */
static inline const struct crowd_sum *crowd_own(const struct crowd *crowd, const struct visit *visit)
{
    const struct crowd_sum *cpu = &crowd->by_cpu[visit->cpu], *thread = &crowd->by_thread[visit->thread];
    return thread->visits[0] > cpu->visits[0] ? thread : cpu;
}

/* How many of the visits meet this one. */
static inline uint32_t crowd_meetings(const struct crowd *crowd, const struct visit *visit)
{
    return crowd->all.visits[!visit->writes] - crowd_own(crowd, visit)->visits[!visit->writes];
}

/* Their pressure, if each of their stalls causes `stalls_a_stall`. A thread that spins until a store comes is
 * sampled for the whole wait, which the store does not account for: the line moves only once. */
static inline double crowd_pressure(const struct crowd *crowd, const struct visit *visit,
                                    double stalls_a_stall)
{
    const struct crowd_sum *own = crowd_own(crowd, visit);
    double weight = crowd->all.weight[!visit->writes] - own->weight[!visit->writes];
    double stores = visit->flags & TOUCH_SPINS ? 0 : crowd->all.unstalled_writes - own->unstalled_writes;
    double others = stalls_a_stall * (weight - stores) + STALLS_A_STORE * stores;
    return crowd_meetings(crowd, visit) ? MAX(others, 0) : 0;
}
