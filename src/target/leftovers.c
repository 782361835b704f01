#include "target/leftovers.h"

/* Threads are counted by process, since one that calls exec takes over the id of the first. */
struct process_threads {
    uint64_t key; /* the pid */
    int64_t alive;
};

/* The process whose exec began the recording, or -1. */
static int64_t command_pid(const struct recording *recording)
{
    bool follows_command = false;
    VEC_EACH(event, &recording->events)
        follows_command |= event->attr.enable_on_exec;
    const struct side_record *first = NULL;
    VEC_EACH(side, &recording->side_records)
        if (side->record.type == PERF_RECORD_COMM && side->record.misc & PERF_RECORD_MISC_COMM_EXEC &&
            (!first || side->stamp.time < first->stamp.time))
            first = side;
    if (!follows_command || !first)
        return -1;
    struct cursor body = first->record.body;
    return cursor_u32(&body);
}

uint64_t leftovers_count(const struct recording *recording)
{
    int64_t command = command_pid(recording);
    if (command < 0)
        return 0;
    CLEANUP(table_free) struct table processes = { 0 };
    TABLE_GET(&processes, struct process_threads, &command)->alive = 1;
    VEC_EACH(side, &recording->side_records) {
        struct record record = side->record;
        bool begins = record.type == PERF_RECORD_FORK && !(record.misc & PERF_RECORD_MISC_FORK_EXEC);
        uint64_t pid = cursor_u32(&record.body);
        if (begins || record.type == PERF_RECORD_EXIT)
            TABLE_GET(&processes, struct process_threads, &pid)->alive += begins ? 1 : -1;
    }
    if (TABLE_GET(&processes, struct process_threads, &command)->alive > 0)
        return 0;
    uint64_t left = 0;
    TABLE_EACH(struct process_threads, process, &processes)
        left += (uint64_t)MAX(process->alive, 0);
    return left > recording->lost_samples ? left : 0;
}
