// expect: false-sharing settings last_seen limit
// One thread notes its progress with a plain store, beside a setting that the other keeps reading.
#include "../workload.h"

#include "../chores.h"

static LINE_ALIGNED struct {
    volatile uint64_t last_seen;
    APART volatile uint64_t limit;
} settings = { .limit = 2 };
static LINE_ALIGNED volatile uint64_t sink;

static void beat(int id, long rounds)
{
    uint64_t state = 1;
    for (long i = 0; i < rounds; i++)
        settings.last_seen = state = chore(state, 64);
}

static void check(int id, long rounds)
{
    uint64_t state = 2;
    for (long i = 0; i < 8 * rounds; i++)
        state = chore(state, 8) + settings.limit;
    sink = state;
}

int main(int argc, char **argv)
{
    run_pair(beat, check, scaled(argc, argv, 7000000));
}
