/* expect: false-sharing requests errors */
/* Two processes map one file of metrics, each at an address of its own, and count in different fields. */
#include "../workload.h"

#include "../chores.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct metrics {
    atomic_int requests;
    APART atomic_int errors;
};

__attribute__((noinline)) static void count_request(struct metrics *metrics)
{
    metrics->requests++;
}

__attribute__((noinline)) static void count_error(struct metrics *metrics)
{
    metrics->errors++;
}

int main(int argc, char **argv)
{
    int fd = memfd_create("metrics", 0);
    if (fd < 0 || ftruncate(fd, 8192) != 0)
        return 1;
    int is_child = fork() == 0;
    pin(is_child);
    char *file = mmap(NULL, is_child ? 8192 : 65536, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    struct metrics *metrics = (struct metrics *)(file + 4096);
    uint64_t state = 1 + is_child;
    for (long i = scaled(argc, argv, 12000000); i > 0; i--) {
        state = chore(state, 32);
        if (!is_child)
            count_request(metrics);
        else if (state & 1)
            count_error(metrics);
    }
    wait(NULL);
}
