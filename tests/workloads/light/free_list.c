// expect: true-sharing tops
// A lock-free stack of free numbers, whose top both threads swap.
#include "../workload.h"

#include "../chores.h"

static struct {
    LINE_ALIGNED _Atomic uint64_t top;
} tops[2];

static void recycle(int id, long rounds)
{
#ifdef FIXED
    _Atomic uint64_t *top = &tops[id].top;
#else
    _Atomic uint64_t *top = &tops[0].top;
#endif
    uint64_t state = 3 + id;
    for (long i = 0; i < rounds; i++) {
        uint64_t seen = atomic_load_explicit(top, memory_order_relaxed);
        while (!atomic_compare_exchange_weak(top, &seen, seen + (i % 2 ? -1 : 1)))
            ;
        state = chore(state, 250);
    }
}

int main(int argc, char **argv)
{
    run_pair(recycle, recycle, scaled(argc, argv, 1800000));
}
