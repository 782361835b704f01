/* interrupted counters|stores THREADS: the threads work for a second, and look at the clock about every
 * microsecond. Prints the seconds of that work, without the gaps in which they did not run or were in a trap,
 * for each second that passed; and the rounds that they made in one second of work. */
#include "../../tests/workloads/workload.h"
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    MOST_THREADS = 2000,
    GAP_NS = 3000,
    POOL_WORDS = 1 << 17,
};

static LINE_ALIGNED atomic_long counters[4];
static LINE_ALIGNED atomic_long worked, rounds;
static volatile long *pools;
static LINE_ALIGNED pthread_barrier_t start;
static atomic_long first;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void *work(void *argument)
{
    long id = (long)argument, busy = 0, done = 0, at = 0;
    pthread_barrier_wait(&start);
    atomic_compare_exchange_strong(&first, &(long){ 0 }, now());
    for (long last = now(), end = first + 1000000000, time; last < end; last = time) {
        if (pools)
            for (int i = 0; i < 1024; i++)
                pools[id * POOL_WORDS + at++ % POOL_WORDS] = i;
        else
            for (int i = 0; i < 8; i++)
                counters[id % 4]++;
        time = now();
        busy += time - last < GAP_NS ? time - last : 0;
        done += time - last < GAP_NS;
    }
    worked += busy;
    rounds += done;
    return NULL;
}

int main(int argc, char **argv)
{
    long count = strtol(argv[2], NULL, 10);
    static pthread_t threads[MOST_THREADS];
    if (strcmp(argv[1], "stores") == 0)
        pools = memset(malloc(count * POOL_WORDS * sizeof *pools), 1, count * POOL_WORDS * sizeof *pools);
    pthread_barrier_init(&start, NULL, (unsigned)count);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    for (long id = 0; id < count; id++)
        pthread_create(&threads[id], &small, work, (void *)id);
    for (long id = 0; id < count; id++)
        pthread_join(threads[id], NULL);
    printf("%f %f\n", (double)worked / 1e9, 1e9 * (double)rounds / (double)worked);
}
