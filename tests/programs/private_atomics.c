/* Two threads, each with atomic instructions on a line of its own. */
#include "../workloads/workload.h"

static struct {
    LINE_ALIGNED atomic_long count;
} slots[2];

static void count_alone(int id, long rounds)
{
    for (long i = 0; i < rounds; i++)
        slots[id].count++;
}

int main(void)
{
    run_pair(count_alone, count_alone, 50000000);
}
