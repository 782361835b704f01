// expect: false-sharing hazards
// Each thread announces what it is using, in a slot of its own.
#include "../workload.h"

#include "../chores.h"

static LINE_ALIGNED struct {
    APART _Atomic uint64_t in_use;
} hazards[2];

static void read_items(int id, long rounds)
{
    uint64_t state = 3 + id;
    for (long i = 0; i < rounds; i++) {
        hazards[id].in_use = state;
        state = chore(state, 120);
    }
}

int main(int argc, char **argv)
{
    run_pair(read_items, read_items, scaled(argc, argv, 3500000));
}
