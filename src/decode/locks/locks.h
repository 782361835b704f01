/* The time that threads spend on locks beyond the lock's own line: in the kernel, spinning, and asleep.
 *
 *   stacks.h     which calls are made on a lock's behalf
 *   sleeps.h     how long threads ran and slept, and on what
 *   holders.h    who had the lock meanwhile
 *   answers.h    what a language's runtime showed of its own locks
 *
 * docs/internals/locks.md says what is measured and what is inferred. */
#pragma once

#include "decode/trace.h"

/* An instruction, then return addresses. */
struct call_stack {
    const struct place *frames;
    size_t count;
};

/* What one thread did at one lock, from one stack, in one stretch of the run. Times are in ns. */
struct lock_use {
    struct {
        uint64_t word; /* the futex's address; 0 if the samples do not show it */
        int32_t tid;   /* 0 for waiters without a thread */
        uint32_t stack;
        uint32_t stretch;
        uint32_t waits; /* else it wakes a waiter */
    } key;
    int32_t pid;
    uint64_t time;
    /* From the atomic instruction that tried to take the lock, or that released it. NULL if it is no lock. */
    struct call_stack stack;
    bool parks;       /* its waiters leave their thread, so only a runtime shows their sleep */
    bool queues;      /* `word` may be the waiter's own, and not the lock's */
    bool competes;    /* it waits, and not as the end of a wait for a condition */
    bool names_owner; /* a waiter found its holder's id in it, as in a pthread mutex */
    int64_t cpu_time; /* less what the judge has charged, which is an estimate and may be more */
    uint64_t inferred_cpu_time;
    uint64_t asleep, inferred_asleep;
    uint32_t samples, polled_sleeps;
    double sleeps; /* how many of a thread's are in `asleep` */

    /* The rest is what a runtime told: see struct lock_answer. Each text may be NULL. */
    const char *name, *kind, *waiter;
    bool is_pause; /* as ANSWER_PAUSED, so it has no stack */
    uint32_t generation;
    uint64_t surveyed; /* the part of `asleep` that is of waiters without a thread */
    double aged, ages; /* the part of that whose age was seen; and the sum of its products with the ages */
};

/* Where a lock's holder was, at moments when another thread slept on it. */
struct lock_holding {
    uint32_t use; /* the first waiter's */
    uint32_t sightings;
    int32_t pid, tid;
    uint64_t time;
    struct call_stack stack;
    bool asleep;
    bool preempted; /* it has been kept from a CPU since before the wait began; there may be no stack */
    bool inferred;  /* the lock did not name its holder */
};

/* A sample in user code that is in a use's time, and that the judge may charge to a line as well. */
struct lock_sample {
    uint64_t time;
    int32_t tid;
    uint32_t use;
    bool is_counted; /* in the use's `samples` */
    bool in_runtime; /* whose own lines are contended only because the lock is */
};

struct lock_times {
    struct table uses; /* of struct lock_use; skip those without a stack */
    VEC(struct lock_holding) holdings;
    VEC(struct lock_sample) samples;
    uint64_t surveyed; /* of all the uses */
    uint64_t running;  /* the threads' CPU time; 0 if the recording shows no switches */
    struct arena arena;
};

struct lock_query {
    struct time_range times;
    size_t cpu_count;
    bool (*is_judged)(const void *context, uint64_t time); /* whether the evidence has the samples of then */
    const void *context;
    /* The entry of the function that the call before a return address calls, if that is known. */
    struct place (*callee)(struct symbols *symbols, struct place return_address);
};

/* The listener fills a zeroed one, with the tasks that pass the trace's filter. It is whole after
 * lock_times_finish. */
struct listener lock_times_listen(struct lock_times *times, const struct trace *trace,
                                  struct lock_query query);
void lock_times_finish(struct listener listener);
void lock_times_free(struct lock_times *times);
