/* Decides how far the timer's rate may fall. It begins fast, so that a short run has enough samples, and
 * slows down as they add up. docs/internals/recorder.md has the schedule. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum gear {
    GEAR_FAST,
    GEAR_MIDDLE,
    GEAR_SLOW,
};

/* The rates are primes, so as to be in step with no kernel's tick. */
enum {
    FAST_FREQUENCY = 3000,
    MIDDLE_PERIOD_NS = 1000000000 / 997,
    SLOW_PERIOD_NS = 1000000000 / 311,
};

/* Of any but the fast one, whose period is the plan's. */
static inline uint64_t gear_period(enum gear gear)
{
    return gear == GEAR_SLOW ? SLOW_PERIOD_NS : MIDDLE_PERIOD_NS;
}

/* What the program did since the last decision. Times are in ns. */
struct pace_stretch {
    uint64_t length, cpu_time;
    /* Of timers: a thread has one for each CPU that it runs on. The last half period of each is never
     * sampled.
     */
    uint64_t starts;
};

/* A zeroed one is new. */
struct gearbox {
    /* For windows, in which samples do not add up: how many a second each needs. Else 0. */
    double least_rate;
    enum gear gear;
    bool has_been_parallel;
    uint64_t busy_time, cpu_time;
    double recent_cpu_time, recent_starts;
};

/* The slowest gear that will do from now on. */
enum gear gearbox_choose(struct gearbox *box, struct pace_stretch stretch);
