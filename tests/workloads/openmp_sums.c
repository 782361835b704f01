/* expect: false-sharing partial */
#include "workload.h"
#include <stdio.h>

enum {
    THREADS = 2
};

/* Numerical integration, with a running sum for each thread of an OpenMP team. */
#ifdef FIXED
#define STRIDE 16
#else
#define STRIDE 1
#endif
static LINE_ALIGNED double partial[THREADS * STRIDE];

static __attribute__((noinline)) void add_strip(int thread, double x, double width)
{
    partial[thread * STRIDE] += width * 4 / (1 + x * x);
}

int main(int argc, char **argv)
{
    long strips = scaled(argc, argv, 150000000);
    double width = 1.0 / (double)strips;
#pragma omp parallel for num_threads(THREADS) schedule(static, 1)
    for (int thread = 0; thread < THREADS; thread++)
        for (long i = thread; i < strips; i += THREADS)
            add_strip(thread, ((double)i + 0.5) * width, width);
    printf("%.6f\n", partial[0] + partial[STRIDE]);
}
