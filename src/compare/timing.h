/* One run of the command for --gain: where its CPU time went, and what shows whether it can be compared. */
#pragma once

#include "findings/findings.h"

#define KERNEL_FUNCTION "[kernel]" /* all of it counts as one */

/* All times are in ns. */
struct function_time {
    uint64_t key; /* the same in every run */
    const char *function, *binary;
    double time;
    double unclaimed; /* by any finding */
    double spinning;  /* at a pause instruction, or in a loop that gets nowhere */
};

struct timing {
    double total;       /* user and kernel */
    double period;      /* that one sample stands for */
    double duration;    /* from the first sample to the last */
    double clock_time;  /* spent reading the clock */
    double *by_finding; /* in the code that each claims */
    double *beside;     /* the part of that which is not at the accesses, and so measures the work done */
    uint64_t *homes;    /* of each finding: see claims_make */
    struct table functions;
    uint64_t samples;
    size_t started_threads, busy_threads;
    int32_t busiest_cpu;
    /* From 0 to 1: the samples on other CPUs than that one, those lost, and see struct schedule. */
    double elsewhere, lost, crowded_out;
    struct arena arena;
};

/* Fills a zeroed timing from a recording by the timer that keeps the program's data. `cpu_time` is what the
 * kernel counted, which an ordinary user's samples show only in part. Free it even after a failure. */
bool timing_read(struct timing *timing, const struct trace *trace, uint64_t cpu_time,
                 const struct explanation *explanation, struct error *error);
void timing_free(struct timing *timing);

/* All of the kernel counts as one function. */
struct function_time *timing_of_kernel(struct timing *timing);
/* All 0 for a function that has no samples in this run. */
struct function_time timing_of_function(const struct timing *timing, uint64_t key);
