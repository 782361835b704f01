#include "contention/locks.h"

#include "contention/model.h"
#include "evidence/sites.h"
#include "symbols/ownership.h"

#include <math.h>

enum {
    WORD_BYTES = 4
};

struct charged_sample {
    struct {
        uint64_t time, tid;
    } key;
    uint64_t cost;
    bool is_claimed;
};

/* The uses of the words on one line; or those of the waiters that one piece of code puts in a queue. */
struct lock_line {
    struct memory_key key;
    VEC(const struct lock_use *) uses;
    uint64_t weight;
    size_t group; /* its index plus one */
    const struct line *line;
    bool is_queue;
};

/* The heaviest waiter that slept on a word of its own. */
struct queue_word {
    struct memory_key key;
    const struct lock_use *waiter;
};

struct code_key {
    struct place place, caller;
};

/* The group that has the locks which some code takes in some variable. */
struct lock_code {
    struct lock_code_key {
        struct code_key code;
        struct variable_key variable;
    } key;
    size_t group;
};

/* The charges of an atomic instruction: in all, and in the group that has the most. */
struct atomic_code {
    struct code_key key;
    double sightings, most_sightings;
    size_t group;
    struct charge typical;
};

struct lock_site {
    struct {
        const struct place *frames;
        int64_t pid;
    } key;
    const struct site *site;
};

struct joining {
    struct locks *locks;
    const struct evidence *evidence;
    struct judgement *judgement;
    struct resolver *resolver;
    struct table lines, codes, atomics, sites, roles, queues;
    int64_t debt; /* of uses whose samples were charged more than their time, since others were thinned out */
};

static struct charged_sample *charged_at(const struct table *charged, uint64_t time, int32_t tid)
{
    return TABLE_FIND(charged, struct charged_sample, ((uint64_t[]){ time, (uint32_t)tid }));
}

static void take_claimed(const struct table *charged, struct group *group)
{
    group->weight = (struct weight){ 0 };
    VEC_EACH(charge, &group->charges) {
        const struct charged_sample *sample = charged_at(charged, charge->time, charge->tid);
        if (sample && sample->is_claimed) {
            group->inferred_cost -= charge->flags & CHARGE_INFERRED ? charge->cost : 0;
            charge->cost = charge->samples = 0;
        }
        weight_add_charge(&group->weight, charge);
    }
}

/* A sample counts once: at the line where it stalled, unless that is a runtime's own. */
static void settle_samples(struct lock_times *times, struct judgement *judgement)
{
    CLEANUP(table_free) struct table charged = { 0 };
    for (size_t i = 0; times->samples.count && i < judgement->groups.count; i++)
        VEC_EACH(charge, &judgement->groups.items[i].charges)
            if (charge->cost)
                TABLE_GET(&charged, struct charged_sample,
                          ((uint64_t[]){ charge->time, (uint32_t)charge->tid }))
                    ->cost += charge->cost;
    bool has_claims = false;
    VEC_EACH(sample, &times->samples) {
        struct charged_sample *found = charged_at(&charged, sample->time, sample->tid);
        struct lock_use *use = TABLE_AT(&times->uses, struct lock_use, sample->use);
        if (found && sample->in_runtime) {
            found->is_claimed = has_claims = true;
        } else if (found) {
            use->cpu_time -= (int64_t)found->cost;
            use->samples -= sample->is_counted;
        }
    }
    for (size_t i = 0; has_claims && i < judgement->groups.count; i++)
        take_claimed(&charged, &judgement->groups.items[i]);
}

static const struct site *site_of(struct joining *joining, const struct lock_use *use)
{
    struct lock_site wanted = { { use->stack.frames, use->pid } };
    struct lock_site *entry = TABLE_GET(&joining->sites, struct lock_site, &wanted.key);
    struct site site = { use->stack.frames[0], use->pid, 0, use->stack.frames + 1, use->stack.count - 1 };
    if (entry->site)
        return entry->site;
    site.user = site_find_user(&site, joining->evidence->trace->symbols, &joining->roles);
    return entry->site = arena_copy(&joining->locks->times.arena, &site, sizeof site);
}

