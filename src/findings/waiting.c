#include "findings/waiting.h"

#include "findings/frames.h"
#include "findings/library_calls.h"

#include <math.h>

enum {
    /* A lock that is taken too often costs about as much CPU time as sleep. One that is held long costs
     * little. */
    SLEEP_PER_COST = 4,
    LONG_HOLD_NS = 200000, /* many times what it takes to put a thread to sleep and wake it */
    LISTED_PARTIES = 16,
    FEW_SIGHTINGS = 8,
};

struct shown_stack {
    struct {
        const struct place *frames;
    } key;
    struct location *frames;
    size_t count;
    struct location shown;
    size_t caller;
    bool is_own; /* or a library's function that takes its own lock */
};

/* A lock_party in the making: those who are at one line of source. */
struct party_row {
    struct {
        uint64_t source, state;
    } key;
    struct lock_party party;
    double weight, inferred_weight, stack_weight;
    uint64_t sightings;
    VEC(struct finding_thread) threads;
};

struct party_thread {
    struct {
        uint32_t row;
        int32_t tid;
    } key;
};

struct party_list {
    const struct trace *trace;
    struct arena *arena;
    const char *waiter;
    struct table stacks, rows, threads;
    double weight;
};

/* One sight of a thread. */
struct party_sight {
    int32_t pid, tid;
    uint64_t time;
    struct call_stack stack;
    double weight;
    bool asleep, inferred, preempted;
    uint32_t sightings;
};

void waiting_outline(const struct group *group, const struct explanation *explanation,
                     struct finding *finding)
{
    const struct group_locks *locks = group->locks;
    if (!locks || !locks->sightings)
        return;
    double percent_per_ns = explanation->active_time ? 100 / (double)explanation->active_time : 0;
    finding->wait_percent = (double)locks->asleep * percent_per_ns;
    /* Where the cost is in cycles of latency, as many ns are more than it took. A long queue says nothing
     * about the lock, so no more sleep counts than the CPUs could have used. */
    bool held_long =
        MIN(locks->asleep, explanation->duration * MAX(explanation->cpu_count, 2U)) / SLEEP_PER_COST >
        finding->cost;
    finding->lock = (struct finding_lock){
        .cause = held_long ? LOCK_HELD_LONG : LOCK_TAKEN_OFTEN,
        .wait = locks->asleep,
        .inferred_wait_percent = (double)locks->inferred_asleep * percent_per_ns,
        .slow_path_percent = explanation_percent(explanation, locks->cost),
        .inferred_slow_path_percent = explanation_percent(explanation, locks->inferred_cost),
        .queues = locks->queues,
        .parks = locks->parks,
    };
}

static const struct shown_stack *show_stack(struct party_list *list, struct call_stack stack)
{
    struct shown_stack *entry = TABLE_GET(&list->stacks, struct shown_stack, &stack.frames);
    if (entry->frames || !stack.count)
        return entry;
    struct symbols *symbols = list->trace->symbols;
    entry->count =
        frames_unfold(symbols, stack.frames, stack.frames + 1, stack.count - 1, list->arena, &entry->frames);
    size_t own = frames_first_own(entry->frames, entry->count);
    struct library_call call = library_call_of(entry->frames, entry->count);
    size_t caller = frames_caller_of_kernel(entry->frames, entry->count);
    if (caller && own < caller) {
        *entry =
            (struct shown_stack){ entry->key, entry->frames, entry->count, entry->frames[own], caller, true };
        return entry;
    }
    if (call.taker) {
        *entry = (struct shown_stack){
            entry->key, entry->frames, entry->count, *call.taker, own < entry->count ? own : 0, true
        };
        return entry;
    }
    entry->is_own = own < entry->count;
    entry->shown = entry->is_own ? entry->frames[own]
                                 : frames_library_entry(symbols, stack.frames[0], entry->frames, list->arena);
    return entry;
}

