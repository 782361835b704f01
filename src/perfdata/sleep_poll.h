/* What `c2c record` found a sleeping thread to be waiting in, and how a recording holds that.
 *
 * perf stops at a type of record that it does not know, but passes over an EVENT_UPDATE of an unknown kind.
 * So a poll is one of those, and travels inside the recording. */
#pragma once

#include "base/text.h"
#include "perfdata/recording.h"

enum {
    /* In a switch record's `misc`. It stands for all of its thread's switches in a short time before it, so
     * the samples around it may be of other threads: see record/stills.h. */
    SWITCH_MISC_STILL = 1 << 12,
};

enum sleep_poll_flag {
    POLL_FUTEX = 1,
    /* It waits without a time limit while the word is 2, which to most mutexes means "held, with waiters". */
    POLL_LIKE_MUTEX = 2,
    POLL_REPEATED = 4, /* this sleep was polled before, so there is no copy of the stack */
    POLL_WOKEN = 8,    /* it only waits for a CPU by now, and nothing else is known */
    POLL_PRIVATE = 16, /* with POLL_LIKE_MUTEX: no other process uses the word */
};

struct sleep_poll {
    uint64_t asleep_since; /* the time of the switch that began this sleep */
    uint64_t pc, stack_pointer;
    uint64_t word; /* the futex's address */
    int32_t pid, tid;
    int32_t owner; /* the thread that a pthread mutex at `word` names as its holder, or 0 */
    uint32_t flags;
    const uint8_t *stack;
    uint32_t stack_size; /* a multiple of 8 */
};

/* Appends a whole record. */
void sleep_poll_pack(struct text *out, const struct sleep_poll *poll);
/* False for any other record. `stack` points into the record. */
bool sleep_poll_read(struct record record, struct sleep_poll *poll);
