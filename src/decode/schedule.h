/* When the tasks ran, slept and waited for a CPU, from the kernel's records of context switches; and from
 * which code they went into the kernel. */
#pragma once

#include "decode/calls.h"

/* Times are in ns, and 0 for a recording without switches. */
struct schedule {
    uint64_t cpu_time;  /* user and kernel, whether or not the kernel was sampled */
    uint64_t preempted; /* ready to run, but without a CPU */
    uint64_t asleep;    /* until it ran again, since no record shows when a task is woken */
    /* The CPU time of all tasks in the whole recording, whatever the filter, the CPUs and the times. */
    uint64_t followed_time;
    /* The part of it, from 0 to 1, that lacked company. While a task runs, as many others could as are
     * runnable and as there are CPUs for; the part of those that wait instead counts. So tasks that only
     * wait for each other's CPUs lack nothing, and neither do tasks that a quota stops all at once. */
    double crowded_out;
    struct calls calls;
};

/* Of the tasks that pass the trace's filter, on these CPUs and within these times. The listener fills the
 * schedule in, which is whole after schedule_finish. */
struct listener schedule_listen(struct schedule *schedule, const struct trace *trace,
                                const struct bitset *cpus, struct time_range times);
void schedule_finish(struct listener listener);
void schedule_free(struct schedule *schedule);
