/* switching WORK ROUNDS: pairs of threads, a pair on each of two CPUs, hand a token to and fro, with WORK
 * steps of arithmetic between two switches. Prints the threads' mean time in seconds, and the switches a
 * second. */
#include "../../tests/workloads/workload.h"
#include <semaphore.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

static struct {
    LINE_ALIGNED sem_t turn;
    double end;
} players[4];
static long work, rounds;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *play(void *argument)
{
    long id = *(long *)argument;
    pin((int)id / 2);
    unsigned long state = 1;
    for (long round = 0; round < rounds; round++) {
        sem_wait(&players[id].turn);
        for (long step = 0; step < work; step++) {
            state = state * 6364136223846793005u + 1;
            __asm__ volatile("" : "+r"(state));
        }
        sem_post(&players[id ^ 1].turn);
    }
    players[id].end = now();
    return NULL;
}

int main(int argc, char **argv)
{
    work = strtol(argv[1], NULL, 10);
    rounds = strtol(argv[2], NULL, 10);
    pthread_t threads[4];
    long ids[] = { 0, 1, 2, 3 };
    for (int id = 0; id < 4; id++)
        sem_init(&players[id].turn, 0, id % 2);
    double start = now(), seconds = 0;
    for (int id = 0; id < 4; id++)
        pthread_create(&threads[id], NULL, play, &ids[id]);
    for (int id = 0; id < 4; id++) {
        pthread_join(threads[id], NULL);
        seconds += (players[id].end - start) / 4;
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%f %.0f\n", seconds, (double)(usage.ru_nvcsw + usage.ru_nivcsw) / seconds);
}
