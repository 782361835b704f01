/* One pass in the file's order. Which calls were for a lock is settled at its end. */
#include "decode/locks/answers.h"
#include "target/jit.h"

#include <linux/futex.h>

enum {
    /* An interrupt that comes while the kernel returns from a call is taken right after it. Of a futex call
     * that was a 15th to a 20th on x86-64, so kernel time far beyond that has another cause, such as page
     * faults. */
    MOST_KERNEL_PER_RETURN = 50,
};

struct lock_thread {
    uint64_t key;
    uint64_t sampled, returns; /* the time of its samples, and of those just after any system call */
    uint64_t polled_sleep;
    uint32_t polled_cause;
    uint32_t runtime_cause; /* of the sleep that was polled last, if a runtime gave it */
};

/* The samples of one use just after its system call. */
struct use_returns {
    uint64_t key;
    uint64_t time;
};

struct retried_call {
    uint64_t key;
    uint32_t sleeps, sleeps_like_mutex;
};

struct lock_word {
    struct memory_key key;
};

struct lock_reader {
    const struct trace *trace;
    struct lock_query query;
    struct lock_times *result;
    struct stacks stacks;
    struct use_store store;
    struct sleeps sleeps;
    struct holders holders;
    struct answer_reader answers;
    struct table answered; /* a set: the processes whose runtime tells what its threads wait for */
    struct table threads, returns, retried_calls;
    bool has_switches, has_polls;
};

enum futex_call {
    NO_FUTEX,
    FUTEX_WAITS,
    FUTEX_WAKES,
};

static struct lock_thread *thread_of(struct lock_reader *reader, int32_t tid)
{
    return TABLE_GET(&reader->threads, struct lock_thread, &(uint64_t){ (uint32_t)tid });
}

static struct lock_use *use_at(const struct lock_reader *reader, uint32_t index)
{
    return use_store_at(&reader->store, index);
}

static struct memory_key memory_of(struct lock_reader *reader, int32_t pid, uint64_t word, uint64_t time)
{
    struct memory_key key;
    resolver_memory(reader->stacks.resolver, pid, word, time, &key);
    return key;
}

static bool passes(const struct lock_reader *reader, struct record_stamp stamp)
{
    return trace_admits(reader->trace, &stamp);
}

static uint32_t add_use(struct lock_reader *reader, struct record_stamp stamp, uint64_t word, uint32_t stack,
                        bool waits)
{
    uint32_t index = use_store_add(&reader->store, stamp, word, stack, waits);
    const struct lock_use *use = use_at(reader, index);
    if (use->key.word && reader->has_polls)
        holders_see_user(&reader->holders, memory_of(reader, use->pid, use->key.word, use->time), stamp.tid);
    return index;
}

/* The registers do not hold the call's number, so this only rules calls out. The stack decides. */
static enum futex_call futex_call_of(uint64_t operation)
{
    switch (operation & ~(uint64_t)(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME)) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
    case FUTEX_LOCK_PI:
        return FUTEX_WAITS;
    case FUTEX_WAKE:
    case FUTEX_UNLOCK_PI:
        return FUTEX_WAKES;
    default:
        return NO_FUTEX;
    }
}

static bool is_answered(const struct lock_reader *reader, int32_t pid)
{
    return TABLE_FIND(&reader->answered, struct table_word, &(uint64_t){ (uint32_t)pid });
}

/* A virtual machine parks its threads, the idle ones too, on mutexes of its own. Only those of a native
 * library are locks. */
static bool is_parking(const struct lock_reader *reader, const struct classified_stack *known, int32_t pid,
                       uint64_t time)
{
    return known->may_be_parking && jit_jvm(reader->trace->target, pid, time);
}

/* The stack of a call that parks or unparks does not reach the lock. It is taken to be the one that the
 * thread was last seen to sleep on, which over many polls shares the time out as they do. */
static bool find_runtime_use(struct lock_reader *reader, const struct sample *sample, uint32_t *index)
{
    uint32_t cause = thread_of(reader, sample->tid)->runtime_cause;
    if (cause < CAUSE_FIRST_USE)
        return false;
    struct lock_use polled = *use_at(reader, cause - CAUSE_FIRST_USE);
    *index = use_store_add(&reader->store, (struct record_stamp){ sample->time, sample->pid, sample->tid },
                           polled.key.word, polled.key.stack, true);
    struct lock_use *use = use_at(reader, *index);
    use->name = polled.name;
    use->kind = polled.kind;
    use->generation = polled.generation;
    return true;
}

