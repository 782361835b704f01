// expect: true-sharing eventpoll rearm
// Two processes arm their own descriptors again in one epoll instance. The twin has an instance for each.
#include "pair.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>

static int polls[2], sources[2];

__attribute__((noinline)) static void rearm(long id, int operation)
{
    struct epoll_event event = { EPOLLIN | EPOLLONESHOT, { 0 } };
    if (epoll_ctl(polls[id], operation, sources[id], &event))
        abort();
}

static void *worker(void *id)
{
    struct notes *notes = new_notes((long)id);
    for (long i = 0; i < 1500000; i++) {
        handle_record(notes, 2);
        rearm((long)id, i ? EPOLL_CTL_MOD : EPOLL_CTL_ADD);
    }
    return notes;
}

int main(void)
{
    polls[0] = epoll_create1(0);
    polls[1] = IS_FIXED ? epoll_create1(0) : polls[0];
    sources[0] = eventfd(0, 0);
    sources[1] = eventfd(0, 0);
    run_workers(worker, 1);
}
