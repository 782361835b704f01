#include "record/watch/aftermath.h"

enum {
    SHORTEST_BURST = 3, /* in hits: a shorter one shows nothing */
    JUST_ENDED_NS = 1000000,
};

/* A time in which hits held a thread up. */
struct hold {
    int32_t tid;
    uint64_t from, until;
};

void aftermath_free(struct aftermath *aftermath)
{
    VEC_FREE(&aftermath->holds);
}

/* A hit is stamped somewhere in its trap. */
static void add_holds(struct aftermath *aftermath, const struct thread_hits *thread)
{
    uint64_t cost = aftermath->head.hit_cost;
    VEC_EACH(hit, &thread->hits) {
        struct hold *last =
            hit > thread->hits.items ? &aftermath->holds.items[aftermath->holds.count - 1] : NULL;
        if (last && hit->time - cost <= last->until)
            last->until = hit->time + cost;
        else
            VEC_PUSH(&aftermath->holds, (struct hold){ thread->tid, hit->time - cost, hit->time + cost });
        aftermath->held_until = MAX(aftermath->held_until, hit->time + cost);
    }
}

static void add_outcome(const struct burst_head *head, const struct thread_hits *thread,
                        struct outcome *outcome)
{
    unsigned used = 0;
    VEC_EACH(hit, &thread->hits) {
        used |= 1U << word_position(hit->addr);
        outcome->is_written |= hit->op & MEMORY_WRITE;
    }
    outcome->hits += thread->hits.count;
    outcome->is_shared |= used && outcome->used;
    outcome->used |= used;
    outcome->used_by_others |= thread->tid != head->tid ? used : 0;
}

struct outcome aftermath_begin(struct aftermath *aftermath, const struct draw *draw, const struct crew *crew,
                               struct hit_taker *taker, struct nap nap)
{
    struct burst_head *head = &aftermath->head;
    *head = draw->head;
    head->begin = nap.from;
    head->end = nap.until;
    head->hit_cost = crew->setup->hit_cost;
    aftermath->crew = crew;
    aftermath->holds.count = 0;
    struct outcome outcome = { .running = crew->running };
    for (size_t i = 0; i < crew->count; i++) {
        struct watched_thread *thread = crew->members[i];
        uint64_t complete = hits_take(taker, &thread->records, draw->hits_per_word, &thread->taken);
        head->end = MIN(head->end, complete);
        add_holds(aftermath, &thread->taken);
        add_outcome(head, &thread->taken, &outcome);
    }
    outcome.ran_out = head->end < nap.until;
    outcome.duration = MAX(head->end, head->begin) - head->begin;
    aftermath_see_exit(aftermath, aftermath->last_exit);
    return outcome;
}

bool aftermath_holds(const struct aftermath *aftermath, int32_t tid, uint64_t time)
{
    if (time <= aftermath->held_until)
        VEC_EACH(hold, &aftermath->holds)
            if (hold->tid == tid && time >= hold->from && time <= hold->until)
                return true;
    return false;
}

/* The burst ends where a thread of its process ran unwatched, such as a new one: what that did to the line is
 * unknown. A burst that could not have all threads from the start is a sample of them anyway. */
void aftermath_see_thread(struct aftermath *aftermath, const struct activity *activity,
                          struct record_stamp stamp)
{
    struct burst_head *head = &aftermath->head;
    if (!aftermath->crew || !aftermath->crew->is_whole || stamp.pid != head->pid || stamp.time <= head->begin)
        return;
    uint64_t since = activity_running_since(activity, stamp.tid, stamp.time);
    if (since < head->end && !crew_has(aftermath->crew, stamp.tid))
        head->end = since;
}

/* A thread that lives hardly longer than arming takes has often ended by then, and left its partner alone. So
 * a burst counts only while no thread of its process has just ended. */
void aftermath_see_exit(struct aftermath *aftermath, struct record_stamp stamp)
{
    struct burst_head *head = &aftermath->head;
    if (aftermath->crew && stamp.pid == head->pid && stamp.time + JUST_ENDED_NS > head->begin)
        head->end = MIN(head->end, stamp.time);
    if (stamp.time >= aftermath->last_exit.time)
        aftermath->last_exit = stamp;
}

size_t aftermath_write(struct aftermath *aftermath, struct writer *writer)
{
    const struct burst_head *head = &aftermath->head;
    const struct crew *crew = aftermath->crew;
    aftermath->crew = NULL;
    if (!crew || head->end <= head->begin + SHORTEST_BURST * head->hit_cost)
        return 0;
    CLEANUP(text_free) struct text records = { 0 };
    burst_head_pack(&records, head);
    for (size_t i = 0; i < crew->count; i++) {
        struct thread_hits *thread = &crew->members[i]->taken;
        size_t kept = 0;
        VEC_EACH(hit, &thread->hits)
            if (hit->time >= head->begin && hit->time <= head->end)
                thread->hits.items[kept++] = *hit;
        thread->hits.count = kept;
        thread_hits_pack(&records, thread);
    }
    writer_kernel_records(writer, records.chars, records.length);
    return records.length;
}
