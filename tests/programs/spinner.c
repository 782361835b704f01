/* Something to record: `spinner SECONDS [MODE [COMMAND...]]` spins for so much CPU time on two threads, named
 * "left" and "right". With 0 seconds it spins for good. MODE is one of:
 *
 *   fork    a child spins in spin_child, then runs COMMAND
 *   late    prints "ready", and starts the right thread only when a line comes on stdin
 *   jit     spins in generated code, which a perf map names
 *   touch   prints the address of 2000 fresh pages, and touches each once
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef SPIN_LEFT
#define SPIN_LEFT spin_left
#endif

static double seconds;

static int has_time_left(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return seconds == 0 || (double)used.tv_sec + (double)used.tv_nsec / 1e9 < seconds;
}

#define SPINNER(name)                                   \
    static void name(void)                              \
    {                                                   \
        while (has_time_left())                         \
            for (volatile int turn = 0; turn < 500000;) \
                turn++;                                 \
    }

SPINNER(SPIN_LEFT)
SPINNER(spin_right)
SPINNER(spin_child)

static void *run_left(void *unused)
{
    pthread_setname_np(pthread_self(), "left");
    SPIN_LEFT();
    return NULL;
}

static void *run_right(void *unused)
{
    pthread_setname_np(pthread_self(), "right");
    spin_right();
    return NULL;
}

static void count_down(volatile long turns)
{
    while (turns > 0)
        turns--;
}

static void spin_in_generated_code(void)
{
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, (const void *)count_down, 256);
    __builtin___clear_cache(code, code + 256);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (!map) {
        perror(path);
        exit(1);
    }
    fprintf(map, "%lx 100 generated_loop\n", (unsigned long)code);
    fclose(map);
    while (has_time_left())
        ((void (*)(long))code)(500000);
}

static void touch_pages(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = 2000 * page;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, size, MADV_NOHUGEPAGE);
    printf("%p\n", (void *)pages);
    fflush(stdout);
    getchar();
    for (size_t at = 0; at < size; at += page)
        pages[at + 24] = 1;
    puts("touched");
}

static void spin_on_two_threads(int late)
{
    pthread_t left, right;
    pthread_create(&left, NULL, run_left, NULL);
    if (late) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    pthread_create(&right, NULL, run_right, NULL);
    pthread_join(left, NULL);
    pthread_join(right, NULL);
}

int main(int argc, char **argv)
{
    seconds = strtod(argv[1], NULL);
    const char *mode = argc > 2 ? argv[2] : "";
    if (strcmp(mode, "jit") == 0) {
        spin_in_generated_code();
    } else if (strcmp(mode, "touch") == 0) {
        touch_pages();
    } else if (strcmp(mode, "fork") != 0) {
        spin_on_two_threads(strcmp(mode, "late") == 0);
    } else if (fork() == 0) {
        spin_child();
        execv(argv[3], argv + 3);
    } else {
        wait(NULL);
    }
    return 0;
}
