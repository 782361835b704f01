// expect: true-sharing journal_lock
/* The lock's line hardly moves, but one thread sleeps while the other works. The twin works before it locks.
 */
#include "../workload.h"
#include <stdint.h>

static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile uint64_t journal;

__attribute__((noinline)) static uint64_t checksum(uint64_t x)
{
    for (int i = 0; i < 200000; i++)
        x ^= x << 13, x ^= x >> 7, x ^= x << 17;
    return x;
}

static void append(int id, long rounds)
{
    for (long i = 1; i <= rounds; i++) {
#ifdef FIXED
        uint64_t sum = checksum(i + id);
        pthread_mutex_lock(&journal_lock);
#else
        pthread_mutex_lock(&journal_lock);
        uint64_t sum = checksum(i + id + journal);
#endif
        journal += sum;
        pthread_mutex_unlock(&journal_lock);
    }
}

int main(int argc, char **argv)
{
    run_pair(append, append, scaled(argc, argv, 2000));
}
