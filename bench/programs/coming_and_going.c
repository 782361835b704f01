/* Runs for ever on under a tenth of a CPU. Five times a second, two new threads share a line falsely and
 * queue for a mutex, memory is mapped, and a process comes and goes. */
#include "../../tests/workloads/workload.h"
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    WORK_NS = 7000000,
    HOLD_US = 3000,
    REST_US = 180000,
};

static LINE_ALIGNED atomic_long counts[2];
static LINE_ALIGNED pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void work(int id, long rounds)
{
    for (long end = now() + WORK_NS; now() < end;)
        for (long i = 0; i < rounds; i++)
            counts[id]++;
    pthread_mutex_lock(&turn);
    usleep(HOLD_US);
    pthread_mutex_unlock(&turn);
}

int main(void)
{
    for (size_t pages = 1;; pages = pages * 7 % 997) {
        run_pair(work, work, 2000);
        munmap(mmap(NULL, pages << 12, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), pages << 12);
        if (fork() == 0)
            _exit(execlp("true", "true", NULL));
        wait(NULL);
        usleep(REST_US);
    }
}
