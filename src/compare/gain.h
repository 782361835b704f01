/* What contention costs, as measured. Threads that share one CPU move no lines, so for the same work, the CPU
 * time at once less that on one CPU is what a fix can save, wherever the stalls land. */
#pragma once

#include "compare/timing.h"

enum {
    MAX_GAIN_PAIRS = 50
};

struct timing_pair {
    struct timing at_once, one_cpu;
};

/* Whether both kinds of run can be seen to have gone through a finding's code equally often. */
bool gain_shows_equal_work(const struct timing_pair *pairs, size_t count, size_t finding_count,
                           size_t finding);

/* Gives the explanation and each of its findings their gain. It changes the timings. */
void gain_work_out(struct explanation *explanation, struct timing_pair *pairs, size_t count);
