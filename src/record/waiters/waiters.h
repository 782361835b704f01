/* Asks the providers (provider.h) what the recorded processes wait for. */
#pragma once

#include "base/table.h"
#include "record/waiters/provider.h"

/* Set `jit`, and zero the rest. */
struct waiters {
    struct jit_recorder *jit;
    struct table processes;
    VEC(uint32_t) lively; /* the processes that ran or had waiters since their last survey */
    uint64_t surveys;
};

void waiters_free(struct waiters *waiters);

/* One of the process's threads was switched. */
void waiters_see_process(struct waiters *waiters, int32_t pid);
/* It runs another program now, or has ended. */
void waiters_forget_process(struct waiters *waiters, int32_t pid);

/* Completes the poll, and adds what a runtime knows of that sleep. */
void waiters_ask(struct waiters *waiters, const struct sleeper_question *question);
/* Whether a process runs in a runtime that no provider reads. Only the whole stack of a sleeper tells there
 * what it waits for. */
bool waiters_need_stack(struct waiters *waiters, int32_t pid);
/* Looks at the processes that are due. It comes first in a turn: a holder from which the recorder has taken
 * the CPU soon has waiters that it would not have had. `time` is now, on the records' clock. */
void waiters_survey(struct waiters *waiters, uint64_t time, answer_list *answers);
/* How long until the next is due, or INT_MAX. */
int waiters_pause_ms(const struct waiters *waiters);
