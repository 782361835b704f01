/* The recorder's place in the run queue. As one of thousands of busy threads, it would wait for seconds while
 * its rings overflow. Only the calling thread changes, so the command must have been forked before. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The kernel's struct sched_attr. */
struct priority {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t real_time_priority;
    uint64_t slice_ns, deadline, period;
};

/* Takes as much as this user may, and tells what there was before. False if that is no more CPU time than
 * other threads get. */
bool priority_raise(struct priority *before);
void priority_restore(const struct priority *before);
