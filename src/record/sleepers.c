#include "record/sleepers.h"

#include "base/clock.h"
#include "base/file.h"
#include "record/jit/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum {
    FIRST_POLLS = 4, /* in a turn */
    REPEATED_POLLS = 2,
    /* The mean pause grows with the number of turns, since shares need only so many polls. */
    SHORTEST_PAUSE_MS = 6,
    LONGEST_PAUSE_MS = 50,
    TURNS_PER_MS = 20,
    SLEEPS_PER_MS = 50, /* and with the sleeps in a turn, whose records already take the program's time */
    STACK_BYTES = 512,
    MUTEX_STACK_BYTES = 2048, /* enough to get out of printf */
    /* Some polls of a futex go deep enough to get out of a library that takes its own locks. */
    DEEP_STACK_BYTES = 8192,
    POLLS_PER_DEEP_ONE = 8,
};

struct sleeper {
    uint64_t key; /* the tid */
    int32_t pid;
    uint64_t starts[2]; /* of its latest sleep, and of the one before */
    uint64_t woke;
    uint64_t sleep_count;
    bool is_queued;
};

struct long_sleep {
    uint32_t thread;
    uint64_t start;
    int64_t first_poll_ms, next_poll_ms;
};

struct pending_poll {
    uint32_t thread;
    uint64_t sleep_count; /* before the poll */
    struct sleep_poll poll;
    size_t first_answer, answer_count;
    uint8_t stack[DEEP_STACK_BYTES];
};

void sleepers_free(struct sleepers *sleepers)
{
    table_free(&sleepers->threads);
    VEC_FREE(&sleepers->queue);
    VEC_FREE(&sleepers->long_sleeps);
    VEC_FREE(&sleepers->pending);
    VEC_FREE(&sleepers->answers);
    VEC_FREE(&sleepers->surveyed);
    waiters_free(&sleepers->waiters);
}

static struct sleeper *thread_at(const struct sleepers *sleepers, uint32_t index)
{
    return TABLE_AT(&sleepers->threads, struct sleeper, index);
}

static bool is_asleep(const struct sleeper *thread)
{
    return thread->starts[0] > thread->woke;
}

/* The rings are read one after the other, so a thread's records are not in order. */
void sleepers_see(struct sleepers *sleepers, const struct record *record, struct record_stamp stamp)
{
    if (stamp.tid <= 0)
        return;
    uint64_t key = (uint32_t)stamp.tid;
    struct sleeper *thread = TABLE_GET(&sleepers->threads, struct sleeper, &key);
    thread->pid = stamp.pid;
    if (record->type == PERF_RECORD_COMM || (record->type == PERF_RECORD_EXIT && stamp.tid == stamp.pid))
        waiters_forget_process(&sleepers->waiters, stamp.pid);
    else
        waiters_see_process(&sleepers->waiters, stamp.pid);
    if (record->type == PERF_RECORD_COMM)
        return;
    if (record->type == PERF_RECORD_EXIT || !(record->misc & PERF_RECORD_MISC_SWITCH_OUT) ||
        record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) {
        thread->woke = MAX(thread->woke, stamp.time);
        return;
    }
    thread->starts[1] = MAX(thread->starts[1], MIN(thread->starts[0], stamp.time));
    thread->starts[0] = MAX(thread->starts[0], stamp.time);
    thread->sleep_count++;
    sleepers->new_sleeps++;
    sleepers->is_busy = true;
    if (!thread->is_queued)
        VEC_PUSH(&sleepers->queue, (uint32_t)TABLE_INDEX(&sleepers->threads, thread));
    thread->is_queued = true;
}

/* What lies there in any other lock is no business of the recording. */
static bool is_plausible_owner(const struct sleepers *sleepers, const struct sleep_poll *poll)
{
    const struct sleeper *owner =
        TABLE_FIND(&sleepers->threads, struct sleeper, &(uint64_t){ (uint32_t)poll->owner });
    return owner && poll->owner != poll->tid && (!(poll->flags & POLL_PRIVATE) || owner->pid == poll->pid);
}

/* The file has "running"; or the call's number and six arguments, or -1 outside a call, and then the stack
 * pointer and the program counter. Empty if it cannot be read. */
struct call_text {
    char chars[256];
};

static struct call_text read_call(int fd)
{
    struct call_text text = { 0 };
    return fd >= 0 && pread(fd, text.chars, sizeof text.chars - 1, 0) > 0 ? text : (struct call_text){ 0 };
}

