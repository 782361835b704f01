// expect: true-sharing total tally
/* Two problems and some private work. The argument 1 fixes `tally`, 2 fixes `total`, and the twin fixes both.
 */
#include "../workload.h"
#include <stdint.h>

static LINE_ALIGNED atomic_long tally[32];
static struct {
    LINE_ALIGNED atomic_long value;
} total[2];
static LINE_ALIGNED int fixes;
static pthread_barrier_t phase;

static inline uint64_t mix(uint64_t x, int times)
{
    for (int i = 0; i < times; i++)
        x ^= x << 13, x ^= x >> 7, x ^= x << 17;
    return x;
}

__attribute__((noinline)) static uint64_t parse(uint64_t x, atomic_long *counter)
{
    for (int i = 0; i < 1200000; i++)
        x = mix(x, 12), atomic_fetch_add(counter, 1);
    return x;
}

__attribute__((noinline)) static uint64_t store(uint64_t x, atomic_long *counter)
{
    for (int i = 0; i < 1200000; i++)
        x = mix(x, 30), atomic_fetch_add(counter, 1);
    return x;
}

static void work(int id, long rounds)
{
    volatile uint64_t x = id + 1;
    while (rounds--) {
        x = parse(x, &tally[fixes & 1 ? 16 * id : id]);
        x = store(x, &total[fixes & 2 ? id : 0].value);
        x = mix(x, 12000000);
        pthread_barrier_wait(&phase);
    }
}

int main(int argc, char **argv)
{
#ifdef FIXED
    fixes = 3;
#else
    fixes = argc > 1 ? atoi(argv[1]) : 0;
#endif
    pthread_barrier_init(&phase, NULL, 2);
    run_pair(work, work, 6);
}