static struct code_key code_of(const struct site *site)
{
    return (struct code_key){ site->place, site->user };
}

static struct memory_key line_key(struct joining *joining, int32_t pid, uint64_t address, uint64_t time)
{
    struct memory_key key;
    resolver_memory(joining->resolver, pid, address, time, &key);
    key.offset -= key.offset % joining->evidence->line_size;
    return key;
}

static struct lock_code *code_entry(struct joining *joining, const struct site *site, struct unit_query query)
{
    struct memory_unit unit = units_locate(joining->evidence->units, &query);
    struct lock_code_key key = { .variable = units_variable(joining->evidence->units, &query, &unit) };
    if (!unit.subject)
        key.code = code_of(site);
    return TABLE_GET(&joining->codes, struct lock_code, &key);
}

static struct lock_code *code_of_use(struct joining *joining, const struct lock_use *use)
{
    return code_entry(joining, site_of(joining, use),
                      (struct unit_query){ .address = use->key.word, .time = use->time, .pid = use->pid });
}

/* Locks to which a runtime gives one name belong together, whichever code takes them and wherever they move.
 */
static struct lock_code *name_of_use(struct joining *joining, const struct lock_use *use)
{
    struct lock_code_key key = { { { NULL, hash_text(0, use->name) }, { NULL, (uint32_t)use->pid } } };
    return use->name ? TABLE_GET(&joining->codes, struct lock_code, &key) : code_of_use(joining, use);
}

static uint64_t weight_of(const struct lock_use *use)
{
    return use->asleep + (uint64_t)MAX(use->cpu_time, 0);
}

static int compare_uses(const void *left, const void *right)
{
    const struct lock_use *a = *(const struct lock_use *const *)left,
                          *b = *(const struct lock_use *const *)right;
    return COMPARE(weight_of(b), weight_of(a)) ?: COMPARE(a, b);
}

static int compare_lines(const void *left, const void *right)
{
    const struct lock_line *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: memory_key_compare(a->key, b->key);
}

static struct queue_word *queue_word_of(struct joining *joining, const struct lock_use *use)
{
    struct memory_key key = line_key(joining, use->pid, use->key.word, use->time);
    return TABLE_GET(&joining->queues, struct queue_word, &key);
}

/* Most copies of a stack end inside a deep library. */
static bool shows_caller(const struct lock_use *use)
{
    for (size_t i = 0; i < use->stack.count; i++)
        if (use->stack.frames[i].image && !ownership_is_system_image(use->stack.frames[i].image))
            return true;
    return false;
}

/* A word of a waiter's own says nothing of the lock, so such a waiter goes by its code, and so does one who
 * wakes it. NULL for a use whose word is the lock's. */
static const struct lock_use *waiter_in_queue(struct joining *joining, const struct lock_use *use)
{
    if (use->key.waits && !use->queues)
        return NULL;
    return use->key.waits && shows_caller(use) ? use : queue_word_of(joining, use)->waiter;
}

/* The group in which a use's atomic instruction was nearly always seen, or NULL. */
static const struct atomic_code *atomic_of(struct joining *joining, const struct lock_use *use)
{
    struct code_key key = code_of(site_of(joining, use));
    const struct atomic_code *atomic = TABLE_FIND(&joining->atomics, struct atomic_code, &key);
    return atomic && atomic->group && atomic->most_sightings >= NEARLY_ALL * atomic->sightings ? atomic
                                                                                               : NULL;
}

static struct lock_line *add_to_line(struct joining *joining, struct memory_key key,
                                     const struct lock_use *use)
{
    struct lock_line *line = TABLE_GET(&joining->lines, struct lock_line, &key);
    VEC_PUSH(&line->uses, use);
    line->weight += weight_of(use);
    return line;
}

