/* Two threads count in a thread-local variable, and print its address. */
#include <pthread.h>
#include <stdio.h>

#ifndef ALIGNMENT
#define ALIGNMENT 8
#endif

static _Thread_local _Alignas(ALIGNMENT) long total;

__attribute__((noinline)) static void count(void)
{
    for (long i = 0; i < 5000000; i++)
        __atomic_fetch_add(&total, 1, __ATOMIC_RELAXED);
}

static void *work(void *unused)
{
    count();
    printf("%p\n", (void *)&total);
    return NULL;
}

int main(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}
