#include "record/live/roster.h"

#include "record/files/synthesize.h"

struct roster_process {
    uint64_t key;        /* the pid */
    struct text records; /* as /proc had it */
    bool has_changed, occurs;
    bool is_ending; /* no record will tell when it is gone */
    bool is_listed; /* by /proc */
};

struct roster_thread {
    uint64_t key;              /* the tid */
    struct record_stamp stamp; /* of its latest record */
    uint16_t misc;             /* of the switch that put it in its state */
    bool has_ended, is_listed;
    bool is_in_futex;
    struct text cause; /* the records that tell what it sleeps on */
};

void roster_free(struct roster *roster)
{
    TABLE_EACH(struct roster_process, process, &roster->processes)
        text_free(&process->records);
    TABLE_EACH(struct roster_thread, thread, &roster->threads)
        text_free(&thread->cause);
    table_free(&roster->processes);
    table_free(&roster->threads);
}

static struct roster_process *find_process(const struct roster *roster, int32_t pid)
{
    return TABLE_FIND(&roster->processes, struct roster_process, &(uint64_t){ (uint32_t)pid });
}

static struct roster_process *get_process(struct roster *roster, int32_t pid)
{
    return TABLE_GET(&roster->processes, struct roster_process, &(uint64_t){ (uint32_t)pid });
}

static struct roster_thread *get_thread(struct roster *roster, int32_t tid)
{
    return TABLE_GET(&roster->threads, struct roster_thread, &(uint64_t){ (uint32_t)tid });
}

static struct cursor records_of(const struct text *text)
{
    return cursor_over(text_string(text), text->length, false);
}

/* Steps over AUX data too. */
static bool next_record(struct cursor *rest, struct record *record)
{
    if (!record_next(rest, record))
        return false;
    if (record->type == RECORD_AUXTRACE)
        cursor_take(rest, load_u64(record->body.at, false), 1);
    return true;
}

/* The task that a record is about, and when; a pid of 0 for none. A poll has the time when its sleep began.
 */
static struct record_stamp subject_of(const struct roster *roster, struct record record)
{
    struct sleep_poll poll;
    struct lock_answer answer;
    if (record.type == RECORD_EVENT_UPDATE && sleep_poll_read(record, &poll))
        return (struct record_stamp){ poll.asleep_since, poll.pid, poll.tid };
    if (record.type == RECORD_EVENT_UPDATE && lock_answer_read(record, &answer))
        return (struct record_stamp){ answer.time, answer.pid, answer.tid };
    struct record_stamp stamp = intake_stamp(roster->intake, record);
    if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_EXIT) {
        stamp.pid = (int32_t)load_u32(record.body.at, false);
        stamp.tid = (int32_t)load_u32(record.body.at + 8, false);
    }
    stamp.pid = MAX(stamp.pid, 0);
    return stamp;
}

/* True if that is news. */
static bool mark_occurrence(struct roster *roster, int32_t pid)
{
    struct roster_process *process = find_process(roster, pid);
    if (!process || process->occurs)
        return false;
    return process->occurs = true;
}

static bool is_running(const struct roster_thread *thread)
{
    return !(thread->misc & PERF_RECORD_MISC_SWITCH_OUT);
}

static bool has_state(const struct roster_thread *thread)
{
    return thread->stamp.time && !thread->has_ended;
}

/* Those that run come last, since another's leaving would take their CPU from them. */
static void add_states(const struct roster *roster, struct synthesis *synthesis, bool running)
{
    TABLE_EACH(struct roster_thread, thread, &roster->threads) {
        bool occurs = find_process(roster, thread->stamp.pid)->occurs;
        if (!has_state(thread) || is_running(thread) != running || (!occurs && roster->whole_machine))
            continue;
        struct record_stamp stamp = thread->stamp;
        stamp.time = running ? roster->now : stamp.time;
        synthesize_switch(synthesis, stamp, thread->misc);
        if (occurs)
            text_append(&synthesis->records, text_string(&thread->cause), thread->cause.length);
    }
}

void roster_introduce(struct roster *roster, const struct text *records, struct writer *window)
{
    struct cursor rest = records_of(records);
    size_t marked = 0;
    for (struct record record; marked < roster->processes.count && next_record(&rest, &record);) {
        marked += mark_occurrence(roster, subject_of(roster, record).pid);
        if (record.type == PERF_RECORD_FORK)
            marked += mark_occurrence(roster, (int32_t)load_u32(record.body.at + 4, false));
    }
    TABLE_EACH(struct roster_thread, thread, &roster->threads)
        if (has_state(thread) && (is_running(thread) || (thread->is_in_futex && !roster->whole_machine)))
            mark_occurrence(roster, thread->stamp.pid);
    TABLE_EACH(struct roster_process, process, &roster->processes)
        if (process->occurs)
            writer_kernel_records(window, process->records.chars, process->records.length);
    struct synthesis states = { .event_id = roster->event_id };
    add_states(roster, &states, false);
    add_states(roster, &states, true);
    writer_kernel_records(window, states.records.chars, states.records.length);
    text_free(&states.records);
}

/* The rings are read one after the other, so a thread's records are not in order. */
static void see_state(struct roster *roster, struct record_stamp stamp, uint16_t misc)
{
    struct roster_thread *thread = get_thread(roster, stamp.tid);
    get_process(roster, stamp.pid)->has_changed |= !thread->is_listed || thread->stamp.pid != stamp.pid;
    if (stamp.time < thread->stamp.time)
        return;
    thread->stamp = stamp;
    thread->misc = misc;
    thread->is_in_futex = false;
    text_cut(&thread->cause, 0);
}

