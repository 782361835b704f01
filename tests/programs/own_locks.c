/* Two threads at one word, in a way that WAY names: two locks of the program's own, and two things that are
 * none. */
#include <pthread.h>
#include <stdatomic.h>

static _Alignas(64) atomic_long word;

static inline void test_and_set(void)
{
    while (atomic_exchange(&word, 1)) {
    }
    atomic_store_explicit(&word, 0, memory_order_release);
}

static inline void compare_and_set(void)
{
    for (long free = 0; !atomic_compare_exchange_strong(&word, &free, 1); free = 0)
        while (atomic_load_explicit(&word, memory_order_relaxed)) {
        }
    atomic_store_explicit(&word, 0, memory_order_release);
}

static inline void multiply(void)
{
    long old = atomic_load(&word);
    while (!atomic_compare_exchange_weak(&word, &old, 3 * old + 1)) {
    }
}

static inline void draw_numbers(void)
{
    while (atomic_fetch_add(&word, 1) % 8) {
    }
}

#ifndef WAY
#define WAY test_and_set
#endif

static void *work(void *unused)
{
    for (long i = 0; i < 100000000; i++)
        WAY();
    return unused;
}

int main(void)
{
    pthread_t other;
    pthread_create(&other, NULL, work, NULL);
    work(NULL);
    return pthread_join(other, NULL);
}
