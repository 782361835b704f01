/* Each CPU's records are in order of time, so they give its turns directly. Who ran beside whom needs one
 * order for all CPUs, which a window over the changes of state gives. */
#include "decode/schedule.h"

#include "decode/time_order.h"

enum {
    MOST_LATE_PERCENT = 1, /* of the changes; with more, the file's order is too far from that of time */
};

enum task_state {
    TASK_OFF, /* filtered out or unknown */
    TASK_ASLEEP,
    TASK_ENDED,
    TASK_WAITING,
    TASK_RUNNING,
    /* The rest are events, and no states. */
    TASK_POLLED,   /* at the time when its sleep began; the detail is its place in the calls */
    TASKS_UNKNOWN, /* of no one task: those that waited may wait no longer. The detail: records were lost */
};

struct task_status {
    uint64_t key; /* the tid */
    enum task_state state;
    bool has_ended;
    uint64_t since;
    uint64_t gaps, losses; /* how many there had been by then */
    uint32_t call;         /* from 1, if this sleep was polled */
    uint64_t polled_sleeps, unpolled_time;
};

/* The polled sleeps of one task at one place. */
struct task_sleeps {
    struct {
        uint32_t tid, call;
    } key;
    uint64_t count;
};

struct cpu_turn {
    uint64_t key;         /* the CPU */
    uint64_t time;        /* of the task's latest record */
    int32_t tid;          /* 0 for none that counts */
    int32_t followed_tid; /* whether it counts or not */
};

