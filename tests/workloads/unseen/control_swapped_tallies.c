/* expect: none */
/* A worker counts in one of two tallies. About once a millisecond a reporter makes it use the other, and then
 * works on the one that was let go. */
#include "../workload.h"

#include "../chores.h"

enum {
    KINDS = 8
};

static struct tally {
    LINE_ALIGNED atomic_long counts[KINDS];
} tallies[2];
static LINE_ALIGNED atomic_int wanted;
static LINE_ALIGNED atomic_int used;
static LINE_ALIGNED atomic_bool done;

static void work(int id, long rounds)
{
    uint64_t state = 3;
    for (long i = 0; i < rounds; i++) {
        int which = wanted;
        if (used != which)
            used = which;
        for (int event = 0; event < 200; event++) {
            state = chore(state, 2);
            tallies[which].counts[state % KINDS]++;
        }
    }
    done = 1;
}

static void report(int id, long rounds)
{
    uint64_t state = 5;
    for (int old = 0; !done; old = !old) {
        wanted = !old;
        while (used == old && !done)
            state = chore(state, 200);
        for (int step = 0; step < 150000; step++) {
            state = chore(state, 2);
            tallies[old].counts[state % KINDS]--;
        }
    }
}

int main(int argc, char **argv)
{
    run_pair(work, report, scaled(argc, argv, 900000));
}
