// expect: true-sharing locks
// A spinning lock that is seldom waited for, but moves at nearly every use.
#include "../workload.h"

#include "../chores.h"

static struct ticket_lock {
    LINE_ALIGNED atomic_uint next;
    atomic_uint serving;
    long total;
} locks[2];

static void deposit(int id, long rounds)
{
#ifdef FIXED
    struct ticket_lock *lock = &locks[id];
#else
    struct ticket_lock *lock = &locks[0];
#endif
    uint64_t state = 3 + id;
    for (long i = 0; i < rounds; i++) {
        state = chore(state, 150);
        unsigned ticket = lock->next++;
        while (lock->serving != ticket)
            ;
        lock->total += (long)(state & 7);
        atomic_store_explicit(&lock->serving, ticket + 1, memory_order_release);
    }
}

int main(int argc, char **argv)
{
    run_pair(deposit, deposit, scaled(argc, argv, 2500000));
}
