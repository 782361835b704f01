// expect: false-sharing cells
// Each thread owns four columns of a narrow matrix, and updates random rows.
#include "../workload.h"

#include "../chores.h"

enum {
    ROWS = 1024
};

#ifdef FIXED
enum {
    HALF = 16
};
#else
enum {
    HALF = 4
};
#endif

static LINE_ALIGNED volatile double cells[ROWS][2 * HALF];

static void relax(int id, long rounds)
{
    uint64_t state = 7 + id;
    for (long i = 0; i < rounds; i++) {
        state = chore(state, 16);
        double sum = 0;
        for (int column = id * HALF; column < id * HALF + 4; column++)
            sum += cells[state % ROWS][column] += 1;
        state += (uint64_t)sum;
    }
}

int main(int argc, char **argv)
{
    run_pair(relax, relax, scaled(argc, argv, 18000000));
}
