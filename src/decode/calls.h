/* From which code threads went into the kernel: to run there, or to sleep. */
#pragma once

#include "decode/locks/stacks.h"

enum call_kind {
    CALL_SYSTEM,
    CALL_FAULT, /* or an interrupt: the thread made no system call */
    CALL_SLEEP,
};

struct call_time {
    struct {
        uint32_t stack, kind;
    } key;
    struct call_stack stack; /* in user code; a thread of the kernel's has just its own instruction */
    bool for_lock;           /* or for a pause, which has its own row too */
    uint64_t time; /* in ns. Where the kernel is not sampled, only that of samples just after a system call */
};

/* Zero it, and then call calls_begin. */
struct calls {
    struct stacks stacks;
    struct arena arena;
    struct table times;  /* of struct call_time */
    uint32_t last_sleep; /* the index of the latest poll's, plus one */
    uint64_t last_sleep_began;
    uint64_t stride; /* one sample in so many is unwound */
};

void calls_begin(struct calls *calls, const struct trace *trace);
/* Frees all but the times and their stacks. */
void calls_end(struct calls *calls);
void calls_free(struct calls *calls);

/* For each sample of the timer's that counts. */
void calls_add_sample(struct calls *calls, const struct event *event, const struct sample *sample);
/* Returns the index of the times of the sleeps at a poll's stack. */
uint32_t calls_find_sleep(struct calls *calls, const struct sleep_poll *poll);
/* Takes what a runtime said of that sleep. */
void calls_see_answer(struct calls *calls, const struct lock_answer *answer);

static inline struct call_time *calls_at(const struct calls *calls, uint32_t index)
{
    return TABLE_AT(&calls->times, struct call_time, index);
}
