// expect: true-sharing file_lock lend_descriptor
// Two threads copy their own descriptors and close the copies, in one table. The twin has two processes.
#include "pair.h"

static int files[2];

__attribute__((noinline)) static void lend_descriptor(long id)
{
    if (close(dup(files[id])))
        abort();
}

static void *worker(void *id)
{
    struct notes *notes = new_notes((long)id);
    for (long i = 0; i < 1200000; i++) {
        handle_record(notes, 2);
        lend_descriptor((long)id);
    }
    return notes;
}

int main(void)
{
    files[0] = nameless_file();
    files[1] = nameless_file();
    run_workers(worker, IS_FIXED);
}
