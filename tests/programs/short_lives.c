/* Runs as many threads as its argument says, in turn, each for 250 microseconds of CPU time. Prints the CPU
 * time of the whole process, in ns. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *work(void *unused)
{
    while (nanoseconds(CLOCK_THREAD_CPUTIME_ID) < 250000)
        for (volatile int i = 0; i < 5000; i++)
            continue;
    return NULL;
}

int main(int argc, char **argv)
{
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
    }
    printf("%ld\n", nanoseconds(CLOCK_PROCESS_CPUTIME_ID));
}