/* Returns the use that a timer sample's time belongs to, if it may belong to one. */
static bool find_use(struct lock_reader *reader, const struct event *event, const struct sample *sample,
                     struct place_facts place, bool in_kernel, uint32_t *use, bool *parks)
{
    struct stacks *stacks = &reader->stacks;
    const struct isa *isa = stacks->isa;
    enum futex_call call = place.follows_system_call && place.role != FUNCTION_YIELD
                               ? futex_call_of(stacks_register(stacks, event, sample, isa->arguments[1]))
                               : NO_FUTEX;
    if (!call && (place.role == FUNCTION_OTHER || place.role == FUNCTION_LOCK))
        return false;
    uint32_t stack = stacks_of_sample(stacks, event, sample);
    const struct classified_stack *known = stacks_at(stacks, stack);
    if (!call && !known->role)
        return false;
    *parks = is_answered(reader, sample->pid) && is_parking(reader, known, sample->pid, sample->time);
    if (*parks)
        return find_runtime_use(reader, sample, use);
    bool has_word = call && known->role < FUNCTION_PARKING_LOCK &&
                    (in_kernel || isa->arguments[0] != isa->result_register);
    uint64_t word =
        has_word ? stacks_register(stacks, event, sample, isa->arguments[0]) & isa->data_address_mask : 0;
    uint64_t base = known->has_word ? stacks_register(stacks, event, sample, known->word.base) : 0;
    word = base ? base + (uint64_t)known->word.displacement : word;
    *use = add_use(reader, (struct record_stamp){ sample->time, sample->pid, sample->tid }, word, stack,
                   call ? call == FUTEX_WAITS : !known->releases);
    return true;
}

/* Counts a sample in the slow path of one of the kernel's own locks. Its code tells which lock that is. */
static bool see_kernel_lock(struct lock_reader *reader, const struct event *event,
                            const struct sample *sample, uint64_t time)
{
    const struct kernel_copy *copy = target_kernel_copy(reader->trace->target);
    struct kernel_chain chain = kernel_chain_of(sample);
    uint32_t frame = kernel_chain_find(copy, chain, LOCK_KERNEL_SLOW_PATHS);
    if (frame == chain.count || kernel_chain_find(copy, chain, KERNEL_WAITING_CALLS) < chain.count)
        return false;
    uint32_t stack = stacks_of_kernel(
        &reader->stacks, (struct kernel_chain){ chain.words + frame * sizeof(uint64_t), chain.count - frame },
        stacks_of_sample(&reader->stacks, event, sample), sample->time);
    uint32_t index = add_use(reader, (struct record_stamp){ sample->time, sample->pid, sample->tid }, 0,
                             stack, !stacks_at(&reader->stacks, stack)->releases);
    use_at(reader, index)->cpu_time += (int64_t)time;
    use_at(reader, index)->samples++;
    if (reader->query.is_judged(reader->query.context, sample->time))
        VEC_PUSH(&reader->result->samples, (struct lock_sample){ sample->time, sample->tid, index, true });
    if (reader->has_switches && kernel_chain_find(copy, chain, "?(__)schedule") < frame)
        sleeps_add(&reader->sleeps, sample->time, sample->tid, SAMPLE_IN_CALL, CAUSE_FIRST_USE + index);
    return true;
}

