/* The main thread holds a mutex and computes until its input ends, while one other thread waits for the
 * mutex. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t held_for_long = PTHREAD_MUTEX_INITIALIZER;

static void *queue_up(void *unused)
{
    pthread_mutex_lock(&held_for_long);
    pthread_mutex_unlock(&held_for_long);
    return unused;
}

int main(void)
{
    pthread_t waiter;
    pthread_mutex_lock(&held_for_long);
    pthread_create(&waiter, NULL, queue_up, NULL);
    while (poll(&(struct pollfd){ 0, POLLIN, 0 }, 1, 0) == 0 || getchar() != EOF)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    pthread_mutex_unlock(&held_for_long);
    pthread_join(waiter, NULL);
}
