/* Programs that `c2c run --gain` must understand, or refuse. The first argument chooses one. */
#include "../workloads/workload.h"
#include <stdio.h>
#include <string.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))

enum {
    ROUNDS = 4000000
};

static struct {
    LINE_ALIGNED atomic_long count;
} first, second, turn;
static LINE_ALIGNED atomic_flag lock;

static NOINLINE void one_loop(int id, long rounds)
{
    for (long i = 0; i < rounds; i++) {
        first.count++;
        second.count++;
    }
}

/* Where transfers are quick, sharing about halves its speed. Only a long run tells that from one that ends
 * by the clock. */
static NOINLINE void two_loops(int id, long rounds)
{
    rounds *= 6;
    for (long i = 0; i < rounds; i++)
        first.count++;
    for (long i = 0; i < rounds; i++)
        second.count++;
}

static NOINLINE void take_turns(int id, long rounds)
{
    for (long i = id; i < rounds; i += 2) {
        while (turn.count != i)
            ;
        turn.count = i + 1;
    }
}

/* It takes as long on one CPU as on two, though half of that is waiting. */
static NOINLINE void hold_spin_lock(int id, long rounds)
{
    volatile unsigned long state = 1;
    for (long i = 0; i < rounds / 200; i++) {
        while (atomic_flag_test_and_set(&lock))
            ;
        for (int step = 0; step < 5000; step++)
            state = state * 31 + 1;
        atomic_flag_clear(&lock);
    }
}

static NOINLINE void take_mutex(int id, long rounds)
{
    static LINE_ALIGNED pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (long i = 0; i < rounds; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static NOINLINE void until_deadline(int id, long rounds)
{
    for (double end = seconds() + 0.3; seconds() < end;)
        one_loop(id, 1000);
}

/* How many CPUs the pinned thread believes that it has, and where it really runs. */
static void tell_cpus(int id, long rounds)
{
    cpu_set_t own;
    sched_getaffinity(0, sizeof own, &own);
    one_loop(id, rounds);
    printf(" %d %d", CPU_COUNT(&own), sched_getcpu());
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*work)(int, long);
    } modes[] = { { "one-loop", one_loop },        { "two-loops", two_loops },     { "turns", take_turns },
                  { "spin-lock", hold_spin_lock }, { "deadline", until_deadline }, { "cpus", tell_cpus },
                  { "mutex", take_mutex } };
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    printf("%d", CPU_COUNT(&allowed));
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0)
            run_pair(modes[i].work, modes[i].work, ROUNDS);
    putchar('\n');
}
