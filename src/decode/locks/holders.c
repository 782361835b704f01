#include "decode/locks/holders.h"

enum {
    KEPT_USERS = 32, /* of a lock: the latest */
    LOCK_BYTES = 16, /* a read-write lock has two words side by side */
};

struct holder_thread {
    uint64_t key;
    int32_t pid;
    bool is_awake, is_preempted;
    uint64_t switch_time, sample_time, polled_sleep;
    struct extent sample;
    uint32_t polled_stack;
};

struct awake_threads {
    uint64_t key; /* the pid */
    uint32_t count;
    int32_t tids; /* their exclusive or */
};

struct lock_users {
    struct memory_key key;
    int32_t tids[KEPT_USERS];
    size_t count;
    bool names_holder; /* so where it names none, it is free */
};

void holders_free(struct holders *holders)
{
    table_free(&holders->threads);
    table_free(&holders->processes);
    table_free(&holders->locks);
    free(holders->buffer.bytes);
}

static struct holder_thread *thread_of(struct holders *holders, int32_t tid)
{
    return TABLE_GET(&holders->threads, struct holder_thread, &(uint64_t){ (uint32_t)tid });
}

static struct awake_threads *awake_in(struct holders *holders, int32_t pid)
{
    return TABLE_GET(&holders->processes, struct awake_threads, &(uint64_t){ (uint32_t)pid });
}

static struct lock_users *users_of(struct holders *holders, struct memory_key word)
{
    word.offset -= word.offset % LOCK_BYTES;
    return TABLE_GET(&holders->locks, struct lock_users, &word);
}

void holders_see_switch(struct holders *holders, struct record_stamp stamp, bool is_awake, bool is_preempted)
{
    struct holder_thread *thread = thread_of(holders, stamp.tid);
    if (stamp.time < thread->switch_time)
        return;
    thread->switch_time = stamp.time;
    thread->is_preempted = is_preempted;
    if (thread->is_awake == is_awake)
        return;
    thread->is_awake = is_awake;
    thread->pid = is_awake || !thread->pid ? stamp.pid : thread->pid;
    struct awake_threads *awake = awake_in(holders, thread->pid);
    awake->count += is_awake ? 1 : -1;
    awake->tids ^= stamp.tid;
}

void holders_see_sample(struct holders *holders, const struct sample *sample, struct extent body)
{
    struct holder_thread *thread = thread_of(holders, sample->tid);
    if (sample->time >= thread->sample_time) {
        thread->sample_time = sample->time;
        thread->sample = body;
    }
    if (!thread->switch_time)
        holders_see_switch(holders, (struct record_stamp){ sample->time, sample->pid, sample->tid }, true,
                           false);
}

void holders_see_poll(struct holders *holders, const struct sleep_poll *poll, uint32_t stack)
{
    struct holder_thread *thread = thread_of(holders, poll->tid);
    thread->pid = thread->pid ?: poll->pid;
    thread->polled_sleep = poll->asleep_since;
    thread->polled_stack = stack;
}

void holders_see_user(struct holders *holders, struct memory_key word, int32_t tid)
{
    struct lock_users *users = users_of(holders, word);
    for (size_t i = 0; i < MIN(users->count, KEPT_USERS); i++)
        if (users->tids[i] == tid)
            return;
    users->tids[users->count++ % KEPT_USERS] = tid;
}

static bool sleeps_outside_futex(const struct holder_thread *thread)
{
    return !thread->is_awake && thread->polled_sleep == thread->switch_time && thread->polled_sleep;
}

/* A thread that never has to wait is seldom seen to use the lock, but may be the only one that is awake. */
static int32_t find_holder(struct holders *holders, const struct sleep_poll *waiter, struct memory_key word)
{
    struct lock_users *users = users_of(holders, word);
    users->names_holder |= waiter->owner != 0;
    if (users->names_holder)
        return waiter->owner;
    int32_t found = 0;
    for (size_t i = 0; i < MIN(users->count, KEPT_USERS); i++) {
        const struct holder_thread *user = thread_of(holders, users->tids[i]);
        if (users->tids[i] == waiter->tid || !(user->is_awake || sleeps_outside_futex(user)))
            continue;
        if (found)
            return 0;
        found = users->tids[i];
    }
    const struct awake_threads *awake = awake_in(holders, waiter->pid);
    return found || awake->count != 1 || awake->tids == waiter->tid ? found : awake->tids;
}

static bool read_stack(struct holders *holders, struct stacks *stacks, struct extent extent, uint32_t *stack)
{
    const struct recording *recording = stacks->trace->recording;
    struct cursor body;
    struct sample sample;
    if (!recording_read(recording, extent, &holders->buffer, &body, &(struct error){ 0 }))
        return false; /* the pass over the file says why */
    const struct event *event = recording_sample_event(recording, recording_sample_id(recording, body));
    if (!event || !event_read_sample(event, body, &sample))
        return false;
    *stack = stacks_of_sample(stacks, event, &sample);
    return true;
}

/* The recorder itself may have just taken the holder's CPU, so only an earlier preemption counts. */
bool holders_locate(struct holders *holders, struct stacks *stacks, int32_t tid, uint64_t since,
                    struct lock_holding *holding)
{
    const struct holder_thread *holder = thread_of(holders, tid);
    holding->pid = holder->pid;
    holding->tid = tid;
    holding->asleep = !holder->is_awake;
    holding->preempted = holder->is_preempted && holder->switch_time <= since;
    if (holding->stack.count || holding->preempted)
        return true;
    uint32_t stack = holder->polled_stack;
    if (!sleeps_outside_futex(holder) && !(holder->is_awake && holder->sample_time > since &&
                                           read_stack(holders, stacks, holder->sample, &stack)))
        return false;
    holding->stack = stacks_at(stacks, stack)->stack;
    return true;
}

bool holders_find(struct holders *holders, struct stacks *stacks, const struct sleep_poll *waiter,
                  struct memory_key word, struct lock_holding *holding)
{
    *holding = (struct lock_holding){ .time = waiter->asleep_since, .inferred = !waiter->owner };
    return holders_locate(holders, stacks, find_holder(holders, waiter, word), waiter->asleep_since, holding);
}
