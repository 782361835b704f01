// expect: none
// A worker spins and yields while it waits for work, as those of OpenBLAS do. That is a row of the account.
#include "../workload.h"

#include "../chores.h"

static LINE_ALIGNED atomic_long job;

static void wait_for_work(int id, long rounds)
{
    for (long done = 0; done < rounds; done++) {
        while (atomic_load_explicit(&job, memory_order_acquire) <= done)
            sched_yield();
        chore(1, 100000);
    }
}

static void lead(int id, long rounds)
{
    for (long i = 1; i <= rounds; i++) {
        chore(1, 3000000);
        atomic_store_explicit(&job, i, memory_order_release);
    }
}

int main(int argc, char **argv)
{
    run_pair(lead, wait_for_work, scaled(argc, argv, 200));
}
