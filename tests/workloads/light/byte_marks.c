// expect: false-sharing marks
// Each thread adds to its own 32 bytes, one byte at a time.
#include "../workload.h"

#include "../chores.h"

#ifdef FIXED
enum {
    STRIDE = 128
};
#else
enum {
    STRIDE = 32
};
#endif

static LINE_ALIGNED volatile unsigned char marks[2 * STRIDE];

static void mark(int id, long rounds)
{
    uint64_t state = 7 + id;
    for (long i = 0; i < rounds; i++) {
        state = chore(state, 60);
        for (int byte = 0; byte < 32; byte++)
            state += marks[id * STRIDE + byte]++;
    }
}

int main(int argc, char **argv)
{
    run_pair(mark, mark, scaled(argc, argv, 6000000));
}
