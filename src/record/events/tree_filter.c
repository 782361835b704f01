#include "record/events/tree_filter.h"

#include "perfdata/recording.h"

/* Every event of a plan begins its samples with an id, an address and these; and ends its other records with
 * these, a CPU and an id. */
struct task_stamp {
    uint32_t pid, tid;
    uint64_t time;
};

enum {
    OTHER_BYTES = 2 * sizeof(uint64_t)
};

struct tree_task {
    uint64_t key;          /* the tid, which a stranger may get once the task has ended */
    uint64_t began, ended; /* before its exec, the command is still a copy of c2c */
};

void tree_filter_add(struct tree_filter *filter, int32_t tid)
{
    uint64_t key = (uint32_t)tid;
    TABLE_GET(&filter->tasks, struct tree_task, &key)->ended = UINT64_MAX;
}

static bool keeps(struct tree_filter *filter, const struct record *record)
{
    struct task_stamp stamp;
    size_t size = cursor_left(&record->body);
    if (size < sizeof stamp + OTHER_BYTES)
        return true;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    memcpy(&stamp, record->body.at + (is_sample ? OTHER_BYTES : size - OTHER_BYTES - sizeof stamp),
           sizeof stamp);
    uint64_t key = stamp.tid;
    if (is_sample) {
        const struct tree_task *task = TABLE_FIND(&filter->tasks, struct tree_task, &key);
        return task && stamp.time >= task->began && stamp.time <= task->ended;
    }
    if (record->type == PERF_RECORD_EXIT) {
        TABLE_GET(&filter->tasks, struct tree_task, &key)->ended = stamp.time;
    } else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_COMM) {
        struct tree_task *task = TABLE_GET(&filter->tasks, struct tree_task, &key);
        task->began = task->ended ? MIN(task->began, stamp.time) : stamp.time;
        if (stamp.time > task->ended)
            task->ended = UINT64_MAX;
    }
    return true;
}

void tree_filter_apply(struct tree_filter *filter, struct text *records)
{
    if (!records->length)
        return;
    struct cursor rest = cursor_over(records->chars, records->length, false);
    size_t kept = 0;
    for (struct record record; record_next(&rest, &record);) {
        size_t size = RECORD_HEADER_SIZE + cursor_left(&record.body);
        if (!keeps(filter, &record))
            continue;
        memmove(records->chars + kept, record.body.at - RECORD_HEADER_SIZE, size);
        kept += size;
    }
    records->length = kept;
}

void tree_filter_free(struct tree_filter *filter)
{
    table_free(&filter->tasks);
}
