/* expect: true-sharing arena used */
/* Two threads take their nodes from one arena, by adding to its offset. The twin takes a page at a time. */
#include "../workload.h"

#include "../chores.h"

enum {
    NODE_BYTES = 32,
#ifdef FIXED
    TAKEN_BYTES = 4096,
#else
    TAKEN_BYTES = NODE_BYTES,
#endif
};

static LINE_ALIGNED struct arena {
    LINE_ALIGNED atomic_ulong used;
} arena;
static LINE_ALIGNED volatile uint64_t sinks[2][16];

static void build(int id, long rounds)
{
    uint64_t state = id + 1, next = 0, end = 0;
    for (long i = 0; i < rounds; i++) {
        if (next == end) {
            next = atomic_fetch_add(&arena.used, TAKEN_BYTES);
            end = next + TAKEN_BYTES;
        }
        state = chore(state + next, 24) | 1;
        next += NODE_BYTES;
    }
    sinks[id][0] = state;
}

int main(int argc, char **argv)
{
    run_pair(build, build, scaled(argc, argv, 14000000));
}
