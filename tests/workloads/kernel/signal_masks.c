// expect: true-sharing siglock guard_section
// Two threads block a signal around a section of their work. The twin has two processes.
#include "pair.h"
#include <signal.h>

static sigset_t blocked;

__attribute__((noinline)) static void guard_section(struct notes *notes)
{
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    handle_record(notes, 1);
    pthread_sigmask(SIG_UNBLOCK, &blocked, NULL);
}

static void *worker(void *id)
{
    struct notes *notes = new_notes((long)id);
    for (long i = 0; i < 1200000; i++) {
        handle_record(notes, 2);
        guard_section(notes);
    }
    return notes;
}

int main(void)
{
    sigaddset(&blocked, SIGUSR1);
    run_workers(worker, IS_FIXED);
}
