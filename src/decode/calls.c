#include "decode/calls.h"

enum {
    UNWOUND_SAMPLES = 1 << 16 /* which give any share within half a point */
};

void calls_begin(struct calls *calls, const struct trace *trace)
{
    calls->stacks = (struct stacks){ trace, isa_for(target_arch(trace->target)), resolver_new(trace->target),
                                     &calls->arena };
    calls->stride = trace->recording->record_counts[PERF_RECORD_SAMPLE] / UNWOUND_SAMPLES + 1;
}

void calls_end(struct calls *calls)
{
    resolver_free(calls->stacks.resolver);
    stacks_free(&calls->stacks);
}

void calls_free(struct calls *calls)
{
    table_free(&calls->times);
    arena_free(&calls->arena);
}

static struct call_time *time_of(struct calls *calls, uint32_t stack, enum call_kind kind)
{
    struct call_time *entry =
        TABLE_GET(&calls->times, struct call_time, &((struct call_time){ { stack, kind } }).key);
    const struct classified_stack *known = stacks_at(&calls->stacks, stack);
    entry->stack = known->stack;
    entry->for_lock |= kind != CALL_FAULT && known->role && !known->awaits_condition;
    return entry;
}

void calls_add_sample(struct calls *calls, const struct event *event, const struct sample *sample)
{
    struct stacks *stacks = &calls->stacks;
    if (!stacks->isa || hash_mix(1, sample->time) % calls->stride)
        return;
    struct place place =
        resolver_place(stacks->resolver, sample->pid, stacks_user_pc(stacks, event, sample), sample->time);
    bool called = stacks_place(stacks, place).follows_system_call;
    if (called || resolver_is_kernel(stacks->resolver, sample->ip))
        time_of(calls, stacks_of_sample(stacks, event, sample), called ? CALL_SYSTEM : CALL_FAULT)->time +=
            calls->stride * MIN(event_sample_time(event, sample->period), UINT32_MAX);
}

uint32_t calls_find_sleep(struct calls *calls, const struct sleep_poll *poll)
{
    const struct call_time *entry = time_of(calls, stacks_of_poll(&calls->stacks, poll), CALL_SLEEP);
    calls->last_sleep = (uint32_t)TABLE_INDEX(&calls->times, entry) + 1;
    calls->last_sleep_began = poll->asleep_since;
    return calls->last_sleep - 1;
}

void calls_see_answer(struct calls *calls, const struct lock_answer *answer)
{
    /* A virtual machine's stack is the same whatever its thread waits for, but an interpreter's has the line.
     */
    if (calls->last_sleep && answer->time == calls->last_sleep_began && answer->role != ANSWER_HOLDS &&
        answer->frame_count && answer->frames[0] & ANSWER_SCRIPT)
        calls_at(calls, calls->last_sleep - 1)->for_lock = true;
}
