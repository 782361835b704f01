#include "record/privacy/process_maps.h"

#include "base/clock.h"
#include "perfdata/recording.h"
#include "record/files/synthesize.h"
#include "record/host/mapped_file.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

enum {
    SLACK_BITS = 24,
    VAST_BITS = 40,
    NEAR_BITS = 36, /* the kernel puts new memory right below the old */
    /* /proc is asked for at most a 500th of the time. */
    REFRESH_PAUSE_FACTOR = 500,
    LEAST_REFRESH_PAUSE_NS = 20000000,
    LEAST_TO_SWEEP = 1024,
};

struct mapped_process {
    uint64_t key; /* the pid */
    struct process_map now, before;
    uint64_t since; /* its last fork or exec */
    int64_t next_refresh;
    bool was_gone; /* at the last sweep */
};

struct map_change {
    uint64_t time, position;
    struct record record;
};

static void map_free(struct process_map *map)
{
    spans_free(&map->spans);
    spans_free(&map->vast);
}

static void process_free(struct mapped_process *process)
{
    map_free(&process->now);
    map_free(&process->before);
}

void process_maps_free(struct process_maps *maps)
{
    TABLE_EACH(struct mapped_process, process, &maps->processes)
        process_free(process);
    table_free(&maps->processes);
}

static struct mapped_process *get_process(struct process_maps *maps, int32_t pid)
{
    return TABLE_GET(&maps->processes, struct mapped_process, &(uint64_t){ (uint32_t)pid });
}

const struct process_map *process_maps_find(const struct process_maps *maps, int32_t pid, uint64_t time)
{
    static const struct process_map empty;
    const struct mapped_process *process =
        TABLE_FIND(&maps->processes, struct mapped_process, &(uint64_t){ (uint32_t)pid });
    return !process ? &empty : time < process->since ? &process->before : &process->now;
}

void process_maps_see_mapping(struct process_maps *maps, struct cursor body)
{
    struct mmap2_body mapping;
    if (cursor_left(&body) < sizeof mapping)
        return;
    memcpy(&mapping, body.at, sizeof mapping);
    if (mapping.protection == PROT_NONE)
        return;
    struct process_map *map = &get_process(maps, mapping.pid)->now;
    const uint64_t slack = (UINT64_C(1) << SLACK_BITS) - 1;
    bool is_vast = mapping.size >> VAST_BITS;
    spans_add(is_vast ? &map->vast : &map->spans,
              (struct span){ mapping.start & ~slack, (mapping.start + mapping.size) | slack });
    if (!is_vast)
        map->largest = MAX(map->largest, mapping.size);
}

static struct process_map copy_of(const struct process_map *map)
{
    struct process_map copy = { .largest = map->largest };
    spans_add_all(&copy.spans, &map->spans);
    spans_add_all(&copy.vast, &map->vast);
    return copy;
}

static void begin_anew(struct process_maps *maps, int32_t pid, uint64_t time, struct process_map map)
{
    struct mapped_process *process = get_process(maps, pid);
    map_free(&process->before);
    *process = (struct mapped_process){ process->key, map, process->now, time };
}

static void see_change(struct process_maps *maps, const struct map_change *change)
{
    struct cursor body = change->record.body;
    int32_t pid = (int32_t)cursor_u32(&body), parent = (int32_t)cursor_u32(&body);
    if (change->record.type == PERF_RECORD_MMAP2)
        process_maps_see_mapping(maps, change->record.body);
    else if (change->record.type == PERF_RECORD_COMM)
        begin_anew(maps, pid, change->time, (struct process_map){ 0 });
    else if (pid != parent)
        begin_anew(maps, pid, change->time, copy_of(process_maps_find(maps, parent, change->time)));
}

static bool is_change(const struct record *record)
{
    return record->type == PERF_RECORD_MMAP2 ||
           (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) ||
           (record->type == PERF_RECORD_FORK && !(record->misc & PERF_RECORD_MISC_FORK_EXEC));
}

static int compare_changes(const void *a, const void *b)
{
    const struct map_change *left = a, *right = b;
    return COMPARE(left->time, right->time) ?: COMPARE(left->position, right->position);
}

/* A process's last samples come after its end, so it is forgotten only when a second sweep finds it gone. */
void process_maps_sweep(struct process_maps *maps)
{
    struct table kept = { 0 };
    size_t running = 0;
    TABLE_EACH(struct mapped_process, process, &maps->processes) {
        bool is_gone = kill((pid_t)process->key, 0) != 0 && errno == ESRCH;
        running += !is_gone;
        if (is_gone && process->was_gone) {
            process_free(process);
            continue;
        }
        process->was_gone = is_gone;
        *TABLE_GET(&kept, struct mapped_process, &process->key) = *process;
    }
    table_free(&maps->processes);
    maps->processes = kept;
    maps->sweep_at = kept.count + running;
}

void process_maps_see(struct process_maps *maps, const struct event *event, const struct text *records,
                      size_t count)
{
    if (maps->processes.count > maps->sweep_at + LEAST_TO_SWEEP)
        process_maps_sweep(maps);
    VEC(struct map_change) changes = { 0 };
    for (size_t i = 0; i < count; i++) {
        struct cursor rest = cursor_over(text_string(&records[i]), records[i].length, false);
        for (struct record record; record_next(&rest, &record);) {
            struct record_stamp stamp = { 0 };
            if (is_change(&record) && event_read_stamp(event, &record.body, &stamp))
                VEC_PUSH(&changes, (struct map_change){ stamp.time, changes.count, record });
        }
    }
    VEC_SORT(&changes, compare_changes);
    VEC_EACH(change, &changes)
        see_change(maps, change);
    VEC_FREE(&changes);
}

void process_maps_refresh(struct process_maps *maps, int32_t pid, int32_t tid)
{
    int64_t began = clock_now_ns(CLOCK_MONOTONIC);
    if (pid <= 0 || began < get_process(maps, pid)->next_refresh)
        return;
    int64_t used = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
    struct synthesis synthesis = { 0 };
    synthesize_process(&synthesis, (const struct task[]){ { pid, pid }, { pid, tid } }, 2);
    struct cursor rest = cursor_over(text_string(&synthesis.records), synthesis.records.length, false);
    for (struct record record; record_next(&rest, &record);)
        if (record.type == PERF_RECORD_MMAP2)
            process_maps_see_mapping(maps, record.body);
    text_free(&synthesis.records);
    int64_t pause = (clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - used) * REFRESH_PAUSE_FACTOR;
    get_process(maps, pid)->next_refresh = began + MAX(pause, LEAST_REFRESH_PAUSE_NS);
}

bool process_map_is_near(const struct process_map *map, uint64_t address)
{
    const uint64_t reach = UINT64_C(1) << NEAR_BITS;
    return address >= reach && spans_overlap(&map->spans, (struct span){ address - reach, address + reach });
}
