/* expect: none */
/* An OpenMP team smooths an array in passes of about a millisecond, and its threads swap halves after each.
 */
#include "../workload.h"

enum {
    HALF = 2048,
    SWEEPS = 200,
};

static LINE_ALIGNED volatile double cells[2][HALF];

int main(int argc, char **argv)
{
    long passes = scaled(argc, argv, 900);
    for (long pass = 0; pass < passes; pass++) {
#pragma omp parallel for num_threads(2) schedule(static)
        for (int part = 0; part < 2; part++) {
            volatile double *own = cells[(part + pass) % 2];
            for (int sweep = 0; sweep < SWEEPS; sweep++)
                for (int i = 16; i < HALF - 16; i++)
                    own[i] = (own[i - 1] + own[i + 1]) / 2 + 1;
        }
    }
}
