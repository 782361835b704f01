// expect: true-sharing mutex pass_token
// Two processes put a token into one pipe, and take one out. The twin has a pipe for each.
#include "pair.h"

static int pipes[2][2];

__attribute__((noinline)) static void pass_token(const int *ends)
{
    char token = 1;
    if (write(ends[1], &token, 1) != 1 || read(ends[0], &token, 1) != 1)
        abort();
}

static void *worker(void *id)
{
    struct notes *notes = new_notes((long)id);
    for (long i = 0; i < 600000; i++) {
        handle_record(notes, 2);
        pass_token(pipes[IS_FIXED ? (long)id : 0]);
    }
    return notes;
}

int main(void)
{
    if (pipe(pipes[0]) || pipe(pipes[1]))
        abort();
    run_workers(worker, 1);
}
