/* Whether users had some memory at the same time, or only handed it over.
 *
 * If they use it at once, their visits meet as often after a short lag as after a long one. If they take
 * turns, meetings after a short lag are missing. */
#pragma once

#include "contention/crowd.h"

enum {
    LAG_COUNT = 3 /* an instant; and longer ones, for memory that is sampled seldom */
};

/* A zeroed one is empty. */
struct concurrency {
    double meetings; /* visits that meet an earlier one */
    /* Those that do so within each lag; and how many would, if the visits were spread evenly over their whole
     * time, or over each slice. */
    double near[LAG_COUNT], by_span[LAG_COUNT], by_slice[LAG_COUNT];
};

/* Adds the visits of one line or page, in order of time, which had `span` ns to fall in. Uses the crowd, and
 * leaves it empty. */
void concurrency_add(struct concurrency *sum, const struct evidence *evidence, struct crowd *crowd,
                     const struct visit *visits, size_t count, double span);

/* From 0, if the users took turns beyond doubt, to 1, if nothing says that they did. `expected` is `by_span`
 * or `by_slice`, whichever is short beside the program's phases. */
double concurrency_bound(const struct concurrency *sum, const double *expected);

/* From 0 to 1: for how much of their time the users can have been there together. */
double concurrency_overlap(const struct concurrency *sum);

/* Whether they were seen at once too often for chance or a few hand-overs. */
bool concurrency_is_seen(const struct concurrency *sum);