static void find_lines(struct joining *joining)
{
    TABLE_EACH(const struct lock_use, use, &joining->locks->times.uses) {
        struct queue_word *word =
            use->queues && use->key.waits && use->key.word ? queue_word_of(joining, use) : NULL;
        if (word && (!word->waiter || (COMPARE(shows_caller(use), shows_caller(word->waiter))
                                           ?: COMPARE(weight_of(use), weight_of(word->waiter))) > 0))
            word->waiter = use;
    }
    TABLE_EACH(const struct lock_use, use, &joining->locks->times.uses)
        if (use->stack.frames && use->key.word && !waiter_in_queue(joining, use))
            add_to_line(joining, line_key(joining, use->pid, use->key.word, use->time), use);
}

static void find_queues(struct joining *joining)
{
    TABLE_EACH(const struct lock_use, use, &joining->locks->times.uses) {
        const struct lock_use *waiter =
            use->stack.frames && use->key.word ? waiter_in_queue(joining, use) : NULL;
        if (!waiter || atomic_of(joining, waiter))
            continue;
        struct code_key code = code_of(site_of(joining, waiter));
        add_to_line(joining,
                    (struct memory_key){ .offset = hash_mix(code.place.offset, code.caller.offset) | 1 }, use)
            ->is_queue = true;
    }
}

static void learn_codes(struct joining *joining, size_t index)
{
    CLEANUP(table_free) struct table counts = { 0 };
    VEC_EACH(charge, &joining->judgement->groups.items[index].charges) {
        struct code_key key = code_of(charge->site);
        if (!(charge->op & ACCESS_ATOMIC))
            continue;
        struct atomic_code *count = TABLE_GET(&counts, struct atomic_code, &key);
        count->sightings += charge->sightings;
        count->typical = count->typical.line ? count->typical : *charge;
    }
    TABLE_EACH(struct atomic_code, count, &counts) {
        struct lock_code *code = code_entry(joining, count->typical.site, charge_query(&count->typical));
        code->group = code->group ?: index + 1;
        struct atomic_code *atomic = TABLE_GET(&joining->atomics, struct atomic_code, &count->key);
        double sightings = atomic->sightings + count->sightings;
        if (count->sightings > atomic->most_sightings)
            *atomic = (struct atomic_code){ count->key, 0, count->sightings, index + 1, count->typical };
        atomic->sightings = sightings;
    }
}

/* A group that its samples could not prove gives way to the lock on its line. */
static void match_lines(struct joining *joining)
{
    struct judgement *judgement = joining->judgement;
    size_t kept = 0;
    VEC_EACH(group, &judgement->groups) {
        bool has_lock = false;
        VEC_EACH(line, &group->lines) {
            struct memory_key key = line_key(joining, (*line)->pid, (*line)->address, (*line)->time);
            struct lock_line *lock = TABLE_FIND(&joining->lines, struct lock_line, &key);
            has_lock |= lock != NULL;
            if (lock && group->proven) {
                lock->group = kept + 1;
                lock->line = *line;
            }
        }
        if (has_lock && !group->proven) {
            group_free(group);
            continue;
        }
        judgement->groups.items[kept] = *group;
        learn_codes(joining, kept++);
    }
    judgement->groups.count = kept;
}

static void choose_group(struct joining *joining, struct lock_line *line)
{
    VEC_SORT(&line->uses, compare_uses);
    for (size_t i = 0; !line->group && !line->is_queue && i < line->uses.count; i++)
        line->group = name_of_use(joining, line->uses.items[i])->group
                          ?: code_of_use(joining, line->uses.items[i])->group;
    if (!line->group) {
        VEC_PUSH(&joining->judgement->groups, (struct group){ 0 });
        line->group = joining->judgement->groups.count;
    }
    for (const struct lock_use **use = line->uses.items;
         !line->is_queue && use < line->uses.items + line->uses.count; use++) {
        struct lock_code *code = code_of_use(joining, *use);
        code->group = code->group ?: line->group;
        code = name_of_use(joining, *use);
        code->group = code->group ?: line->group;
    }
}

