#include "decode/locks/sleeps.h"

enum {
    /* A sample this near to a switch is of the call that slept: taking it can last 10 us in a VM. Since it
     * may be of the call before, it is believed only for a short sleep, of which there are many. */
    NEAR_NS = 20000,
    SHORT_SLEEP_NS = 1 << 20,
    FIRST_CLASS_BITS = 16, /* sleeps under 65 us are one class; each further one is four times as long */
    ANY_THREAD = 0,
};

struct sleep {
    uint64_t start, end;
    uint64_t losses; /* before it */
    uint32_t cause;
    bool is_polled, found_woken;
};

struct sleeping_thread {
    uint64_t key;
    int32_t pid;
    uint64_t running, running_since;
    struct sleep sleep; /* the latest; counted once the next begins */
    uint64_t call_time; /* of the latest SAMPLE_IN_CALL */
    uint32_t call_cause;
    uint64_t other_classes; /* a bit for each in which it had a sleep with CAUSE_OTHER */
};

/* The sleeps of one class of length, of one thread or of a whole process. */
struct stratum {
    struct stratum_key {
        int32_t pid, tid;
        uint64_t class;
    } key;
    uint64_t known_count, woken_count, unknown_count, unknown_time;
};

struct stratum_cause {
    struct {
        uint32_t stratum, use;
    } key;
    uint64_t count;
};

static uint64_t time_within(const struct sleeps *sleeps, uint64_t from, uint64_t until)
{
    from = MAX(from, sleeps->times.first);
    until = MIN(until, sleeps->times.last);
    return until > from ? until - from : 0;
}

static void count_sleep(struct sleeps *sleeps, struct sleeping_thread *thread)
{
    const struct sleep *sleep = &thread->sleep;
    uint64_t time = time_within(sleeps, sleep->start, sleep->end);
    if (!sleep->start || !time)
        return;
    uint64_t length = sleep->end - sleep->start;
    uint32_t cause = sleep->is_polled || length < SHORT_SLEEP_NS ? sleep->cause : CAUSE_UNKNOWN;
    struct stratum_key key = { thread->pid, (int32_t)thread->key };
    for (; length >> FIRST_CLASS_BITS; length >>= 2)
        key.class ++;
    struct stratum *stratum = TABLE_GET(&sleeps->strata, struct stratum, &key);
    stratum->known_count += cause != CAUSE_UNKNOWN;
    stratum->unknown_time += cause == CAUSE_UNKNOWN ? time : 0;
    stratum->unknown_count += cause == CAUSE_UNKNOWN;
    stratum->woken_count += cause == CAUSE_UNKNOWN && sleep->found_woken;
    thread->other_classes |= (uint64_t)(cause == CAUSE_OTHER) << key.class;
    if (cause < CAUSE_FIRST_USE)
        return;
    struct stratum_cause wanted = { { (uint32_t)TABLE_INDEX(&sleeps->strata, stratum),
                                      cause - CAUSE_FIRST_USE } };
    TABLE_GET(&sleeps->causes, struct stratum_cause, &wanted.key)->count++;
    struct lock_use *use = TABLE_AT(&sleeps->result->uses, struct lock_use, wanted.key.use);
    use->asleep += time;
    use->sleeps++;
}

static bool is_asleep(const struct sleeping_thread *thread)
{
    return thread->sleep.start && !thread->sleep.end;
}

/* Across lost records, what looks like one sleep may be many, with work between them. */
static void wake(const struct sleeps *sleeps, struct sleeping_thread *thread, uint64_t time)
{
    if (is_asleep(thread))
        thread->sleep.end = thread->sleep.losses == sleeps->losses ? time : thread->sleep.start;
}

static void stop_running(struct sleeps *sleeps, struct sleeping_thread *thread, uint64_t time)
{
    uint64_t ran = thread->running_since ? time_within(sleeps, thread->running_since, time) : 0;
    thread->running += ran;
    sleeps->result->running += ran;
    thread->running_since = 0;
}

