// expect: true-sharing d_lockref check_settings
// Two processes ask whether one file has changed. In the twin each has a file of its own.
#include "pair.h"
#include <sys/stat.h>

static const char *const paths[] = { "/dev/null", IS_FIXED ? "/dev/zero" : "/dev/null" };

__attribute__((noinline)) static void check_settings(long id)
{
    struct stat status;
    if (stat(paths[id], &status))
        abort();
}

static void *worker(void *id)
{
    struct notes *notes = new_notes((long)id);
    for (long i = 0; i < 1000000; i++) {
        handle_record(notes, 2);
        check_settings((long)id);
    }
    return notes;
}

int main(void)
{
    run_workers(worker, 1);
}
