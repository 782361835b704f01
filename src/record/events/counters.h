/* A plan's events, opened for each task on each CPU, with one ring a CPU. */
#pragma once

#include "record/events/gears.h"
#include "record/events/plan.h"
#include "record/events/ring.h"
#include "record/host/tasks.h"

struct counter {
    int fd;
    size_t event; /* in the plan */
    uint64_t id;
    /* Nothing changes the period of an event that a thread has inherited, but it can be turned on and off. So
     * a command's timer is opened once for each gear. All other counters have GEAR_FAST. */
    enum gear gear;
};

struct cpu_counters {
    int32_t cpu;
    VEC(struct counter) counters; /* the first owns the ring */
    struct ring ring;
};

struct counters {
    const struct plan *plan;
    VEC(struct cpu_counters) cpus; /* each with at least one counter */
    struct bitset forbidden;       /* the descendant processes that this user may not watch */
    bool rings_shrank;             /* to fit the locked memory, so larger ones cannot be mapped */
};

/* perf_event_open, for a descriptor that no command inherits. */
int counters_open_event(const struct perf_event_attr *attr, int32_t tid, int32_t cpu, int leader);

/* An event that counts nothing, and that anyone may open, on the clock of `model`. */
static inline struct perf_event_attr counters_dummy(const struct perf_event_attr *model)
{
    return (struct perf_event_attr){ PERF_TYPE_SOFTWARE,
                                     PERF_ATTR_SIZE_VER3,
                                     PERF_COUNT_SW_DUMMY,
                                     .exclude_kernel = true,
                                     .use_clockid = model->use_clockid,
                                     .clockid = model->clockid };
}

/* Opens the events, disabled, and relaxes the plan as far as the kernel demands. Tasks that have ended are
 * skipped, as are forbidden descendants. Fails too if a sampler that c2c chose gives no addresses. On failure
 * nothing stays open. */
bool counters_open(struct counters *counters, struct plan *plan, const struct tasks *tasks,
                   struct error *error);
void counters_close(struct counters *counters);

bool counters_have_gear(const struct counters *counters, enum gear gear);

/* Starts the side-band event alone, or all events; but not the middle gear, nor those that the command's exec
 * starts. */
void counters_enable(const struct counters *counters, bool sampling);
void counters_disable(const struct counters *counters);
/* The kernel stops SPE when its buffer is full. */
void counters_restart_aux(const struct counters *counters, const struct cpu_counters *cpu);
/* How many records did not fit in a CPU's ring; 0 before Linux 6.0. */
uint64_t counters_lost(const struct cpu_counters *cpu);
