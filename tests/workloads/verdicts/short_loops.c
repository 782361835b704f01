// expect: false-sharing counts
// Short parallel loops, each with a barrier at its end. A thread that is held up for a moment finds the other
// waiting.
#include <omp.h>

static struct {
#ifdef FIXED
    _Alignas(64)
#endif
        long done;
} counts[2] __attribute__((aligned(64)));

int main(void)
{
#pragma omp parallel num_threads(2)
    for (int step = 0; step < 8000; step++) {
#pragma omp for schedule(static)
        for (int i = 0; i < 20000; i++)
            __atomic_fetch_add(&counts[omp_get_thread_num()].done, 1, __ATOMIC_RELAXED);
    }
}
