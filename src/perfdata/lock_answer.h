/* What a language's runtime showed the recorder of one of its locks: who waits for it, or who holds it. It
 * travels in the recording as a poll does (sleep_poll.h), and holders come right after the waiters. */
#pragma once

#include "base/text.h"
#include "perfdata/recording.h"

enum {
    ANSWER_MAX_FRAMES = 24,
    ANSWER_TEXT_SIZE = 128,
};

/* With this bit, a frame is no address but the number of a place in the code log: see JIT_CODE_BYTECODE. */
#define ANSWER_BYTECODE (UINT64_C(1) << 63)
/* With this one, it is the number of a JIT_SCRIPT_FRAME, which stands for a whole stack. */
#define ANSWER_SCRIPT (UINT64_C(1) << 62)

enum answer_role {
    ANSWER_WAITS,
    ANSWER_HOLDS,
    ANSWER_MAY_HOLD, /* if its code is between a lock and an unlock */
    ANSWER_PAUSED,   /* it waits for no lock: the runtime has stopped all its threads */
};

enum answer_flag {
    ANSWER_HAS_NO_THREAD = 1, /* it is parked by the runtime, and its thread has gone on to other work */
    ANSWER_REPEATED = 2,      /* as POLL_REPEATED */
    ANSWER_ASLEEP = 4,        /* a holder without a thread that waits for something else */
    ANSWER_PREEMPTED = 8,     /* one that only waits for a thread */
};

struct lock_answer {
    uint64_t time; /* when a waiting thread's sleep began; else when the runtime was looked at */
    uint64_t word; /* the lock's address */
    /* Of a waiter without a thread: the ns of waiting that it stands for. */
    uint64_t weight;
    union {
        uint64_t age;           /* of that wait, in ns; 0 if unknown */
        uint64_t likely_frames; /* ANSWER_MAY_HOLD: a bit for each frame that has to do with this lock */
    };
    int32_t pid, tid;
    uint32_t role, flags;
    uint32_t generation; /* of the heap: in another, the same lock may have another address */
    uint32_t frame_count;
    uint64_t frames[ANSWER_MAX_FRAMES]; /* return addresses; none for a thread that runs */
    /* Each may be empty, and is not safe to print. */
    char name[ANSWER_TEXT_SIZE];   /* "Inventory.lock" */
    char kind[ANSWER_TEXT_SIZE];   /* "ReentrantLock" */
    char waiter[ANSWER_TEXT_SIZE]; /* what has no thread: "goroutine" */
};

/* Appends a whole record. */
void lock_answer_pack(struct text *out, const struct lock_answer *answer);
/* False for any other record. */
bool lock_answer_read(struct record record, struct lock_answer *answer);
