/* Each CPU's records are in order of time, so they give its turns directly. Who ran beside whom needs one
 * order for all CPUs, which a window over the changes of state gives. */
#include "decode/schedule.h"

#include "decode/time_order.h"

enum {
    MOST_LATE_PERCENT = 1, /* of the changes; with more, the file's order is too far from that of time */
};

enum task_state {
    TASK_OFF, /* asleep, ended, filtered out or unknown */
    TASK_WAITING,
    TASK_RUNNING,
    TASKS_UNKNOWN, /* of no one task: records are missing, so those that waited may wait no longer */
};

struct task_status {
    uint64_t key; /* the tid */
    enum task_state state;
    uint64_t gaps; /* how many there had been when it began to wait */
};

struct cpu_turn {
    uint64_t key;  /* the CPU */
    uint64_t time; /* of the task's latest record */
    int32_t tid;   /* 0 for none */
};

struct scheduling {
    const struct trace *trace;
    const struct bitset *cpus;
    struct time_range times;
    size_t cpu_count;
    struct table turns, tasks;
    struct time_order order;
    uint64_t cpu_time, late;
    /* As of the latest transition that has left the window. */
    uint64_t now, running, waiting, gaps;
    double ordered_time, crowded_time;
};

static uint64_t time_within(struct time_range times, uint64_t from, uint64_t until)
{
    from = MAX(from, times.first);
    until = MIN(until, times.last);
    return until > from ? until - from : 0;
}

static void advance(struct scheduling *all, uint64_t time)
{
    double cpu_time = (double)all->running * (double)time_within(all->times, all->now, time);
    uint64_t possible = MIN(all->running + all->waiting, all->cpu_count);
    all->ordered_time += cpu_time;
    if (all->running && possible > all->running)
        all->crowded_time += cpu_time * (double)(possible - all->running) / (double)(possible - 1);
    all->late += time < all->now;
    all->now = MAX(all->now, time);
}

static void apply(void *context, const struct task_event *transition)
{
    struct scheduling *all = context;
    advance(all, transition->time);
    if (transition->kind == TASKS_UNKNOWN) {
        all->gaps++;
        all->waiting = 0;
        return;
    }
    uint64_t key = (uint32_t)transition->tid;
    struct task_status *task = TABLE_GET(&all->tasks, struct task_status, &key);
    all->running -= task->state == TASK_RUNNING;
    all->waiting -= task->state == TASK_WAITING && task->gaps == all->gaps;
    *task = (struct task_status){ key, transition->kind, all->gaps };
    all->running += task->state == TASK_RUNNING;
    all->waiting += task->state == TASK_WAITING;
}

static void add_transition(struct scheduling *all, uint64_t time, int32_t tid, enum task_state state)
{
    time_order_add(&all->order, (struct task_event){ time, tid, state });
}

static bool is_counted(const struct scheduling *all, struct record_stamp stamp)
{
    const struct trace *trace = all->trace;
    struct access access = { .time = stamp.time, .pid = stamp.pid, .tid = stamp.tid, .cpu = stamp.cpu };
    return stamp.tid > 0 && bitset_has(all->cpus, (size_t)stamp.cpu) &&
           filter_apply(&trace->options->filter, trace->target, trace->span, &access, 1);
}

/* Any record shows that its task has the CPU. A task that was running when the recording began has no switch
 * to say so. */
static void see_task(struct scheduling *all, struct record_stamp stamp, bool arrives, enum task_state next)
{
    uint64_t cpu = (uint64_t)stamp.cpu;
    struct cpu_turn *turn = TABLE_GET(&all->turns, struct cpu_turn, &cpu);
    if (!is_counted(all, stamp))
        next = TASK_OFF;
    bool continues = turn->tid && turn->tid == stamp.tid && !arrives;
    if (continues)
        all->cpu_time += time_within(all->times, turn->time, stamp.time);
    else if (turn->tid)
        add_transition(all, turn->time, turn->tid, TASK_OFF);
    if (!continues || next != TASK_RUNNING)
        add_transition(all, stamp.time, stamp.tid, next);
    *turn = (struct cpu_turn){ cpu, stamp.time, next == TASK_RUNNING ? stamp.tid : 0 };
}

/* The time of missing samples is left out, or it would lower every share. */
static void see_gap(struct scheduling *all, struct record_stamp stamp)
{
    stamp.tid = 0;
    see_task(all, stamp, true, TASK_OFF);
    add_transition(all, stamp.time, 0, TASKS_UNKNOWN);
}

static bool read_stamp(const struct recording *recording, struct record *record, struct record_stamp *stamp)
{
    if (record->type != PERF_RECORD_SAMPLE)
        return record_shows_scheduling(record->type) && recording_read_stamp(recording, record, stamp);
    const struct event *event =
        recording_sample_event(recording, recording_sample_id(recording, record->body));
    struct sample sample;
    if (!event || !event_read_sample(event, record->body, &sample))
        return false;
    *stamp = (struct record_stamp){ sample.time, sample.pid, sample.tid, sample.cpu };
    return true;
}

static void see_record(struct scheduling *all, struct record record)
{
    struct record_stamp stamp = { 0, -1, -1, -1 };
    if (!read_stamp(all->trace->recording, &record, &stamp) || !stamp.time || stamp.cpu < 0)
        return;
    bool leaves = record.misc & PERF_RECORD_MISC_SWITCH_OUT;
    bool preempted = record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    switch (record.type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        see_task(all, stamp, !leaves, !leaves ? TASK_RUNNING : preempted ? TASK_WAITING : TASK_OFF);
        break;
    case PERF_RECORD_EXIT:
        see_task(all, stamp, false, TASK_OFF);
        break;
    case PERF_RECORD_SAMPLE:
        see_task(all, stamp, false, TASK_RUNNING);
        break;
    default:
        see_gap(all, stamp);
    }
}

static bool has_switches(const struct recording *recording)
{
    bool any = false;
    VEC_EACH(event, &recording->events)
        any |= event->attr.context_switch;
    return any;
}

static void scheduling_free(struct scheduling *all)
{
    table_free(&all->turns);
    table_free(&all->tasks);
    time_order_free(&all->order);
}

bool schedule_read(struct schedule *schedule, const struct trace *trace, const struct bitset *cpus,
                   struct time_range times, struct error *error)
{
    const struct recording *recording = trace->recording;
    CLEANUP(scheduling_free) struct scheduling all = { trace, cpus, times, bitset_count(cpus) };
    all.order = (struct time_order){ all.cpu_count, apply, &all };
    *schedule = (struct schedule){ 0 };
    if (!all.cpu_count || !has_switches(recording))
        return true;
    struct read_buffer buffer = { 0 };
    bool read = true;
    for (size_t i = 0; read && i < recording->chunks.count; i++) {
        struct cursor chunk;
        read = recording_read(recording, recording->chunks.items[i], &buffer, &chunk, error);
        for (struct record record; read && record_next(&chunk, &record);)
            see_record(&all, record);
    }
    free(buffer.bytes);
    time_order_finish(&all.order);
    advance(&all, times.last);
    schedule->cpu_time = all.cpu_time;
    if (all.ordered_time > 0 && 100 * all.late <= MOST_LATE_PERCENT * all.order.count)
        schedule->crowded_out = all.crowded_time / all.ordered_time;
    return read;
}
