// expect: true-sharing waiting post_entry
// A lock made of a count and a semaphore, on which a thread sleeps only if the count says that it is taken.
#include "../workload.h"

#include "../chores.h"
#include <semaphore.h>

static struct {
    atomic_int waiting;
    sem_t sleepers;
} gate;
static LINE_ALIGNED uint64_t balance = 1;

__attribute__((noinline)) static void gate_lock(void)
{
    if (atomic_fetch_add(&gate.waiting, 1) > 0)
        while (sem_wait(&gate.sleepers))
            continue;
}

__attribute__((noinline)) static void gate_unlock(void)
{
    if (atomic_fetch_sub(&gate.waiting, 1) > 1)
        sem_post(&gate.sleepers);
}

static void post_entry(int id, long rounds)
{
    for (long i = 0; i < rounds; i++) {
        gate_lock();
        balance = chore(balance, 30000);
        gate_unlock();
    }
}

int main(int argc, char **argv)
{
    sem_init(&gate.sleepers, 0, 0);
    run_pair(post_entry, post_entry, scaled(argc, argv, 10000));
}
