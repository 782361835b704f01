#include "decode/spe/schedule.h"

struct thread_id {
    int32_t pid, tid;
};

static const struct thread_id nobody = { -1, -1 };

static struct thread_id read_thread(struct cursor body)
{
    struct thread_id thread;
    thread.pid = (int32_t)cursor_u32(&body);
    thread.tid = (int32_t)cursor_u32(&body);
    return body.overrun ? nobody : thread;
}

/* Who had the CPU before a record, and who after, as far as it tells. False for a record of another kind.
 * A task's own switch record does not name the other side, so the next thread is that of the next switch-in.
 */
static bool read_switch(const struct side_record *side, struct thread_id *before, struct thread_id *after)
{
    uint32_t type = side->record.type;
    if (type == PERF_RECORD_ITRACE_START) {
        *before = nobody;
        *after = read_thread(side->record.body);
        return true;
    }
    if (type != PERF_RECORD_SWITCH && type != PERF_RECORD_SWITCH_CPU_WIDE)
        return false;
    struct thread_id own = { side->stamp.pid, side->stamp.tid };
    struct thread_id other = type == PERF_RECORD_SWITCH ? nobody : read_thread(side->record.body);
    bool out = side->record.misc & PERF_RECORD_MISC_SWITCH_OUT;
    *before = out ? own : other;
    *after = out ? other : own;
    return true;
}

static int compare_turns(const void *left, const void *right)
{
    const struct spe_turn *a = left, *b = right;
    if (a->cpu != b->cpu)
        return COMPARE(a->cpu, b->cpu);
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->order, b->order);
}

/* A CPU's earliest switch, which tells who ran until then. */
struct first_switch {
    uint64_t key; /* the CPU */
    uint64_t time;
    struct thread_id before;
};

void spe_schedule_read(struct spe_schedule *schedule, const struct recording *recording)
{
    CLEANUP(table_free) struct table firsts = { 0 };
    VEC_EACH(side, &recording->side_records) {
        struct thread_id before, after;
        uint64_t time = side->stamp.time, cpu = side->stamp.cpu;
        if (side->stamp.cpu < 0 || !time || !read_switch(side, &before, &after))
            continue;
        struct first_switch *first = TABLE_GET(&firsts, struct first_switch, &cpu);
        if (!first->time || time < first->time)
            *first = (struct first_switch){ cpu, time, before };
        if (after.tid != -1)
            VEC_PUSH(&schedule->turns,
                     (struct spe_turn){ time, schedule->turns.count, (int32_t)cpu, after.pid, after.tid });
    }
    TABLE_EACH(struct first_switch, first, &firsts)
        if (first->before.tid != -1)
            VEC_PUSH(&schedule->turns,
                     (struct spe_turn){ 0, 0, (int32_t)first->key, first->before.pid, first->before.tid });
    VEC_SORT(&schedule->turns, compare_turns);
}

void spe_schedule_free(struct spe_schedule *schedule)
{
    VEC_FREE(&schedule->turns);
}

/* The first turn that is on a later CPU, or on this one and starts after `time`. */
static const struct spe_turn *first_after(const struct spe_turn *low, const struct spe_turn *high,
                                          int32_t cpu, uint64_t time)
{
    while (low < high) {
        const struct spe_turn *middle = low + (high - low) / 2;
        if (middle->cpu < cpu || (middle->cpu == cpu && middle->start <= time))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct spe_turns spe_schedule_cpu(const struct spe_schedule *schedule, int32_t cpu)
{
    if (!schedule->turns.count || cpu < 0)
        return (struct spe_turns){ 0 };
    const struct spe_turn *all = schedule->turns.items, *end = all + schedule->turns.count;
    const struct spe_turn *first = first_after(all, end, cpu - 1, UINT64_MAX);
    return (struct spe_turns){ first, first_after(first, end, cpu, UINT64_MAX), first };
}

const struct spe_turn *spe_turns_find(struct spe_turns *turns, uint64_t time)
{
    if (turns->first == turns->end || time < turns->first->start)
        return NULL;
    const struct spe_turn *turn = turns->latest;
    if (time < turn->start || (turn + 1 < turns->end && turn[1].start <= time))
        turns->latest = first_after(turns->first, turns->end, turn->cpu, time) - 1;
    return turns->latest;
}