static void add_use(struct joining *joining, struct group *group, const struct line *line, unsigned offset,
                    const struct lock_use *use)
{
    struct arena *arena = &joining->locks->times.arena;
    int64_t time = use->cpu_time - joining->debt;
    joining->debt = MAX(-time, 0);
    struct charge charge = {
        line,
        site_of(joining, use),
        .time = use->time,
        .cost = (uint64_t)MAX(time, 0),
        .samples = use->samples,
        .sightings = 1,
        .tid = use->key.tid,
        .cpu = -1,
        .offset = (uint16_t)offset,
        .size = (uint8_t)MIN(WORD_BYTES, joining->evidence->line_size - offset),
        .op = ACCESS_READ | ACCESS_WRITE | ACCESS_ATOMIC,
        .flags = CHARGE_RIVALLED | CHARGE_WAITS,
    };
    struct unit_query query = charge_query(&charge);
    struct memory_unit unit = units_locate(joining->evidence->units, &query);
    charge.unit = unit.class || unit.subject ? arena_copy(arena, &unit, sizeof unit) : NULL;
    VEC_PUSH(&group->charges, charge);
    weight_add_charge(&group->weight, &charge);
    uint64_t inferred_cost = MIN(use->inferred_cpu_time, charge.cost);
    group->inferred_cost += inferred_cost;

    struct group_locks *locks = group->locks = group->locks ?: ARENA_NEW(arena, struct group_locks, 1);
    locks->cost += charge.cost;
    locks->inferred_cost += inferred_cost;
    locks->asleep += use->asleep;
    locks->inferred_asleep += use->inferred_asleep;
    locks->sightings += use->competes ? (uint64_t)use->samples + use->polled_sleeps : 0;
    locks->parks |= use->parks;
    /* Fewer may be a holder that was preempted once, or a wait for the start-up. */
    group->proven |= locks->sightings >= LEAST_COUNT ||
                     locks->asleep > locks_active_time(joining->locks) / SERIALISED_PART;
    joining->locks->owners[TABLE_INDEX(&joining->locks->times.uses, use)] = locks;
}

/* For a lock whose line the judge did not have. */
static const struct line *add_line(struct joining *joining, struct group *group, const struct lock_use *use)
{
    uint64_t address = use->key.word - use->key.word % joining->evidence->line_size;
    struct line line = { use->time, address,
                         resolver_mapping(joining->resolver, use->pid, address, use->time), use->pid };
    VEC_PUSH(&group->lines, arena_copy(&joining->locks->times.arena, &line, sizeof line));
    return group->lines.items[group->lines.count - 1];
}

static void charge_lines(struct joining *joining)
{
    size_t judged = joining->judgement->groups.count, line_size = joining->evidence->line_size;
    sort(joining->lines.entries, joining->lines.count, sizeof(struct lock_line), compare_lines);
    for (int is_new = 0; is_new < 2; is_new++)
        TABLE_EACH(struct lock_line, lock, &joining->lines)
            if ((lock->group == 0) == is_new)
                choose_group(joining, lock);
    TABLE_EACH(struct lock_line, lock, &joining->lines) {
        struct group *group = &joining->judgement->groups.items[lock->group - 1];
        const struct line *line = lock->line ?: add_line(joining, group, lock->uses.items[0]);
        VEC_EACH(use, &lock->uses)
            add_use(joining, group, line,
                    (unsigned)((lock->is_queue ? lock->uses.items : use)[0]->key.word % line_size), *use);
        group->line_count += lock->group > judged;
        group->locks->queues |= lock->is_queue;
    }
}

