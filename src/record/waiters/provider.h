/* One that can say who waits for a lock. Each has a folder here, and a row in the table of waiters.c.
 *
 * The process is never stopped, and what is read from it is untrusted: see record/jit/memory.h. */
#pragma once

#include "base/vec.h"
#include "perfdata/lock_answer.h"
#include "perfdata/sleep_poll.h"
#include "record/jit/jit.h"

typedef VEC(struct lock_answer) answer_list;

/* About a thread that sleeps in a system call. */
struct sleeper_question {
    const uint64_t *call; /* its number, and six arguments; NULL if it has been woken, and waits for a CPU */
    struct sleep_poll *poll;
    answer_list *answers;
};

/* One look at all who wait without a thread. */
struct survey {
    uint64_t time;     /* on the records' clock */
    int64_t began;     /* on CLOCK_MONOTONIC */
    uint64_t interval; /* since the last: the ns that each waiter stands for */
    uint64_t random;
    answer_list *answers;
};

/* Any function may be NULL. The caller fills in the answers' pid and time. */
struct waiter_provider {
    /* NULL unless the process is one of this provider's. Without this function, all are. */
    void *(*open)(int32_t pid, struct jit_recorder *jit);
    void (*close)(void *state);
    bool may_come_later; /* `open` is cheap, and worth trying again */
    void (*ask)(void *state, const struct sleeper_question *question);
    void (*survey)(void *state, const struct survey *survey);
};

extern const struct waiter_provider futex_waiters, cpython_waiters, go_waiters, hotspot_waiters;

/* Of many waiters only some are looked at: every `step`th from `first` on, each for `step` of them. */
struct waiter_choice {
    size_t first, step;
};

static inline struct waiter_choice survey_choose(const struct survey *survey, size_t count)
{
    const size_t most = 16;
    size_t step = MAX((count + most - 1) / most, 1U);
    return (struct waiter_choice){ survey->random % step, step };
}
