#include "record/watch/crew.h"

#include <errno.h>
#include <unistd.h>

enum {
    THREADS_PER_CPU = 4,
    /* The kernel traps on each watched byte that it copies. Within the first distance of a thread's stack
     * pointer, its hits copy no stack; within the second the timer's samples may, so the burst is short. */
    STACK_REACH = 16 << 10,
    COPIED_REACH = 512,
    COPIED_BURST_NS = 1000000,
};

struct recruit {
    const struct active_thread *thread;
    uint64_t word; /* the first, at its own address */
};

void crew_init(struct crew *crew, const struct watch_setup *setup)
{
    size_t cpus = (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    *crew = (struct crew){ setup, .limit = MIN(THREADS_PER_CPU * cpus, MOST_CREW) };
}

static void release(struct watched_thread *thread)
{
    if (thread->taken.tid)
        watchpoints_close(&thread->points);
    thread->taken.tid = 0;
    thread->last_muster = 0;
}

void crew_dismiss(struct crew *crew)
{
    for (size_t i = 0; i < crew->limit; i++)
        release(&crew->slots[i]);
    crew->count = 0;
}

void crew_free(struct crew *crew)
{
    crew_dismiss(crew);
    for (size_t i = 0; i < crew->limit; i++) {
        thread_hits_free(&crew->slots[i].taken);
        text_free(&crew->slots[i].records);
    }
}

/* The sampled thread is certain of a place if it still runs, and comes first. */
static size_t find_recruits(const struct crew *crew, const struct active_threads *active,
                            struct processes *processes, const struct draw *draw, struct recruit *recruits)
{
    struct place place = processes_place(processes, draw->head.pid, draw->head.tid, draw->head.words[0]);
    size_t count = 0, running = 0;
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < active->list.count && count < crew->limit; i++) {
            const struct active_thread *thread = &active->list.items[i];
            bool runs = thread->state == ACTIVITY_RUNS;
            bool leads = runs && (int32_t)thread->key == draw->head.tid;
            if (leads != (round == 0) || (runs && running == draw->most_running))
                continue;
            uint64_t word = processes_translate(processes, place, thread->pid, (int32_t)thread->key);
            if (word)
                recruits[count++] = (struct recruit){ thread, word };
            running += word && runs;
        }
    }
    return count;
}

/* The thread's slot, or else the one that was used longest ago. NULL with errno set. */
static struct watched_thread *slot_for(struct crew *crew, const struct active_thread *active)
{
    struct watched_thread *oldest = crew->slots;
    for (struct watched_thread *slot = crew->slots; slot < crew->slots + crew->limit; slot++) {
        if (slot->taken.tid == (int32_t)active->key)
            return slot;
        oldest = slot->last_muster < oldest->last_muster ? slot : oldest;
    }
    release(oldest);
    if (!watchpoints_open(&oldest->points, crew->setup, (int32_t)active->key))
        return NULL;
    oldest->taken.pid = active->pid;
    oldest->taken.tid = (int32_t)active->key;
    return oldest;
}

/* False with errno set. */
static bool enlist(struct crew *crew, const struct recruit *recruit, struct draw *draw)
{
    struct watched_thread *thread = slot_for(crew, recruit->thread);
    if (!thread)
        return false;
    uint64_t words[BURST_WORDS];
    for (size_t i = 0; i < BURST_WORDS; i++)
        words[i] = recruit->word + (draw->head.words[i] - draw->head.words[0]);
    uint64_t top = recruit->thread->stack_pointer, distance = MAX(top, words[0]) - MIN(top, words[0]);
    if (distance < COPIED_REACH)
        draw->duration = MIN(draw->duration, COPIED_BURST_NS);
    if (!watchpoints_aim(&thread->points, crew->setup, words, draw->hits_per_word,
                         top && distance >= STACK_REACH)) {
        release(thread);
        return false;
    }
    thread->last_muster = crew->musters;
    crew->members[crew->count++] = thread;
    crew->running += recruit->thread->state == ACTIVITY_RUNS;
    return true;
}

bool crew_muster(struct crew *crew, const struct active_threads *active, struct processes *processes,
                 struct draw *draw)
{
    struct recruit recruits[MOST_CREW];
    size_t count = find_recruits(crew, active, processes, draw, recruits);
    crew->count = crew->running = 0;
    if (count < 2)
        return false;
    crew->musters++;
    draw->hits_per_word = MIN(draw->hits_per_word, crew->setup->hits_per_word);
    int refusal = 0;
    for (size_t i = 0; i < count; i++)
        if (!enlist(crew, &recruits[i], draw) && errno != ESRCH)
            refusal = errno;
    crew->is_whole = crew->running < MIN(crew->limit, draw->most_running);
    if (crew->count > 1)
        return true;
    crew_stop(crew);
    crew->refusals += refusal != 0;
    crew->refusal = refusal ?: crew->refusal;
    return false;
}

/* Those that do not run are started first, since they use up no hits, and the sampled thread last. */
bool crew_start(const struct crew *crew)
{
    bool started = true;
    for (size_t i = crew->count; i-- > 0;)
        started &= watchpoints_start(&crew->members[i]->points);
    return started;
}

void crew_stop(const struct crew *crew)
{
    for (size_t i = 0; i < crew->count; i++)
        watchpoints_stop(&crew->members[i]->points, &crew->members[i]->records);
}

bool crew_has(const struct crew *crew, int32_t tid)
{
    for (size_t i = 0; i < crew->count; i++)
        if (crew->members[i]->taken.tid == tid)
            return true;
    return false;
}
