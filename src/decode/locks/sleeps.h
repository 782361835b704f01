/* How long each thread ran and slept, from its switches; and each sleep's cause, from polls and samples.
 *
 * The times are exact, but only some sleeps have a known cause. The others are shared out like the known ones
 * of the same thread and about the same length; or, if it has none, like those of its process. */
#pragma once

#include "decode/locks/locks.h"
#include "decode/time_order.h"

/* The `kind` of a task's event, and what its `detail` is. */
enum sleep_event {
    THREAD_ARRIVES,
    THREAD_RUNS,   /* its first sample: it may have had its CPU since before the recording */
    THREAD_LEAVES, /* it is preempted, ends, or is filtered out */
    THREAD_SLEEPS, /* its pid */
    RECORDS_LOST,
    SLEEP_FOUND_WOKEN, /* at the time when it began: by its poll, it was only waiting for a CPU */
    /* A cause: CAUSE_OTHER, or the index of a lock_use plus CAUSE_FIRST_USE. */
    SLEEP_POLLED,    /* at the time when the sleep began */
    SAMPLE_IN_CALL,  /* in the kernel, so just before a sleep or just after */
    SAMPLE_RETURNED, /* from a call that may have slept */
};

enum {
    CAUSE_UNKNOWN,
    CAUSE_OTHER,
    CAUSE_FIRST_USE,
};

struct sleeps {
    struct lock_times *result;
    struct time_range times;
    struct time_order order;
    struct table threads, strata, causes;
    uint64_t losses;
};

void sleeps_begin(struct sleeps *sleeps, struct lock_times *result, const struct lock_query *query);
void sleeps_free(struct sleeps *sleeps);

static inline void sleeps_add(struct sleeps *sleeps, uint64_t time, int32_t tid, enum sleep_event kind,
                              uint32_t detail)
{
    time_order_add(&sleeps->order, (struct task_event){ time, tid, kind, detail });
}

/* Fills in the result's running time, and its uses' time asleep. */
void sleeps_finish(struct sleeps *sleeps);
/* After that. */
uint64_t sleeps_running_time(const struct sleeps *sleeps, int32_t tid);
