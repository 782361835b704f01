// expect: none
/* Two threads work on their own data while eight wait on a condition variable. Waiting for work is no
 * contention. */
#include "../workload.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;

static void *idle(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;)
        pthread_cond_wait(&wake, &lock);
    return unused;
}

static void compute(int id, long rounds)
{
    volatile unsigned long state = id;
    for (long i = 0; i < rounds; i++) {
        state = state * 6364136223846793005u + 1;
        if (i % (1 << 24) == 0)
            pthread_cond_signal(&wake);
    }
}

int main(int argc, char **argv)
{
    pthread_t pool[8];
    for (int i = 0; i < 8; i++)
        pthread_create(&pool[i], NULL, idle, NULL);
    run_pair(compute, compute, scaled(argc, argv, 800000000));
}