static void add_sight(struct party_list *list, struct party_sight sight)
{
    const struct shown_stack *stack =
        show_stack(list, sight.preempted ? (struct call_stack){ 0 } : sight.stack);
    struct party_row wanted = { { frames_hash_source(0, &stack->shown),
                                  sight.asleep + 2U * sight.preempted } };
    struct party_row *row = TABLE_GET(&list->rows, struct party_row, &wanted.key);
    if (!stack->caller == !row->party.caller ? sight.weight > row->stack_weight : stack->caller) {
        row->party =
            (struct lock_party){ stack->shown,  stack->frames,          stack->count,
                                 stack->caller, .asleep = sight.asleep, .preempted = sight.preempted };
        row->stack_weight = sight.weight;
    }
    list->weight += sight.weight;
    row->weight += sight.weight;
    row->sightings += sight.sightings;
    row->inferred_weight += sight.inferred ? sight.weight : 0;
    struct party_thread thread = { { (uint32_t)TABLE_INDEX(&list->rows, row), sight.tid } };
    if (TABLE_FIND(&list->threads, struct party_thread, &thread.key))
        return;
    TABLE_GET(&list->threads, struct party_thread, &thread.key);
    const char *name =
        !sight.tid ? list->waiter : target_thread_label(list->trace->target, sight.tid, sight.time);
    VEC_PUSH(&row->threads, (struct finding_thread){ sight.pid, sight.tid, arena_strdup(list->arena, name) });
}