static void take_event(void *context, const struct task_event *event)
{
    struct sleeps *sleeps = context;
    struct sleeping_thread *thread =
        TABLE_GET(&sleeps->threads, struct sleeping_thread, &(uint64_t){ (uint32_t)event->tid });
    struct sleep *sleep = &thread->sleep;
    switch ((enum sleep_event)event->kind) {
    case THREAD_ARRIVES:
        wake(sleeps, thread, event->time);
        thread->running_since = event->time;
        break;
    case THREAD_RUNS:
        thread->running_since = thread->running_since ?: event->time;
        break;
    case THREAD_LEAVES:
        wake(sleeps, thread, event->time);
        stop_running(sleeps, thread, event->time);
        break;
    case THREAD_SLEEPS:
        wake(sleeps, thread, event->time);
        stop_running(sleeps, thread, event->time);
        count_sleep(sleeps, thread);
        thread->pid = (int32_t)event->detail;
        *sleep =
            (struct sleep){ event->time, 0, sleeps->losses,
                            event->time - thread->call_time < NEAR_NS ? thread->call_cause : CAUSE_UNKNOWN };
        break;
    case RECORDS_LOST:
        sleeps->losses++;
        break;
    case SLEEP_FOUND_WOKEN:
        sleep->found_woken |= sleep->start == event->time;
        break;
    case SLEEP_POLLED:
        if (sleep->start == event->time)
            *sleep = (struct sleep){ sleep->start, sleep->end, sleep->losses, event->detail, true };
        break;
    case SAMPLE_IN_CALL:
        thread->call_time = event->time;
        thread->call_cause = event->detail;
        __attribute__((fallthrough));
    case SAMPLE_RETURNED:
        if (!sleep->cause && event->time - sleep->end < NEAR_NS)
            sleep->cause = event->detail;
    }
}

void sleeps_begin(struct sleeps *sleeps, struct lock_times *result, const struct lock_query *query)
{
    *sleeps = (struct sleeps){ result, query->times, { query->cpu_count, take_event, sleeps } };
}

void sleeps_free(struct sleeps *sleeps)
{
    time_order_free(&sleeps->order);
    table_free(&sleeps->threads);
    table_free(&sleeps->strata);
    table_free(&sleeps->causes);
}

static struct stratum *process_stratum(struct table *processes, const struct stratum *stratum)
{
    struct stratum_key key = { stratum->key.pid, ANY_THREAD, stratum->key.class };
    return TABLE_GET(processes, struct stratum, &key);
}

/* A short sleep and a long wait for a CPU look like one long sleep, whose cause a poll seldom catches. So
 * where a thread has shorter sleeps that are not on a lock, those that were found woken are taken for such.
 */
static void count_woken(struct sleeps *sleeps, struct stratum *stratum)
{
    const struct sleeping_thread *thread =
        TABLE_GET(&sleeps->threads, struct sleeping_thread, &(uint64_t){ (uint32_t)stratum->key.tid });
    if (thread->other_classes & ((UINT64_C(2) << stratum->key.class) - 1))
        stratum->known_count += stratum->woken_count;
}

static void share_out(struct sleeps *sleeps)
{
    CLEANUP(table_free) struct table processes = { 0 };
    TABLE_EACH(struct stratum, stratum, &sleeps->strata) {
        count_woken(sleeps, stratum);
        struct stratum *process = process_stratum(&processes, stratum);
        process->known_count += stratum->known_count;
        process->unknown_count += stratum->known_count ? 0 : stratum->unknown_count;
        process->unknown_time += stratum->known_count ? 0 : stratum->unknown_time;
    }
    TABLE_EACH(struct stratum_cause, cause, &sleeps->causes) {
        const struct stratum *own = TABLE_AT(&sleeps->strata, struct stratum, cause->key.stratum);
        const struct stratum *process = process_stratum(&processes, own);
        uint64_t time = cause->count *
                        (own->unknown_time / own->known_count + process->unknown_time / process->known_count);
        struct lock_use *use = TABLE_AT(&sleeps->result->uses, struct lock_use, cause->key.use);
        use->asleep += time;
        use->inferred_asleep += time;
        use->sleeps += (double)cause->count * ((double)own->unknown_count / (double)own->known_count +
                                               (double)process->unknown_count / (double)process->known_count);
    }
}

/* A task's last switch looks like a sleep that never ends, so only a poll shows that it is one. */
void sleeps_finish(struct sleeps *sleeps)
{
    time_order_finish(&sleeps->order);
    TABLE_EACH(struct sleeping_thread, thread, &sleeps->threads) {
        if (thread->sleep.is_polled)
            wake(sleeps, thread, sleeps->times.last);
        count_sleep(sleeps, thread);
        stop_running(sleeps, thread, sleeps->times.last);
    }
    share_out(sleeps);
}

uint64_t sleeps_running_time(const struct sleeps *sleeps, int32_t tid)
{
    const struct sleeping_thread *thread =
        TABLE_FIND(&sleeps->threads, struct sleeping_thread, &(uint64_t){ (uint32_t)tid });
    return thread ? thread->running : 0;
}
