/* When the tasks ran, and when they waited for a CPU, from the kernel's records of context switches. */
#pragma once

#include "decode/trace.h"

/* All 0 for a recording without switches. */
struct schedule {
    uint64_t cpu_time; /* in ns, user and kernel, whether or not the kernel was sampled */
    /* The part of it, from 0 to 1, that lacked company. While a task runs, as many others could as are
     * runnable and as there are CPUs for; the part of those that wait instead counts. So tasks that only
     * wait for each other's CPUs lack nothing, and neither do tasks that a quota stops all at once. */
    double crowded_out;
};

/* Of the tasks that pass the trace's filter, on these CPUs and within these times. Fails only if the file
 * cannot be read. */
bool schedule_read(struct schedule *schedule, const struct trace *trace, const struct bitset *cpus,
                   struct time_range times, struct error *error);