static bool parse_call(struct sleepers *sleepers, char *text, struct sleep_poll *poll)
{
    uint64_t numbers[9];
    size_t count = 0;
    for (char *at = text, *end; count < ARRAY_SIZE(numbers); at = end, count++) {
        numbers[count] = strtoull(at, &end, 0);
        if (end == at)
            break;
    }
    if (count < 3) {
        poll->flags |= POLL_WOKEN;
        if (!text_starts_with(text, "running") || poll->flags & POLL_REPEATED)
            return false;
        waiters_ask(&sleepers->waiters, &(struct sleeper_question){ NULL, poll, &sleepers->answers });
        return true;
    }
    poll->stack_pointer = numbers[count - 2];
    poll->pc = numbers[count - 1];
    if (count == ARRAY_SIZE(numbers))
        waiters_ask(&sleepers->waiters, &(struct sleeper_question){ numbers, poll, &sleepers->answers });
    poll->owner = is_plausible_owner(sleepers, poll) ? poll->owner : 0;
    return true;
}

static void poll_thread(struct sleepers *sleepers, uint32_t index, uint32_t flags)
{
    const struct sleeper *thread = thread_at(sleepers, index);
    struct pending_poll pending = { index,
                                    thread->sleep_count,
                                    { thread->starts[0], .pid = thread->pid, .tid = (int32_t)thread->key,
                                      .flags = flags } };
    struct sleep_poll *poll = &pending.poll;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/syscall", poll->pid, poll->tid);
    errno = 0;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct call_text call = read_call(fd);
    sleepers->polls++;
    sleepers->refusals += errno == EACCES || errno == EPERM;
    pending.first_answer = sleepers->answers.count;
    if (!parse_call(sleepers, call.chars, poll))
        return;
    pending.answer_count = sleepers->answers.count - pending.first_answer;
    size_t wanted = poll->flags & POLL_LIKE_MUTEX ? MUTEX_STACK_BYTES : STACK_BYTES;
    if (poll->flags & POLL_FUTEX && (hash_mix(1, sleepers->polls) % POLLS_PER_DEEP_ONE == 0 ||
                                     waiters_need_stack(&sleepers->waiters, poll->pid)))
        wanted = DEEP_STACK_BYTES;
    if (!(poll->flags & (POLL_REPEATED | POLL_WOKEN)))
        poll->stack_size =
            (uint32_t)memory_read_once(poll->tid, poll->stack_pointer, pending.stack, wanted) / 8 * 8;
    /* A thread that has gone on meanwhile has overwritten its stack. */
    if (poll->stack_size && strcmp(read_call(fd).chars, call.chars) != 0)
        return;
    VEC_PUSH(&sleepers->pending, pending);
}

static void poll_queue(struct sleepers *sleepers)
{
    for (unsigned polls = 0; polls < FIRST_POLLS && sleepers->queue_head < sleepers->queue.count;) {
        uint32_t index = sleepers->queue.items[sleepers->queue_head++];
        struct sleeper *thread = thread_at(sleepers, index);
        thread->is_queued = false;
        if (is_asleep(thread)) {
            poll_thread(sleepers, index, 0);
            polls++;
        }
    }
    size_t left = sleepers->queue.count - sleepers->queue_head;
    sleepers->is_busy |= left > 0;
    if (sleepers->queue_head > left) {
        memcpy(sleepers->queue.items, sleepers->queue.items + sleepers->queue_head,
               left * sizeof *sleepers->queue.items);
        sleepers->queue.count = left;
        sleepers->queue_head = 0;
    }
}

static void poll_long_sleeps(struct sleepers *sleepers)
{
    int64_t now = clock_now_ms();
    unsigned polls = 0;
    for (size_t left = sleepers->long_sleeps.count; left && polls < REPEATED_POLLS; left--) {
        sleepers->next_long_sleep = (sleepers->next_long_sleep + 1) % sleepers->long_sleeps.count;
        struct long_sleep *sleep = &sleepers->long_sleeps.items[sleepers->next_long_sleep];
        const struct sleeper *thread = thread_at(sleepers, sleep->thread);
        if (!is_asleep(thread) || thread->starts[0] != sleep->start) {
            *sleep = sleepers->long_sleeps.items[--sleepers->long_sleeps.count];
        } else if (now >= sleep->next_poll_ms) {
            poll_thread(sleepers, sleep->thread, POLL_REPEATED);
            polls++;
            /* An idle thread is polled whenever its sleep has doubled. A mutex's holder is worth following.
             */
            if (sleep->first_poll_ms)
                sleep->next_poll_ms = 2 * now - sleep->first_poll_ms;
            sleepers->is_busy |= !sleep->first_poll_ms;
        }
    }
}