static void see_timer_sample(struct lock_reader *reader, const struct event *event,
                             const struct sample *sample)
{
    struct stacks *stacks = &reader->stacks;
    uint64_t time = MIN(event_sample_time(event, sample->period), UINT32_MAX);
    bool in_kernel = resolver_is_kernel(stacks->resolver, sample->ip);
    struct place_facts place =
        stacks_place(stacks, resolver_place(stacks->resolver, sample->pid,
                                            stacks_user_pc(stacks, event, sample), sample->time));
    bool returned = !in_kernel && place.follows_system_call;
    struct lock_thread *thread = thread_of(reader, sample->tid);
    thread->sampled += time;
    thread->returns += returned ? time : 0;
    if (in_kernel && see_kernel_lock(reader, event, sample, time))
        return;

    uint32_t index, cause = CAUSE_OTHER;
    bool parks = false;
    if (find_use(reader, event, sample, place, in_kernel, &index, &parks)) {
        struct lock_use *use = use_at(reader, index);
        use->cpu_time += (int64_t)time;
        use->samples += !parks;
        if (!in_kernel && reader->query.is_judged(reader->query.context, sample->time))
            VEC_PUSH(&reader->result->samples, (struct lock_sample){ sample->time, sample->tid, index, !parks,
                                                                     place.role == FUNCTION_RUNTIME });
        if (returned)
            TABLE_GET(&reader->returns, struct use_returns, &(uint64_t){ index })->time += time;
        /* Neither a call that wakes nor one that failed has slept. */
        bool may_sleep = use->key.waits &&
                         (in_kernel || !stacks_register(stacks, event, sample, stacks->isa->result_register));
        cause = !may_sleep                                            ? CAUSE_UNKNOWN
                : stacks_at(stacks, use->key.stack)->awaits_condition ? CAUSE_OTHER
                                                                      : CAUSE_FIRST_USE + index;
    }
    if (cause && !parks && place.follows_system_call && reader->has_switches)
        sleeps_add(&reader->sleeps, sample->time, sample->tid, in_kernel ? SAMPLE_IN_CALL : SAMPLE_RETURNED,
                   cause);
}

static void see_sample(struct lock_reader *reader, struct cursor body, struct extent extent)
{
    const struct recording *recording = reader->trace->recording;
    const struct event *event = recording_sample_event(recording, recording_sample_id(recording, body));
    struct sample sample;
    if (!event || !event_read_sample(event, body, &sample) || sample.tid <= 0)
        return;
    if (reader->has_polls)
        holders_see_sample(&reader->holders, &sample, extent);
    if (!passes(reader, (struct record_stamp){ sample.time, sample.pid, sample.tid, sample.cpu }))
        return;
    size_t known = reader->threads.count;
    thread_of(reader, sample.tid);
    if (reader->threads.count > known && reader->has_switches)
        sleeps_add(&reader->sleeps, sample.time, sample.tid, THREAD_RUNS, 0);
    if (reader->trace->sampler.cost_is_time && event_is_clock(event))
        see_timer_sample(reader, event, &sample);
}

static uint32_t add_polled_use(struct lock_reader *reader, const struct sleep_poll *poll)
{
    uint32_t stack = stacks_of_poll(&reader->stacks, poll);
    const struct classified_stack *known = stacks_at(&reader->stacks, stack);
    bool backs_off =
        known->role && stacks_place(&reader->stacks, known->stack.frames[0]).role == FUNCTION_YIELD;
    if (!(poll->flags & POLL_FUTEX) && !backs_off) {
        holders_see_poll(&reader->holders, poll, stack);
        return CAUSE_OTHER;
    }
    if (known->retried_call) {
        struct retried_call *call =
            TABLE_GET(&reader->retried_calls, struct retried_call, &known->retried_call);
        call->sleeps++;
        call->sleeps_like_mutex += !!(poll->flags & POLL_LIKE_MUTEX);
    }
    if (known->awaits_condition || (known->role ? known->role >= FUNCTION_PARKING_LOCK
                                                : !known->retried_call || !(poll->flags & POLL_LIKE_MUTEX)))
        return CAUSE_OTHER;
    return CAUSE_FIRST_USE + add_use(reader,
                                     (struct record_stamp){ poll->asleep_since, poll->pid, poll->tid },
                                     poll->word & reader->stacks.isa->data_address_mask, stack, true);
}

