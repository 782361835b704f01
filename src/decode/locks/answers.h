/* Takes in what runtimes showed of their locks (perfdata/lock_answer.h).
 *
 * A thread's sleep has its exact length from the switches, and an answer gives only its cause. A waiter
 * without a thread leaves no record, so each answer of one stands for the time since the look before. */
#pragma once

#include "decode/locks/holders.h"
#include "decode/locks/sleeps.h"
#include "decode/locks/uses.h"

/* Set the first four members, and zero the rest. */
struct answer_reader {
    struct stacks *stacks;
    struct use_store *store;
    struct sleeps *sleeps;
    struct holders *holders;
    struct table texts, scripts;
    /* The latest look: the use that was seen to wait on each word. */
    struct table waiters;
    uint64_t time;
    int32_t pid;
};

void answer_reader_free(struct answer_reader *reader);

/* Returns the cause of a thread's sleep, as in sleeps.h, if that is what it shows. */
uint32_t answer_reader_see(struct answer_reader *reader, const struct lock_answer *answer);
/* After all answers: the stack for a use. A sample deep in an interpreter's lock only guesses at the
 * program's line, so it gets one from which threads were seen to sleep on that lock. */
uint32_t answer_reader_improve(struct answer_reader *reader, const struct lock_use *use);
