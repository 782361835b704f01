/* Programs that `c2c run --gain` must understand, or refuse. The first argument chooses one. */
#include "../workloads/workload.h"

#include "../workloads/chores.h"

#include <stdio.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

enum {
    ROUNDS = 1000000
};

static struct {
    LINE_ALIGNED atomic_long count;
} first, turn;

/* The chores make each run long enough to judge, however quickly the line moves. */
static NOINLINE void one_loop(int id, long rounds)
{
    for (long i = 0; i < rounds; i++)
        first.count += (long)chore(i, 80);
}

static NOINLINE void take_turns(int id, long rounds)
{
    for (long i = id; i < rounds / 20; i += 2) {
        while (turn.count != i)
            ;
        chore(i, 1600);
        turn.count = i + 1;
    }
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
    } modes[] = { { "one-loop", one_loop }, { "turns", take_turns }, { "cpus", tell_cpus } };
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    printf("%d", CPU_COUNT(&allowed));
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0)
            run_pair(modes[i].work, modes[i].work, ROUNDS);
    putchar('\n');
}
