#include "units/hotspot/pauses.h"

#include "target/jit.h"

struct pause_edge {
    uint64_t time;
    bool begins;
};

struct paused_process {
    uint64_t key; /* the pid */
    VEC(struct pause_edge) edges;
};

static void see_record(struct pauses *pauses, struct record record)
{
    const struct trace *trace = pauses->trace;
    struct record_stamp stamp;
    if ((record.type != PERF_RECORD_SWITCH && record.type != PERF_RECORD_SWITCH_CPU_WIDE) ||
        !recording_read_stamp(trace->recording, &record, &stamp) ||
        !jit_jvm(trace->target, stamp.pid, stamp.time))
        return;
    const char *name = target_thread_name(trace->target, stamp.tid, stamp.time);
    if (!name || strcmp(name, "VM Thread") != 0)
        return;
    uint64_t key = (uint32_t)stamp.pid;
    struct paused_process *process = TABLE_GET(&pauses->processes, struct paused_process, &key);
    VEC_PUSH(&process->edges,
             (struct pause_edge){ stamp.time, !(record.misc & PERF_RECORD_MISC_SWITCH_OUT) });
}

static void hear_chunk(void *pauses, struct extent extent, struct cursor chunk)
{
    for (struct record record; record_next(&chunk, &record);)
        see_record(pauses, record);
}

struct listener pauses_listen(struct pauses *pauses)
{
    return (struct listener){ hear_chunk, pauses };
}

void pauses_finish(struct pauses *pauses)
{
    TABLE_EACH(struct paused_process, process, &pauses->processes)
        VEC_SORT(&process->edges, compare_words);
}

void pauses_free(struct pauses *pauses)
{
    TABLE_EACH(struct paused_process, process, &pauses->processes)
        VEC_FREE(&process->edges);
    table_free(&pauses->processes);
}

uint32_t pauses_epoch(const struct pauses *pauses, int32_t pid, uint64_t time)
{
    uint64_t key = (uint32_t)pid;
    const struct paused_process *process = TABLE_FIND(&pauses->processes, struct paused_process, &key);
    size_t low = 0;
    for (size_t high = process ? process->edges.count : 0; low < high;) {
        size_t middle = (low + high) / 2;
        if (process->edges.items[middle].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low && process->edges.items[low - 1].begins ? EPOCH_OF_PAUSE : (uint32_t)low;
}