/* A name stands for a thread where the finding's accesses let it. */
static void take_distinct_names(const struct finding *finding, struct lock_party *party)
{
    for (struct finding_thread *thread = party->threads; thread < party->threads + party->thread_count;
         thread++) {
        for (size_t i = 0; i < finding->access_count; i++) {
            const struct finding_access *access = &finding->accesses[i];
            const struct finding_thread *same = access->thread_count
                                                    ? bsearch(thread, access->threads, access->thread_count,
                                                              sizeof *thread, finding_thread_compare)
                                                    : NULL;
            thread->distinct_name |= same && same->distinct_name && thread->name;
        }
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct party_row *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: memcmp(&a->key, &b->key, sizeof a->key);
}

/* Frees the list. */
static struct lock_parties finish_list(struct party_list *list, const struct finding *finding)
{
    struct lock_parties parties = { ARENA_NEW(list->arena, struct lock_party,
                                              MIN(list->rows.count, LISTED_PARTIES)) };
    sort(list->rows.entries, list->rows.count, sizeof(struct party_row), compare_rows);
    TABLE_EACH(struct party_row, row, &list->rows) {
        if (parties.count < LISTED_PARTIES) {
            struct lock_party *party = &parties.items[parties.count++];
            VEC_SORT(&row->threads, finding_thread_compare);
            *party = row->party;
            party->percent = 100 * row->weight / list->weight;
            party->sightings = row->sightings;
            party->inferred = 2 * row->inferred_weight > row->weight;
            party->threads =
                arena_copy(list->arena, row->threads.items, row->threads.count * sizeof *party->threads);
            party->thread_count = row->threads.count;
            take_distinct_names(finding, party);
            party->thread_summary =
                !party->threads->tid && list->waiter
                    ? arena_printf(list->arena, "%ss", list->waiter)
                    : finding_threads_summary(party->threads, party->thread_count, list->arena);
        }
        VEC_FREE(&row->threads);
    }
    table_free(&list->stacks);
    table_free(&list->rows);
    table_free(&list->threads);
    return parties;
}

static bool is_groups(const struct locks *locks, const struct lock_use *use, const struct group *group)
{
    return locks->owners[TABLE_INDEX(&locks->times.uses, use)] == group->locks;
}

/* A sample's copy of the stack is shorter than a poll's. Stacks that end within a library say nothing where
 * others lead out of it, so they are left out then. */
static void add_uses(struct party_list *list, const struct locks *locks, const struct group *group,
                     bool waits)
{
    for (int needs_own = 1; needs_own >= 0 && !list->rows.count; needs_own--) {
        TABLE_EACH(const struct lock_use, use, &locks->times.uses) {
            double weight = (double)use->asleep + (double)MAX(use->cpu_time, 0);
            if (is_groups(locks, use, group) && use->key.waits == waits && weight > 0 &&
                (!needs_own || show_stack(list, use->stack)->is_own))
                add_sight(list,
                          (struct party_sight){ use->pid, use->key.tid, use->time, use->stack, weight });
        }
    }
}

struct lock_generation {
    uint64_t key;
    uint64_t locks;
};

/* A collector moves locks, so only those that turn up in one generation are known to be different ones. */
static void count_moving_locks(const struct locks *locks, const struct group *group, struct finding *finding)
{
    CLEANUP(table_free) struct table generations = { 0 };
    CLEANUP(table_free) struct table placed = { 0 };
    uint64_t most = 0;
    TABLE_EACH(const struct lock_use, use, &locks->times.uses) {
        size_t known = placed.count;
        if (!use->generation || !use->polled_sleeps || !is_groups(locks, use, group))
            continue;
        table_add_word(&placed, use->key.word);
        struct lock_generation *generation =
            TABLE_GET(&generations, struct lock_generation, &(uint64_t){ use->generation });
        generation->locks += placed.count - known;
        most = MAX(most, generation->locks);
    }
    if (most && generations.count > 1 && finding->verdict != VERDICT_FALSE_SHARING) {
        finding->line_count = most;
        finding->lines_estimated = false;
    }
}

/* A wait that is seen at a random moment is on average half over. */
static void sum_uses(const struct locks *locks, const struct group *group, struct arena *arena,
                     struct finding_lock *lock)
{
    const struct lock_use *named = NULL;
    double sleeps = 0, surveyed = 0, aged = 0, ages = 0;
    TABLE_EACH(const struct lock_use, use, &locks->times.uses) {
        if (!is_groups(locks, use, group))
            continue;
        sleeps += use->sleeps;
        surveyed += (double)use->surveyed;
        aged += use->aged;
        ages += use->ages;
        if (use->kind &&
            (!named || (!use->name == !named->name ? use->asleep > named->asleep : !named->name)))
            named = use;
        lock->waiter = lock->waiter ?: arena_strdup(arena, use->waiter);
    }
    double waits = sleeps + (ages > 0 ? surveyed * aged / (2 * ages) : 0);
    lock->waits = surveyed > 0 && ages <= 0 ? 0 : (uint64_t)ceil(MIN(waits, 0x1p60));
    lock->name = named ? arena_strdup(arena, named->name) : NULL;
    lock->kind = named ? arena_strdup(arena, named->kind) : NULL;
}

/* Where most sightings agree, they tell the cause better than the times do. */
static void judge_by_holders(const struct locks *locks, const struct group *group, bool has_long_waits,
                             struct finding_lock *lock)
{
    uint64_t all = 0, asleep = 0, preempted = 0;
    VEC_EACH(holding, &locks->times.holdings) {
        if (locks->owners[holding->use] != group->locks)
            continue;
        all += holding->sightings;
        asleep += holding->asleep ? holding->sightings : 0;
        preempted += holding->preempted ? holding->sightings : 0;
    }
    /* A holder that was just handed the lock is not on a CPU yet either, but that is soon over. */
    if (lock->cause == LOCK_HELD_LONG && has_long_waits && 2 * preempted > MAX(all, (uint64_t)FEW_SIGHTINGS))
        lock->cause = LOCK_HOLDER_PREEMPTED;
    else if (2 * asleep > MAX(all, (uint64_t)FEW_SIGHTINGS))
        lock->cause = LOCK_HELD_LONG;
}

/* Each release wakes a waiter, so a sleep lasts for at most as many holds as there are waiters. */
static bool waits_are_long(const struct finding_lock *lock, size_t waiters)
{
    return !lock->waiter && lock->waits >= FEW_SIGHTINGS &&
           lock->wait / lock->waits / MAX(waiters, 1U) > LONG_HOLD_NS;
}

void waiting_describe(const struct evidence *evidence, const struct locks *locks, const struct group *group,
                      struct explanation *explanation, struct finding *finding)
{
    struct finding_lock *lock = &finding->lock;
    if (!lock->cause)
        return;
    sum_uses(locks, group, &explanation->arena, lock);
    count_moving_locks(locks, group, finding);
    struct party_list waiters = { evidence->trace, &explanation->arena, lock->waiter }, holders = waiters;
    add_uses(&waiters, locks, group, true);
    if (lock->cause == LOCK_TAKEN_OFTEN && waits_are_long(lock, waiters.threads.count))
        lock->cause = LOCK_HELD_LONG;
    judge_by_holders(locks, group, !lock->waits || lock->wait / lock->waits > LONG_HOLD_NS, lock);
    /* A short hold is over before the holder is sampled. There the code that releases the lock stands for it.
     */
    if (lock->cause == LOCK_TAKEN_OFTEN)
        add_uses(&holders, locks, group, false);
    bool has_releasers = holders.rows.count;
    VEC_EACH(holding, &locks->times.holdings)
        if (!has_releasers && locks->owners[holding->use] == group->locks)
            add_sight(&holders,
                      (struct party_sight){ holding->pid, holding->tid, holding->time, holding->stack,
                                            holding->sightings, holding->asleep, holding->inferred,
                                            holding->preempted, holding->sightings });
    add_uses(&holders, locks, group, false);
    lock->waiters = finish_list(&waiters, finding);
    lock->holders = finish_list(&holders, finding);
    finding->adjacent = false;
}
