// expect: false-sharing progress handled last_key
// cost: 1
// One thread counts without pause. About every 10 us the other looks a key up in a table that no cache holds,
// and stores it beside the count. That store's samples, a hundredth of the thread's, are the load's wait for
// memory. Each store costs the counter one move of about 100 ns.
#include "../workload.h"

#include "../chores.h"

enum {
    KEYS = 1 << 24,
    STEPS = 6000,
};

static LINE_ALIGNED struct progress {
    atomic_long handled;
    APART volatile uint64_t last_key;
} progress;
static uint64_t *keys;

static void count(int id, long rounds)
{
    for (long i = 0; i < rounds * STEPS; i++)
        progress.handled++;
}

static void look_up(int id, long rounds)
{
    uint64_t state = 1;
    for (long i = 0; i < rounds; i++) {
        state = chore(state, STEPS);
        uint64_t key = keys[state % KEYS];
        progress.last_key = key;
        state += key;
    }
}

int main(int argc, char **argv)
{
    keys = malloc(KEYS * sizeof *keys);
    for (uint64_t i = 0; i < KEYS; i++)
        keys[i] = i;
    run_pair(count, look_up, scaled(argc, argv, 80000));
}
