/* The main thread holds a mutex and computes until its input ends, while WAITERS other threads wait for the
 * mutex. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>

#ifndef WAITERS
#define WAITERS 1
#endif

static pthread_mutex_t held_for_long = PTHREAD_MUTEX_INITIALIZER;

static void *queue_up(void *unused)
{
    pthread_mutex_lock(&held_for_long);
    pthread_mutex_unlock(&held_for_long);
    return unused;
}

int main(void)
{
    pthread_t waiters[WAITERS];
    pthread_mutex_lock(&held_for_long);
    for (int i = 0; i < WAITERS; i++)
        pthread_create(&waiters[i], NULL, queue_up, NULL);
    while (poll(&(struct pollfd){ 0, POLLIN, 0 }, 1, 0) == 0 || getchar() != EOF)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    pthread_mutex_unlock(&held_for_long);
    for (int i = 0; i < WAITERS; i++)
        pthread_join(waiters[i], NULL);
}