struct scheduling {
    struct schedule *result;
    const struct trace *trace;
    const struct bitset *cpus;
    struct time_range times;
    size_t cpu_count;
    struct table turns, tasks, sleeps;
    struct time_order order;
    bool has_switches;
    bool has_stills; /* by now, so that other records no longer tell who has a CPU */
    uint64_t late;
    /* As of the latest transition that has left the window. */
    uint64_t now, running, waiting, gaps, losses;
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

/* Across lost records, what looks like one wait may be many, with work between them. */
static void count_wait(struct scheduling *all, struct task_status *task, uint64_t until)
{
    uint64_t time = task->losses == all->losses ? time_within(all->times, task->since, until) : 0;
    all->result->preempted += task->state == TASK_WAITING ? time : 0;
    if (task->state != TASK_ASLEEP || !time)
        return;
    all->result->asleep += time;
    if (!task->call) {
        task->unpolled_time += time;
        return;
    }
    struct task_sleeps wanted = { { (uint32_t)task->key, task->call - 1 } };
    TABLE_GET(&all->sleeps, struct task_sleeps, &wanted.key)->count++;
    task->polled_sleeps++;
    calls_at(&all->result->calls, wanted.key.call)->time += time;
}

static struct task_status *task_of(struct scheduling *all, uint32_t tid)
{
    return TABLE_GET(&all->tasks, struct task_status, &(uint64_t){ tid });
}

static void apply(void *context, const struct task_event *transition)
{
    struct scheduling *all = context;
    if (transition->kind == TASK_POLLED) {
        struct task_status *task = task_of(all, (uint32_t)transition->tid);
        task->call = task->since == transition->time ? transition->detail + 1 : task->call;
        return;
    }
    advance(all, transition->time);
    if (transition->kind == TASKS_UNKNOWN) {
        all->gaps++;
        all->losses += transition->detail;
        all->waiting = 0;
        return;
    }
    struct task_status *task = task_of(all, (uint32_t)transition->tid);
    all->running -= task->state == TASK_RUNNING;
    all->waiting -= task->state == TASK_WAITING && task->gaps == all->gaps;
    count_wait(all, task, transition->time);
    task->state = transition->kind;
    task->has_ended |= task->state == TASK_ENDED;
    task->since = transition->time;
    task->gaps = all->gaps;
    task->losses = all->losses;
    task->call = 0;
    all->running += task->state == TASK_RUNNING;
    all->waiting += task->state == TASK_WAITING;
}

/* A task's last switch looks like a sleep that never ends. Sleeps that no poll saw are shared out like the
 * task's others. */
static void finish_waits(struct scheduling *all)
{
    TABLE_EACH(struct task_status, task, &all->tasks)
        if (!task->has_ended)
            count_wait(all, task, all->times.last);
    TABLE_EACH(struct task_sleeps, sleeps, &all->sleeps) {
        const struct task_status *task = task_of(all, sleeps->key.tid);
        calls_at(&all->result->calls, sleeps->key.call)->time +=
            task->unpolled_time / task->polled_sleeps * sleeps->count;
    }
}

static void add_transition(struct scheduling *all, uint64_t time, int32_t tid, enum task_state state)
{
    time_order_add(&all->order, (struct task_event){ time, tid, state });
}

static inline bool is_counted(const struct scheduling *all, struct record_stamp stamp)
{
    return stamp.tid > 0 && bitset_has(all->cpus, (size_t)stamp.cpu) && trace_admits(all->trace, &stamp);
}

/* Any record shows that its task has the CPU. A task that was running when the recording began has no switch
 * to say so. */
static void see_task(struct scheduling *all, struct record_stamp stamp, bool arrives, enum task_state next)
{
    uint64_t cpu = (uint64_t)stamp.cpu;
    struct cpu_turn *turn = TABLE_GET(&all->turns, struct cpu_turn, &cpu);
    if (turn->followed_tid > 0 && turn->followed_tid == stamp.tid && !arrives && stamp.time > turn->time)
        all->result->followed_time += stamp.time - turn->time;
    int32_t followed_tid = next == TASK_RUNNING ? stamp.tid : 0;
    if (next != TASK_ENDED && !is_counted(all, stamp))
        next = TASK_OFF;
    bool continues = turn->tid && turn->tid == stamp.tid && !arrives;
    if (continues)
        all->result->cpu_time += time_within(all->times, turn->time, stamp.time);
    else if (turn->tid)
        add_transition(all, turn->time, turn->tid, TASK_OFF);
    if (!continues || next != TASK_RUNNING)
        add_transition(all, stamp.time, stamp.tid, next);
    *turn = (struct cpu_turn){ cpu, stamp.time, next == TASK_RUNNING ? stamp.tid : 0, followed_tid };
}

/* The time of missing samples is left out, or it would lower every share. */
static void see_gap(struct scheduling *all, struct record_stamp stamp, bool is_loss)
{
    stamp.tid = 0;
    see_task(all, stamp, true, TASK_OFF);
    time_order_add(&all->order, (struct task_event){ stamp.time, 0, TASKS_UNKNOWN, is_loss });
}

static void see_sample(struct scheduling *all, struct cursor body)
{
    const struct recording *recording = all->trace->recording;
    const struct event *event = recording_sample_event(recording, recording_sample_id(recording, body));
    struct sample sample;
    if (!event || !event_read_sample(event, body, &sample) || !sample.time || sample.cpu < 0)
        return;
    struct record_stamp stamp = { sample.time, sample.pid, sample.tid, sample.cpu };
    if (all->has_switches && !all->has_stills)
        see_task(all, stamp, false, TASK_RUNNING);
    if (all->trace->sampler.cost_is_time && event_is_clock(event) && is_counted(all, stamp))
        calls_add_sample(&all->result->calls, event, &sample);
}

static void see_scheduling(struct scheduling *all, struct record record)
{
    struct record_stamp stamp = { 0, -1, -1, -1 };
    if (!recording_read_stamp(all->trace->recording, &record, &stamp) || !stamp.time || stamp.cpu < 0)
        return;
    bool leaves = record.misc & PERF_RECORD_MISC_SWITCH_OUT;
    bool preempted = record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    switch (record.type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        all->has_stills |= !!(record.misc & SWITCH_MISC_STILL);
        see_task(all, stamp, !leaves, !leaves ? TASK_RUNNING : preempted ? TASK_WAITING : TASK_ASLEEP);
        break;
    case PERF_RECORD_EXIT:
        if (all->has_stills)
            add_transition(all, stamp.time, stamp.tid, TASK_ENDED);
        else
            see_task(all, stamp, false, TASK_ENDED);
        break;
    default:
        see_gap(all, stamp, record.type == PERF_RECORD_LOST);
    }
}

static void see_record(struct scheduling *all, struct record record)
{
    struct sleep_poll poll;
    struct lock_answer answer;
    if (record.type == PERF_RECORD_SAMPLE)
        see_sample(all, record.body);
    else if (all->has_switches && record_shows_scheduling(record.type))
        see_scheduling(all, record);
    else if (sleep_poll_read(record, &poll) && !(poll.flags & (POLL_REPEATED | POLL_WOKEN)) &&
             all->result->calls.stacks.isa)
        time_order_add(&all->order, (struct task_event){ poll.asleep_since, poll.tid, TASK_POLLED,
                                                         calls_find_sleep(&all->result->calls, &poll) });
    else if (lock_answer_read(record, &answer))
        calls_see_answer(&all->result->calls, &answer);
}

static bool has_switches(const struct recording *recording)
{
    bool any = false;
    VEC_EACH(event, &recording->events)
        any |= event->attr.context_switch;
    return any;
}

static void hear_chunk(void *context, struct extent extent, struct cursor chunk)
{
    for (struct record record; record_next(&chunk, &record);)
        see_record(context, record);
}

struct listener schedule_listen(struct schedule *schedule, const struct trace *trace,
                                const struct bitset *cpus, struct time_range times)
{
    *schedule = (struct schedule){ 0 };
    if (!bitset_count(cpus) || !(has_switches(trace->recording) || trace->sampler.cost_is_time))
        return (struct listener){ 0 };
    struct scheduling *all = xmalloc(sizeof *all);
    *all = (struct scheduling){
        schedule, trace, cpus, times, bitset_count(cpus), .has_switches = has_switches(trace->recording)
    };
    all->order = (struct time_order){ all->cpu_count, apply, all };
    calls_begin(&schedule->calls, trace);
    return (struct listener){ hear_chunk, all };
}

void schedule_finish(struct listener listener)
{
    AUTO_FREE struct scheduling *all = listener.context;
    if (!all)
        return;
    time_order_finish(&all->order);
    advance(all, all->times.last);
    finish_waits(all);
    calls_end(&all->result->calls);
    if (all->ordered_time > 0 && 100 * all->late <= MOST_LATE_PERCENT * all->order.count)
        all->result->crowded_out = all->crowded_time / all->ordered_time;
    table_free(&all->turns);
    table_free(&all->tasks);
    table_free(&all->sleeps);
    time_order_free(&all->order);
}

void schedule_free(struct schedule *schedule)
{
    calls_free(&schedule->calls);
}