void sleepers_survey(struct sleepers *sleepers, uint64_t time)
{
    waiters_survey(&sleepers->waiters, time, &sleepers->surveyed);
}

bool sleepers_poll(struct sleepers *sleepers)
{
    sleepers->quota.kind = QUOTA_POLLS;
    if (!quota_settle(&sleepers->quota, clock_now_ms())) {
        poll_queue(sleepers);
        poll_long_sleeps(sleepers);
    }
    sleepers->answers.count = sleepers->pending.count ? sleepers->answers.count : 0;
    return sleepers->pending.count || sleepers->surveyed.count;
}

/* If the thread began one more sleep meanwhile, either may be long, and the poll could be of either. If it
 * began several, the last but one is short, and stands for them all. */
static bool place_poll(const struct sleeper *thread, struct pending_poll *pending)
{
    uint64_t begun = thread->sleep_count - pending->sleep_count;
    if (pending->poll.flags & POLL_WOKEN)
        return !begun && is_asleep(thread);
    if (begun < 2 || pending->poll.flags & POLL_REPEATED)
        return !begun;
    pending->poll.asleep_since = thread->starts[1];
    return true;
}

static void follow_sleep(struct sleepers *sleepers, const struct pending_poll *pending)
{
    const struct sleep_poll *poll = &pending->poll;
    int64_t first_poll = poll->flags & POLL_LIKE_MUTEX || pending->answer_count ? 0 : clock_now_ms();
    if (poll->flags & POLL_FUTEX && !(poll->flags & POLL_REPEATED))
        VEC_PUSH(&sleepers->long_sleeps,
                 (struct long_sleep){ pending->thread, poll->asleep_since, first_poll });
}

static void pack_answers(struct sleepers *sleepers, const struct pending_poll *pending, struct text *out)
{
    for (size_t i = 0; i < pending->answer_count; i++) {
        struct lock_answer *answer = &sleepers->answers.items[pending->first_answer + i];
        answer->time = pending->poll.asleep_since;
        answer->pid = pending->poll.pid;
        answer->flags |= pending->poll.flags & POLL_REPEATED ? ANSWER_REPEATED : 0;
        lock_answer_pack(out, answer);
    }
}

/* A holder that sleeps comes before those who wait for it. */
void sleepers_settle(struct sleepers *sleepers, struct text *out,
                     void (*prepare)(void *context, struct sleep_poll *poll), void *context)
{
    size_t before = out->length;
    for (uint32_t futex = 0; futex <= POLL_FUTEX; futex += POLL_FUTEX) {
        VEC_EACH(pending, &sleepers->pending) {
            if ((pending->poll.flags & POLL_FUTEX) != futex ||
                !place_poll(thread_at(sleepers, pending->thread), pending))
                continue;
            pending->poll.stack = pending->stack;
            follow_sleep(sleepers, pending);
            prepare(context, &pending->poll);
            sleep_poll_pack(out, &pending->poll);
            pack_answers(sleepers, pending, out);
        }
    }
    quota_spend(&sleepers->quota, out->length - before);
    VEC_EACH(answer, &sleepers->surveyed)
        lock_answer_pack(out, answer);
    sleepers->pending.count = sleepers->answers.count = sleepers->surveyed.count = 0;
}

/* At random, so as to be in step with no rhythm of the program. */
int sleepers_pause_ms(struct sleepers *sleepers)
{
    int survey_ms = waiters_pause_ms(&sleepers->waiters);
    if (!sleepers->is_busy)
        return survey_ms;
    sleepers->is_busy = false;
    uint64_t mean =
        MIN(SHORTEST_PAUSE_MS + sleepers->turns / TURNS_PER_MS + sleepers->new_sleeps / SLEEPS_PER_MS,
            LONGEST_PAUSE_MS);
    sleepers->new_sleeps = 0;
    int pause_ms = (int)(mean / 2 + hash_mix(1, sleepers->turns++) % (mean + 1));
    return MIN(pause_ms, survey_ms);
}

void sleepers_report(const struct sleepers *sleepers, struct notes *notes)
{
    if (2 * sleepers->refusals > sleepers->polls)
        notes_add(notes, NOTE_WARNING,
                  "not allowed to see what sleeping threads wait for, so long waits for locks are missed; "
                  "record as root or with CAP_SYS_PTRACE, or let c2c start the program");
}
