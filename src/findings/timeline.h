/* When in the run a finding had its cost and its sleep, and whether it came in bursts (not those of the
 * watchpoints). */
#pragma once

#include "contention/locks.h"
#include "findings/findings.h"

enum {
    TIMELINE_BINS = 8 * TIMELINE_STEPS
};

/* The whole run, in equal bins of time. Each sum is a part of its total, so they add up to 1 or to 0. */
struct run_timeline {
    const struct evidence *evidence;
    double cost[TIMELINE_BINS], active[TIMELINE_BINS];
};

void timeline_begin(struct run_timeline *run, const struct evidence *evidence, const struct locks *locks,
                    struct explanation *explanation);
/* Fills in the timelines and the bursts of a finding that has its totals. */
void timeline_describe(const struct run_timeline *run, const struct locks *locks, const struct group *group,
                       struct explanation *explanation, struct finding *finding);
