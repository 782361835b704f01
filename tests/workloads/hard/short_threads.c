// expect: false-sharing parsed stored
/* A new pair of threads for each small job. Each lives for less than one period of the timer.
 * The jobs run for a fixed time, so the twin does more work and takes as long. */
#include "../workload.h"
#include <time.h>

static struct {
    LINE_ALIGNED atomic_long parsed;
    APART atomic_long stored;
} totals;

static long microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void *count(void *total)
{
    for (long end = microseconds() + 250; microseconds() < end;)
        for (int i = 0; i < 500; i++)
            atomic_fetch_add((atomic_long *)total, 1);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_attr_t on_cpu[2];
    for (int i = 0; i < 2; i++) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(i, &one);
        pthread_attr_init(&on_cpu[i]);
        pthread_attr_setaffinity_np(&on_cpu[i], sizeof one, &one);
    }
    pin(1);
    for (long jobs = scaled(argc, argv, 4000); jobs > 0; jobs--) {
        pthread_t first, second;
        pthread_create(&first, &on_cpu[0], count, &totals.parsed);
        pthread_create(&second, &on_cpu[1], count, &totals.stored);
        pthread_join(first, NULL);
        pthread_join(second, NULL);
    }
}
