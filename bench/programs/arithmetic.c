/* CPU-bound work on two threads. Prints the seconds that it took. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

static void *churn(void *seed)
{
    uint64_t state = (uintptr_t)seed;
    for (long i = 0; i < 120000000; i++) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    return (void *)(uintptr_t)state;
}

int main(void)
{
    struct timespec start, end;
    pthread_t other;
    clock_gettime(CLOCK_MONOTONIC, &start);
    pthread_create(&other, NULL, churn, &start);
    void *result = churn(&end);
    pthread_join(other, NULL);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.6f\n", (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
    return result == NULL;
}
