// expect: true-sharing busy append
// A spin lock that gives up the CPU between its tries, so that most of its cost is in the kernel.
#include "../workload.h"

#include "../chores.h"

static struct {
    atomic_int busy;
} journal;
static LINE_ALIGNED uint64_t digest = 1;

static void append(int id, long rounds)
{
    for (long i = 0; i < rounds; i++) {
        while (atomic_exchange_explicit(&journal.busy, 1, memory_order_acquire))
            sched_yield();
        digest = chore(digest, 2000);
        atomic_store_explicit(&journal.busy, 0, memory_order_release);
    }
}

int main(int argc, char **argv)
{
    run_pair(append, append, scaled(argc, argv, 150000));
}