/* Neither spinning nor a queue shows the lock's address. */
static void charge_by_code(struct joining *joining)
{
    TABLE_EACH(const struct lock_use, use, &joining->locks->times.uses) {
        const struct lock_use *leader = !use->stack.frames ? NULL
                                        : use->key.word    ? waiter_in_queue(joining, use)
                                                           : use;
        const struct atomic_code *atomic = leader ? atomic_of(joining, leader) : NULL;
        if (atomic)
            add_use(joining, &joining->judgement->groups.items[atomic->group - 1], atomic->typical.line,
                    atomic->typical.offset, use);
    }
}

/* Waking alone is no contention: a condition variable leaves its mutex marked as if it had waiters. */
static void drop_unproven_locks(struct judgement *judgement)
{
    size_t kept = 0;
    VEC_EACH(group, &judgement->groups) {
        if (group->locks && !group->proven && !group->locks->asleep)
            group_free(group);
        else
            judgement->groups.items[kept++] = *group;
    }
    judgement->groups.count = kept;
}

static void joining_free(struct joining *joining)
{
    TABLE_EACH(struct lock_line, line, &joining->lines)
        VEC_FREE(&line->uses);
    struct table *tables[] = { &joining->lines, &joining->codes, &joining->atomics,
                               &joining->sites, &joining->roles, &joining->queues };
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        table_free(tables[i]);
    resolver_free(joining->resolver);
}

void locks_charge(struct locks *locks, const struct evidence *evidence, struct judgement *judgement)
{
    size_t count = 0;
    TABLE_EACH(struct lock_use, use, &locks->times.uses) {
        count += use->stack.frames != NULL;
        locks->asleep += use->stack.frames ? use->asleep : 0;
        locks->paused += use->is_pause ? use->asleep : 0;
    }
    if (!count)
        return;
    locks->owners = ARENA_NEW(&locks->times.arena, struct group_locks *, locks->times.uses.count);
    settle_samples(&locks->times, judgement);
    CLEANUP(joining_free)
    struct joining joining = { locks, evidence, judgement, resolver_new(evidence->trace->target) };
    find_lines(&joining);
    match_lines(&joining);
    find_queues(&joining);
    charge_lines(&joining);
    charge_by_code(&joining);
    drop_unproven_locks(judgement);
}

void locks_free(struct locks *locks)
{
    lock_times_free(&locks->times);
}

struct ranking {
    double cost, active_time;
};

static double rank_of(const struct group *group, const struct ranking *whole)
{
    return fmax((double)group->weight.cost / whole->cost,
                group->locks ? (double)group->locks->asleep / whole->active_time : 0);
}

static int compare_ranks(const void *left, const void *right, void *whole)
{
    const struct group *a = left, *b = right;
    return COMPARE(rank_of(b, whole), rank_of(a, whole)) ?: COMPARE(b->weight.sightings, a->weight.sightings)
        ?: COMPARE(a->lines.items[0]->address, b->lines.items[0]->address)
        ?: COMPARE(a->lines.items[0]->pid, b->lines.items[0]->pid);
}

/* The weight goes by cost, and sleep on a lock is true sharing too. */
static enum verdict verdict_of(const struct group *group, const struct ranking *whole)
{
    enum verdict verdict = weight_verdict(group->weight, (uint64_t)whole->cost);
    if (!group->locks || !group->locks->sightings)
        return verdict;
    bool sleeps =
        FAR * (double)group->locks->asleep / whole->active_time > (double)group->weight.cost / whole->cost;
    return verdict == VERDICT_UNKNOWN                   ? VERDICT_TRUE_SHARING
           : verdict == VERDICT_FALSE_SHARING && sleeps ? VERDICT_MIXED
                                                        : verdict;
}

void locks_conclude(const struct locks *locks, struct judgement *judgement, uint64_t run_cost)
{
    struct ranking whole = { (double)MAX(run_cost, 1), (double)MAX(locks_active_time(locks), 1) };
    VEC_EACH(group, &judgement->groups)
        group->verdict = verdict_of(group, &whole);
    if (judgement->groups.count)
        qsort_r(judgement->groups.items, judgement->groups.count, sizeof(struct group), compare_ranks,
                &whole);
}