static void see_poll(struct lock_reader *reader, const struct sleep_poll *poll)
{
    struct lock_thread *thread = thread_of(reader, poll->tid);
    if (poll->flags & POLL_WOKEN && is_answered(reader, poll->pid)) {
        /* A runtime still knows why it slept, and its answer follows if that was a lock. */
        thread->runtime_cause = CAUSE_UNKNOWN;
        sleeps_add(&reader->sleeps, poll->asleep_since, poll->tid, SLEEP_POLLED, CAUSE_OTHER);
        return;
    }
    if (poll->flags & POLL_WOKEN) {
        sleeps_add(&reader->sleeps, poll->asleep_since, poll->tid, SLEEP_FOUND_WOKEN, 0);
        return;
    }
    if (!(poll->flags & POLL_REPEATED)) {
        thread->polled_sleep = poll->asleep_since;
        thread->runtime_cause = CAUSE_UNKNOWN;
        thread->polled_cause = add_polled_use(reader, poll);
        sleeps_add(&reader->sleeps, poll->asleep_since, poll->tid, SLEEP_POLLED, thread->polled_cause);
    }
    if (thread->polled_sleep != poll->asleep_since || thread->polled_cause < CAUSE_FIRST_USE)
        return;
    uint32_t index = thread->polled_cause - CAUSE_FIRST_USE;
    struct lock_use *use = use_at(reader, index);
    use->polled_sleeps += !(poll->flags & POLL_REPEATED);
    use->names_owner |= poll->owner != 0;
    struct lock_holding holding;
    if (holders_find(&reader->holders, &reader->stacks, poll,
                     memory_of(reader, use->pid, use->key.word, use->time), &holding)) {
        holding.use = index;
        use_store_add_holding(&reader->store, holding);
    }
}

static void see_answer(struct lock_reader *reader, const struct lock_answer *answer)
{
    bool is_waiter = answer->role == ANSWER_WAITS;
    struct record_stamp stamp = { use_store_clamp(&reader->store, answer->time), answer->pid,
                                  answer->tid ?: answer->pid, -1 };
    if (is_waiter && answer->flags & ANSWER_HAS_NO_THREAD && !passes(reader, stamp))
        return;
    uint32_t cause = answer_reader_see(&reader->answers, answer);
    if (!cause || answer->frames[0] & ANSWER_SCRIPT) /* an interpreter forgets a sleep's cause as it ends */
        return;
    thread_of(reader, answer->tid)->runtime_cause = cause;
    table_add_word(&reader->answered, (uint32_t)answer->pid);
}

static void see_scheduling(struct lock_reader *reader, struct record record)
{
    struct record_stamp stamp = { 0, -1, -1, -1 };
    if (record.type == PERF_RECORD_THROTTLE ||
        !recording_read_stamp(reader->trace->recording, &record, &stamp) || !stamp.time)
        return;
    if (record.type == PERF_RECORD_LOST)
        sleeps_add(&reader->sleeps, stamp.time, 0, RECORDS_LOST, 0);
    if (record.type == PERF_RECORD_LOST || stamp.tid <= 0)
        return;
    bool ends = record.type == PERF_RECORD_EXIT;
    enum sleep_event kind = ends || record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_LEAVES
                            : record.misc & PERF_RECORD_MISC_SWITCH_OUT               ? THREAD_SLEEPS
                                                                                      : THREAD_ARRIVES;
    if (reader->has_polls)
        holders_see_switch(&reader->holders, stamp, !ends && kind != THREAD_SLEEPS,
                           !ends && kind == THREAD_LEAVES);
    bool counts = passes(reader, (struct record_stamp){ use_store_clamp(&reader->store, stamp.time),
                                                        stamp.pid, stamp.tid, stamp.cpu });
    sleeps_add(&reader->sleeps, stamp.time, stamp.tid, counts ? kind : THREAD_LEAVES, (uint32_t)stamp.pid);
}

static void hear_chunk(void *context, struct extent extent, struct cursor chunk)
{
    struct lock_reader *reader = context;
    const uint8_t *start = chunk.at;
    struct sleep_poll poll;
    struct lock_answer answer;
    for (struct record record; record_next(&chunk, &record);) {
        if (record.type == PERF_RECORD_SAMPLE)
            see_sample(reader, record.body,
                       (struct extent){ extent.fd, (uint32_t)cursor_left(&record.body),
                                        extent.offset + (uint64_t)(record.body.at - start) });
        else if (record_shows_scheduling(record.type) && reader->has_switches)
            see_scheduling(reader, record);
        else if (sleep_poll_read(record, &poll))
            see_poll(reader, &poll);
        else if (lock_answer_read(record, &answer))
            see_answer(reader, &answer);
    }
}

/* Where the kernel is not sampled, its time is what the samples leave of a thread's CPU time. Each system
 * call gets a part of that, by how often the thread was seen to return from it. */
