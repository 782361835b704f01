/* Two threads each count their own work, and never read each other's counter. Yet they slow each other down,
 * because the counters lie on one cache line. With -DFIXED, each has a line of its own. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#ifdef FIXED
#define OWN_LINE alignas(64)
#else
#define OWN_LINE
#endif

enum {
    ITEMS = 50000000
};

static alignas(64) struct stats {
    atomic_long produced;
    OWN_LINE atomic_long consumed;
} stats;

/* Names the thread, and keeps it on the nth CPU, so that the two run at once from the start. */
static void settle(const char *name, int nth)
{
    pthread_setname_np(pthread_self(), name);
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && nth-- == 0) {
            CPU_ZERO(&one);
            CPU_SET(cpu, &one);
            sched_setaffinity(0, sizeof one, &one);
        }
    }
}

static void *produce(void *unused)
{
    settle("producer", 0);
    for (long i = 0; i < ITEMS; i++)
        stats.produced++;
    return NULL;
}

static void *consume(void *unused)
{
    settle("consumer", 1);
    for (long i = 0; i < ITEMS; i++)
        stats.consumed++;
    return NULL;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(void)
{
    double start = now();
    pthread_t producer, consumer;
    pthread_create(&producer, NULL, produce, NULL);
    pthread_create(&consumer, NULL, consume, NULL);
    pthread_join(producer, NULL);
    pthread_join(consumer, NULL);
    printf("%ld items in %.2f s\n", (long)stats.consumed, now() - start);
}
