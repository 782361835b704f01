/* Threads that sleep in futex: the call's arguments give the word, and a pthread mutex names its holder. */
#include "record/jit/memory.h"
#include "record/waiters/provider.h"

#include <linux/futex.h>
#include <sys/syscall.h>

enum {
    MUTEX_CONTENDED = 2,
    MUTEX_OWNER_OFFSET = 8, /* in glibc's pthread_mutex_t */
};

static void ask(void *state, const struct sleeper_question *question)
{
    const uint64_t *call = question->call;
    struct sleep_poll *poll = question->poll;
    if (!call || call[0] != SYS_futex)
        return;
    poll->flags |= POLL_FUTEX;
    poll->word = call[1];
    if ((uint32_t)call[3] != MUTEX_CONTENDED || call[4])
        return;
    poll->flags |= POLL_LIKE_MUTEX | (call[2] & FUTEX_PRIVATE_FLAG ? POLL_PRIVATE : 0);
    memory_read_once(poll->tid, poll->word + MUTEX_OWNER_OFFSET, &poll->owner, sizeof poll->owner);
}

const struct waiter_provider futex_waiters = { .ask = ask };
