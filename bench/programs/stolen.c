/* stolen FILE SECONDS [TURN_NS]: a thread on each of two CPUs does nothing but read the clock. With TURN_NS
 * there are two on each, which hand over to each other after so much of that work.
 *
 * Writes to FILE, in seconds: the work, without the gaps in it; the CPU time, which includes the interrupts
 * and traps in those gaps, but not other programs; and the parent's CPU time meanwhile. Then the switches a
 * second. */
#include "../../tests/workloads/workload.h"
#include <limits.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    GAP_NS = 500,
    CPUS = 2,
};

static struct player {
    LINE_ALIGNED sem_t turn;
    pthread_t thread;
    long worked;
} players[2 * CPUS];
static long end, turn_ns = LONG_MAX;

static long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void *play(void *argument)
{
    struct player *self = argument;
    long id = self - players;
    pin((int)id % CPUS);
    for (long time = 0; time < end;) {
        sem_wait(&self->turn);
        long worked = 0;
        for (long last = time = now(CLOCK_MONOTONIC); worked < turn_ns && time < end; last = time) {
            time = now(CLOCK_MONOTONIC);
            worked += time - last < GAP_NS ? time - last : 0;
        }
        self->worked += worked;
        sem_post(&players[(id + CPUS) % (2 * CPUS)].turn);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    clockid_t parent;
    FILE *out = argc > 2 ? fopen(argv[1], "w") : NULL;
    if (!out || clock_getcpuclockid(getppid(), &parent) != 0)
        exit(2);
    double seconds = strtod(argv[2], NULL);
    int count = argc > 3 ? 2 * CPUS : CPUS;
    turn_ns = argc > 3 ? strtol(argv[3], NULL, 10) : turn_ns;
    long own_before = now(CLOCK_PROCESS_CPUTIME_ID), parent_before = now(parent), worked = 0;
    end = now(CLOCK_MONOTONIC) + (long)(seconds * 1e9);
    for (int id = 0; id < 2 * CPUS; id++)
        sem_init(&players[id].turn, 0, id < CPUS);
    for (int id = 0; id < count; id++)
        pthread_create(&players[id].thread, NULL, play, &players[id]);
    for (int id = 0; id < count; id++) {
        pthread_join(players[id].thread, NULL);
        worked += players[id].worked;
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    fprintf(out, "%f %f %f %.0f\n", (double)worked / 1e9,
            (double)(now(CLOCK_PROCESS_CPUTIME_ID) - own_before) / 1e9,
            (double)(now(parent) - parent_before) / 1e9,
            (double)(usage.ru_nvcsw + usage.ru_nivcsw) / seconds);
    return fclose(out) != 0;
}