/* Who held a lock is news only once. */
static bool tells_cause(struct record record)
{
    struct sleep_poll poll;
    struct lock_answer answer;
    if (sleep_poll_read(record, &poll))
        return !(poll.flags & (POLL_REPEATED | POLL_WOKEN));
    return lock_answer_read(record, &answer) && answer.role == ANSWER_WAITS &&
           !(answer.flags & (ANSWER_REPEATED | ANSWER_HAS_NO_THREAD));
}

static void see_cause(struct roster *roster, struct record record, struct record_stamp stamp)
{
    struct roster_thread *thread = get_thread(roster, stamp.tid);
    if (thread->stamp.time != stamp.time || is_running(thread) || !tells_cause(record))
        return;
    struct sleep_poll poll;
    thread->is_in_futex |= sleep_poll_read(record, &poll) && poll.flags & POLL_FUTEX;
    text_append(&thread->cause, (const char *)record.body.at - RECORD_HEADER_SIZE,
                RECORD_HEADER_SIZE + cursor_left(&record.body));
}

static void see_record(struct roster *roster, struct record record)
{
    struct record_stamp stamp = subject_of(roster, record);
    if (record.type == PERF_RECORD_LOST) {
        roster_doubt(roster);
        TABLE_EACH(struct roster_thread, thread, &roster->threads)
            thread->stamp.time = 0;
    }
    if (!stamp.pid || stamp.tid <= 0)
        return;
    switch (record.type) {
    case PERF_RECORD_SAMPLE:
        see_state(roster, stamp, 0);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        see_state(roster, stamp, record.misc);
        break;
    case RECORD_EVENT_UPDATE:
        see_cause(roster, record, stamp);
        return;
    case PERF_RECORD_EXIT:
        get_thread(roster, stamp.tid)->has_ended = true;
        get_process(roster, stamp.pid)->is_ending |= stamp.tid == stamp.pid;
        __attribute__((fallthrough));
    case PERF_RECORD_FORK:
    case PERF_RECORD_COMM:
    case PERF_RECORD_MMAP2:
        get_process(roster, stamp.pid)->has_changed = true;
        break;
    default:
        return;
    }
    roster->now = MAX(roster->now, stamp.time);
}

static void read_process(struct roster *roster, struct roster_process *process)
{
    CLEANUP(tasks_free) struct tasks threads = { 0 };
    tasks_add_threads(&threads, (int32_t)process->key);
    process->is_listed = threads.list.count;
    VEC_EACH(task, &threads.list) {
        struct roster_thread *thread = get_thread(roster, task->tid);
        thread->is_listed = true;
        thread->stamp.pid = task->pid;
    }
    struct synthesis synthesis = { .event_id = roster->event_id };
    if (process->is_listed)
        synthesize_process(&synthesis, threads.list.items, threads.list.count);
    struct cursor rest = records_of(&synthesis.records);
    for (struct record record; record_next(&rest, &record);)
        if (record.type == PERF_RECORD_MMAP2)
            binaries_see_mapping(roster->intake->binaries, (uint8_t *)record.body.at - RECORD_HEADER_SIZE,
                                 RECORD_HEADER_SIZE + cursor_left(&record.body), 0);
    text_free(&process->records);
    process->records = synthesis.records;
}

static void drop_unlisted(struct roster *roster)
{
    struct table processes = { 0 }, threads = { 0 };
    TABLE_EACH(struct roster_process, process, &roster->processes) {
        process->occurs = false;
        process->has_changed = process->is_ending;
        if (!process->is_listed)
            continue;
        *TABLE_GET(&processes, struct roster_process, &process->key) = *process;
        process->records = (struct text){ 0 };
    }
    TABLE_EACH(struct roster_thread, thread, &roster->threads) {
        if (!thread->is_listed)
            continue;
        *TABLE_GET(&threads, struct roster_thread, &thread->key) = *thread;
        thread->cause = (struct text){ 0 };
    }
    roster_free(roster);
    roster->processes = processes;
    roster->threads = threads;
}

void roster_advance(struct roster *roster, const struct text *records)
{
    struct cursor rest = records_of(records);
    for (struct record record; next_record(&rest, &record);)
        see_record(roster, record);
    TABLE_EACH(struct roster_thread, thread, &roster->threads)
        thread->is_listed = thread->is_listed && !find_process(roster, thread->stamp.pid)->has_changed;
    TABLE_EACH(struct roster_process, process, &roster->processes)
        if (process->has_changed)
            read_process(roster, process);
    drop_unlisted(roster);
}

void roster_doubt(struct roster *roster)
{
    TABLE_EACH(struct roster_process, process, &roster->processes)
        process->has_changed = true;
}

void roster_list(const struct roster *roster, struct tasks *processes)
{
    TABLE_EACH(struct roster_process, process, &roster->processes)
        VEC_PUSH(&processes->list, (struct task){ (int32_t)process->key, (int32_t)process->key });
}

void roster_remind(struct roster *roster)
{
    struct intake *intake = roster->intake;
    TABLE_EACH(struct roster_process, process, &roster->processes) {
        struct cursor rest = records_of(&process->records);
        for (struct record record; record_next(&rest, &record);)
            jit_recorder_see_record(intake->jit, record);
    }
    TABLE_EACH(struct roster_thread, thread, &roster->threads) {
        text_cut(&thread->cause, 0); /* it may refer to the code log, and is polled again */
        if (!thread->has_ended)
            tree_filter_add(&intake->tree, (int32_t)thread->key);
        if (has_state(thread))
            sleepers_see(&intake->sleepers, &(struct record){ PERF_RECORD_SWITCH, thread->misc },
                         thread->stamp);
    }
}
