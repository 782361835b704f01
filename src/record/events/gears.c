#include "record/events/gears.h"

#include "base/alloc.h"

#include <math.h>

#define FAST_BUSY_NS 0.5e9 /* in which a CPU was busy, however many were */
#define MIDDLE_CPU_NS 4e9
#define HALF_LIFE_NS 1e9
#define PARALLEL_CPUS 1.3
/* The part of the CPU time that a gear may leave unsampled; and twice that, before it is given up. */
#define MOST_MISSED 0.02

static bool misses_little(const struct gearbox *box, enum gear gear, double period)
{
    return box->recent_starts * period / 2 <=
           (box->gear >= gear ? 2 : 1) * MOST_MISSED * box->recent_cpu_time;
}

/* A gear is kept until it gives a quarter less than it must to be chosen. */
static bool gives_enough(const struct gearbox *box, enum gear gear)
{
    if (box->least_rate <= 0)
        return gear == GEAR_MIDDLE ? (double)box->busy_time >= FAST_BUSY_NS
                                   : (double)box->cpu_time >= MIDDLE_CPU_NS;
    double busy_cpus = box->recent_cpu_time * M_LN2 / HALF_LIFE_NS;
    return busy_cpus * 1e9 / (double)gear_period(gear) >= (box->gear >= gear ? 0.75 : 1) * box->least_rate;
}

enum gear gearbox_choose(struct gearbox *box, struct pace_stretch stretch)
{
    /* What one thread did to prepare the work shows no contention. */
    if (!box->has_been_parallel && (double)stretch.cpu_time > PARALLEL_CPUS * (double)stretch.length) {
        box->has_been_parallel = true;
        box->busy_time = box->cpu_time = 0;
    }
    box->busy_time += MIN(stretch.length, stretch.cpu_time);
    box->cpu_time += stretch.cpu_time;
    double fading = exp2(-(double)stretch.length / HALF_LIFE_NS);
    box->recent_cpu_time = fading * box->recent_cpu_time + (double)stretch.cpu_time;
    box->recent_starts = fading * box->recent_starts + (double)stretch.starts;
    if (!gives_enough(box, GEAR_MIDDLE) || !misses_little(box, GEAR_MIDDLE, MIDDLE_PERIOD_NS))
        box->gear = GEAR_FAST;
    else if (!gives_enough(box, GEAR_SLOW) || !misses_little(box, GEAR_SLOW, SLOW_PERIOD_NS))
        box->gear = GEAR_MIDDLE;
    else
        box->gear = GEAR_SLOW;
    return box->gear;
}
