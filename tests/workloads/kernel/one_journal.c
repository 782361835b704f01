// expect: true-sharing i_rwsem write_entry
// Two threads write their own halves of one file, each through its own descriptor. The twin has two files.
#include "pair.h"

static int journals[2];

__attribute__((noinline)) static void write_entry(long id, long number)
{
    char entry[64] = { 1 };
    if (pwrite(journals[id], entry, sizeof entry, id << 19 | number % 64 * 64) < 0)
        abort();
}

static void *worker(void *id)
{
    struct notes *notes = new_notes((long)id);
    for (long i = 0; i < 500000; i++) {
        handle_record(notes, 2);
        write_entry((long)id, i);
    }
    return notes;
}

int main(void)
{
    char path[32];
    journals[0] = nameless_file();
    snprintf(path, sizeof path, "/proc/self/fd/%d", IS_FIXED ? nameless_file() : journals[0]);
    journals[1] = open(path, O_WRONLY);
    run_workers(worker, 0);
}
