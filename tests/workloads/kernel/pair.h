// Two workers: threads, or if they are kept apart processes.
#pragma once
#include "../verdicts/records.h"
#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef FIXED
#define IS_FIXED 1
#else
#define IS_FIXED 0
#endif

static inline void run_workers(void *(*worker)(void *), int apart)
{
    pthread_t other;
    if (!apart) {
        pthread_create(&other, NULL, worker, (void *)1);
    } else if (!fork()) {
        worker((void *)1);
        _exit(0);
    }
    worker(NULL);
    if (apart)
        wait(NULL);
    else
        pthread_join(other, NULL);
}

static inline int nameless_file(void)
{
    FILE *file = tmpfile();
    if (!file || ftruncate(fileno(file), 1 << 20))
        abort();
    return fileno(file);
}
