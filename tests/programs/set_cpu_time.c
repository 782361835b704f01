/* Like a benchmark's harness, each thread runs batches until it has used a set CPU time. They share a line.
 */
#include "../workloads/workload.h"
#include <time.h>

static LINE_ALIGNED atomic_long counts[2];

static void work(int id, long milliseconds)
{
    for (struct timespec used = { 0 }; used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds;) {
        for (int i = 0; i < 200000; i++)
            counts[id]++;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
}

int main(void)
{
    run_pair(work, work, 150);
}