static void infer_kernel_time(struct lock_reader *reader)
{
    TABLE_EACH(struct use_returns, returns, &reader->returns) {
        struct lock_use *use = use_at(reader, (uint32_t)returns->key);
        const struct lock_thread *thread = thread_of(reader, use->key.tid);
        double unseen = (double)sleeps_running_time(&reader->sleeps, use->key.tid) - (double)thread->sampled;
        if (unseen <= 0 || !thread->returns)
            continue;
        use->inferred_cpu_time =
            (uint64_t)((double)returns->time * MIN(unseen / (double)thread->returns, MOST_KERNEL_PER_RETURN));
        use->cpu_time += (int64_t)use->inferred_cpu_time;
    }
}

static bool is_lock_call(const struct lock_reader *reader, const struct classified_stack *known)
{
    const struct retried_call *call =
        TABLE_FIND(&reader->retried_calls, struct retried_call, &known->retried_call);
    return known->role || (call && call->sleeps_like_mutex == call->sleeps);
}

/* The function that wakes a waiter is often reached by a jump, and so is not on the stack. The word shows it.
 */
static void choose_locks(struct lock_reader *reader)
{
    CLEANUP(table_free) struct table words = { 0 };
    for (int pass = 0; pass < 2; pass++) {
        TABLE_EACH(struct lock_use, use, &reader->result->uses) {
            const struct classified_stack *known = stacks_at(&reader->stacks, use->key.stack);
            struct memory_key word = memory_of(reader, use->pid, use->key.word, use->time);
            if (use->is_pause)
                continue;
            if (pass ? use->key.waits || !TABLE_FIND(&words, struct lock_word, &word)
                     : !use->kind && !is_lock_call(reader, known))
                continue;
            if (use->key.word)
                TABLE_GET(&words, struct lock_word, &word);
            use->parks = known->role >= FUNCTION_PARKING_LOCK;
            use->queues = known->role == FUNCTION_QUEUE;
            use->competes = use->key.waits && !known->awaits_condition;
            if (use->kind || !is_parking(reader, known, use->pid, use->time))
                use->stack =
                    stacks_from_atomic(&reader->stacks, answer_reader_improve(&reader->answers, use));
        }
    }
}

static void lock_reader_free(struct lock_reader *reader)
{
    resolver_free(reader->stacks.resolver);
    stacks_free(&reader->stacks);
    use_store_free(&reader->store);
    sleeps_free(&reader->sleeps);
    holders_free(&reader->holders);
    answer_reader_free(&reader->answers);
    table_free(&reader->answered);
    table_free(&reader->threads);
    table_free(&reader->returns);
    table_free(&reader->retried_calls);
}

struct listener lock_times_listen(struct lock_times *times, const struct trace *trace,
                                  struct lock_query query)
{
    const struct recording *recording = trace->recording;
    const struct isa *isa = isa_for(target_arch(trace->target));
    const uint64_t *counts = recording->record_counts;
    bool has_switches = counts[PERF_RECORD_SWITCH] || counts[PERF_RECORD_SWITCH_CPU_WIDE];
    bool has_polls = has_switches && recording->has_polls;
    if (!isa || query.times.last <= query.times.first || (!has_polls && !trace->sampler.cost_is_time))
        return (struct listener){ 0 };
    struct lock_reader *reader = xmalloc(sizeof *reader);
    *reader = (struct lock_reader){
        trace,
        query,
        times,
        { trace, isa, resolver_new(trace->target), &times->arena, query.callee },
        { times, query.times },
        .has_switches = has_switches,
        .has_polls = has_polls,
    };
    reader->answers =
        (struct answer_reader){ &reader->stacks, &reader->store, &reader->sleeps, &reader->holders };
    sleeps_begin(&reader->sleeps, times, &query);
    return (struct listener){ hear_chunk, reader };
}

void lock_times_finish(struct listener listener)
{
    AUTO_FREE struct lock_reader *reader = listener.context;
    if (!reader)
        return;
    sleeps_finish(&reader->sleeps);
    if (reader->trace->sampler.omits_kernel)
        infer_kernel_time(reader);
    choose_locks(reader);
    lock_reader_free(reader);
}

void lock_times_free(struct lock_times *times)
{
    table_free(&times->uses);
    VEC_FREE(&times->holdings);
    VEC_FREE(&times->samples);
    arena_free(&times->arena);
}
