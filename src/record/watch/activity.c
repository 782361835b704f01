#include "record/watch/activity.h"

#include "decode/source.h"

enum {
    SWAP_NS = 10000,    /* from a thread's leaving to the next one's coming: a CPU that idled takes longer */
    KEPT_THREADS = 256, /* that are not active */
};

/* For how many ns after its last record a thread counts as active. */
static const uint64_t lately[] = {
    [ACTIVITY_RUNS] = 50000000,
    [ACTIVITY_WAITS] = 2000000000,
    [ACTIVITY_SLEEPS] = 5000000,
    [ACTIVITY_ENDED] = 0,
};

void activity_free(struct activity *activity)
{
    TABLE_EACH(struct active_cpu, cpu, &activity->cpus)
        free(cpu->samples);
    table_free(&activity->cpus);
    table_free(&activity->threads);
}

static struct active_cpu *cpu_of(struct activity *activity, int32_t cpu)
{
    return TABLE_GET(&activity->cpus, struct active_cpu, &(uint64_t){ (uint32_t)cpu });
}

/* The rings are emptied one by one, so a thread's records come in any order. */
static void see_state(struct activity *activity, struct record_stamp stamp, enum activity_state state)
{
    struct active_cpu *cpu = cpu_of(activity, stamp.cpu);
    activity->now = MAX(activity->now, stamp.time);
    if (stamp.time >= cpu->time) {
        activity->cpu_time += cpu->is_busy ? stamp.time - cpu->time : 0;
        activity->swaps += state == ACTIVITY_RUNS && stamp.tid > 0 && cpu->tid > 0 && stamp.tid != cpu->tid &&
                           stamp.time - cpu->time < SWAP_NS;
        cpu->time = stamp.time;
        cpu->is_busy = state == ACTIVITY_RUNS && stamp.tid > 0;
        cpu->pid = stamp.pid;
        cpu->tid = stamp.tid;
    }
    if (stamp.tid <= 0)
        return;
    uint64_t key = (uint32_t)stamp.tid;
    struct active_thread *thread = TABLE_GET(&activity->threads, struct active_thread, &key);
    if (stamp.time >= thread->time)
        *thread =
            (struct active_thread){ key, stamp.time, thread->stack_pointer, stamp.pid, stamp.cpu, state };
}

void activity_see_stack(struct activity *activity, int32_t tid, uint64_t stack_pointer)
{
    struct active_thread *thread =
        TABLE_FIND(&activity->threads, struct active_thread, &(uint64_t){ (uint32_t)tid });
    if (thread)
        thread->stack_pointer = stack_pointer;
}

void activity_see_switch(struct activity *activity, const struct record *record, struct record_stamp stamp)
{
    see_state(activity, stamp,
              record->type == PERF_RECORD_EXIT                     ? ACTIVITY_ENDED
              : !(record->misc & PERF_RECORD_MISC_SWITCH_OUT)      ? ACTIVITY_RUNS
              : record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? ACTIVITY_WAITS
                                                                   : ACTIVITY_SLEEPS);
}

void activity_see_sample(struct activity *activity, const struct sample *sample, bool in_user_code,
                         unsigned register_count)
{
    struct active_cpu *cpu = cpu_of(activity, sample->cpu);
    struct record_stamp stamp = { sample->time, sample->pid < 0 ? cpu->pid : sample->pid,
                                  sample->pid < 0 ? cpu->tid : sample->tid, sample->cpu };
    see_state(activity, stamp, ACTIVITY_RUNS);
    bool has_address = source_address_is_valid(sample->addr) && (int64_t)sample->addr > 0;
    if (!in_user_code || stamp.tid <= 0 || !(has_address || register_count))
        return;
    cpu->samples = cpu->samples ?: xcalloc(RECENT_SAMPLES, sizeof *cpu->samples);
    struct recent_sample *recent = &cpu->samples[cpu->sample_count++ % RECENT_SAMPLES];
    recent->time = sample->time;
    recent->ip = sample->ip;
    recent->addr = has_address ? sample->addr : 0;
    recent->weight = MAX(sample->weight, 1);
    recent->pid = stamp.pid;
    recent->tid = stamp.tid;
    recent->stack_size = has_address ? 0 : MIN(sample->user_stack_size, sizeof recent->stack);
    if (!has_address)
        memcpy(recent->registers, sample->user_regs, register_count * sizeof(uint64_t));
    if (recent->stack_size)
        memcpy(recent->stack, sample->user_stack, recent->stack_size);
}

uint64_t activity_running_since(const struct activity *activity, int32_t tid, uint64_t time)
{
    const struct active_thread *thread =
        TABLE_FIND(&activity->threads, struct active_thread, &(uint64_t){ (uint32_t)tid });
    return thread && thread->state == ACTIVITY_RUNS ? MIN(thread->time, time) : time;
}

/* The scheduler goes back to the thread that the recorder displaced, or on to one that has waited long. */
static unsigned rank_of(const struct active_thread *thread, const struct active_cpu *own)
{
    if (thread->state != ACTIVITY_WAITS)
        return thread->state == ACTIVITY_RUNS ? 0 : 4;
    return (int32_t)thread->key == own->tid ? 1 : (uint32_t)thread->cpu == own->key ? 2 : 3;
}

static int compare_threads(const void *left, const void *right)
{
    const struct active_thread *a = left, *b = right;
    return COMPARE(a->rank, b->rank)
               ?: a->state == ACTIVITY_WAITS ? COMPARE(a->time, b->time)
                                             : COMPARE(b->time, a->time);
}

void activity_threads(struct activity *activity, int32_t own_cpu, struct active_threads *out)
{
    const struct active_cpu *own = cpu_of(activity, own_cpu);
    out->list.count = 0;
    TABLE_EACH(struct active_thread, thread, &activity->threads) {
        thread->rank = rank_of(thread, own);
        if (thread->time + lately[thread->state] > activity->now)
            VEC_PUSH(&out->list, *thread);
    }
    VEC_SORT(&out->list, compare_threads);
    if (activity->threads.count <= 2 * out->list.count + KEPT_THREADS)
        return;
    table_free(&activity->threads);
    VEC_EACH(thread, &out->list)
        *TABLE_GET(&activity->threads, struct active_thread, &thread->key) = *thread;
}
