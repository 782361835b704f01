/* Preloaded, it puts the monotonic clock forward by 100 s for each byte of the file that FAKE_CLOCK names. So
 * a command takes as long as a test wants, whatever the machine does meanwhile. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    const char *path = getenv("FAKE_CLOCK");
    struct stat file;
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (result == 0 && clock_id == CLOCK_MONOTONIC && path && stat(path, &file) == 0)
        tp->tv_sec += 100 * file.st_size;
    return result;
}
