#include "contention/locks.h"

#include "contention/groups.h"
#include "contention/sites.h"

#include <math.h>

enum {
    LEAST_SIGHTINGS = 3, /* fewer may be a holder that was preempted once, or a wait for the start-up */
    WORD_BYTES = 4,
};

/* Of the samples of some code, a group must have this part to be given those without an address. */
#define CLEAR_MAJORITY 0.8

struct charged_sample {
    struct {
        uint64_t time, tid;
    } key;
    uint64_t cost;
    bool is_claimed;
};

/* The uses of the words on one line. */
struct lock_line {
    struct memory_key key;
    VEC(const struct lock_use *) uses;
    uint64_t weight;
    size_t group; /* its index plus one */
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

/* The contended touches of an atomic instruction. */
struct atomic_code {
    struct code_key key;
    uint32_t number; /* as in struct site */
    double touches, most_touches;
    size_t group; /* that has the most */
    const struct touch *typical;
};

struct lock_site {
    struct {
        const struct place *frames;
        int64_t pid;
    } key;
    uint32_t site;
};

struct charging {
    struct locks *locks;
    struct evidence *evidence;
    struct groups *groups;
    struct resolver *resolver;
    struct table charged, lines, codes, atomics, sites;
    bool has_charged, has_claims;
    int64_t debt; /* of uses whose samples were charged more than their time, since others were thinned out */
};

static uint64_t charged(void *context, int32_t tid, uint64_t time, bool claim)
{
    struct charging *charging = context;
    struct charged_sample wanted;
    for (size_t i = 0; !charging->has_charged && i < charging->evidence->touch_count; i++) {
        const struct touch *touch = &charging->evidence->touches[i];
        wanted = (struct charged_sample){ { touch->time, (uint32_t)touch->tid } };
        if (touch->share > 0 && touch->cost)
            TABLE_GET(&charging->charged, struct charged_sample, &wanted.key)->cost += touch->cost;
    }
    charging->has_charged = true;
    wanted = (struct charged_sample){ { time, (uint32_t)tid } };
    struct charged_sample *found = TABLE_FIND(&charging->charged, struct charged_sample, &wanted.key);
    if (found && claim)
        found->is_claimed = charging->has_claims = true;
    return found && !claim ? found->cost : 0;
}

static void take_claimed(const struct charging *charging, struct group *group)
{
    group->weight = (struct weight){ 0 };
    VEC_EACH(line, &group->lines) {
        EACH_TOUCH(touch, *line) {
            if (touch->share <= 0)
                continue;
            const struct charged_sample *sample =
                TABLE_FIND(&charging->charged, struct charged_sample,
                           ((uint64_t[]){ touch->time, (uint32_t)touch->tid }));
            if (sample && sample->is_claimed) {
                group->inferred_cost -= touch->flags & TOUCH_INFERRED ? touch->cost : 0;
                touch->cost = touch->samples = 0;
            }
            weight_add_touch(&group->weight, touch);
        }
    }
}

static struct site site_of(const struct lock_use *use)
{
    return (struct site){ use->stack.frames[0], use->pid, 0, use->stack.frames + 1, use->stack.count - 1 };
}

static struct code_key code_of(struct site site)
{
    return (struct code_key){ site.place, site_outside_caller(&site) };
}

static struct memory_key line_key(struct charging *charging, int32_t pid, uint64_t address, uint64_t time)
{
    struct memory_key key;
    resolver_memory(charging->resolver, pid, address, time, &key);
    key.offset -= key.offset % charging->evidence->line_size;
    return key;
}

static struct lock_code *code_entry(struct charging *charging, const struct lock_use *use)
{
    struct lock_code_key key = { code_of(site_of(use)),
                                 variable_key_at(charging->evidence, charging->resolver, use->pid,
                                                 use->key.word, use->time) };
    return TABLE_GET(&charging->codes, struct lock_code, &key);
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

static void find_lines(struct charging *charging)
{
    TABLE_EACH(const struct lock_use, use, &charging->locks->times.uses) {
        if (!use->stack.frames || !use->key.word)
            continue;
        struct memory_key key = line_key(charging, use->pid, use->key.word, use->time);
        struct lock_line *line = TABLE_GET(&charging->lines, struct lock_line, &key);
        VEC_PUSH(&line->uses, use);
        line->weight += weight_of(use);
    }
}

struct code_count {
    struct code_key key;
    double touches;
    const struct touch *typical;
};

static void learn_codes(struct charging *charging, size_t index)
{
    const struct evidence *evidence = charging->evidence;
    CLEANUP(table_free) struct table counts = { 0 };
    VEC_EACH(line, &charging->groups->list.items[index].lines) {
        EACH_TOUCH(touch, *line) {
            if (touch->share <= 0 || !(touch->op & ACCESS_ATOMIC))
                continue;
            struct code_key key = code_of(evidence->sites.items[touch->site]);
            struct code_count *count = TABLE_GET(&counts, struct code_count, &key);
            count->touches += touch->share;
            count->typical = count->typical ?: touch;
        }
    }
    TABLE_EACH(struct code_count, count, &counts) {
        const struct touch *touch = count->typical;
        const struct line *line = &evidence->lines.items[touch->line];
        struct lock_code_key key = { count->key, variable_key_at(evidence, charging->resolver, line->pid,
                                                                 line->address + touch->offset, line->time) };
        struct lock_code *code = TABLE_GET(&charging->codes, struct lock_code, &key);
        code->group = code->group ?: index + 1;
        struct atomic_code *atomic = TABLE_GET(&charging->atomics, struct atomic_code, &count->key);
        double touches = atomic->touches + count->touches;
        if (count->touches > atomic->most_touches)
            *atomic =
                (struct atomic_code){ count->key, touch_code(evidence, touch), 0, count->touches, index + 1,
                                      touch };
        atomic->touches = touches;
    }
}

/* A group that its samples could not prove gives way to the lock on its line. */
static void match_lines(struct charging *charging)
{
    struct groups *groups = charging->groups;
    size_t kept = 0;
    VEC_EACH(group, &groups->list) {
        bool has_lock = false;
        VEC_EACH(line, &group->lines) {
            struct memory_key key = line_key(charging, (*line)->pid, (*line)->address, (*line)->time);
            struct lock_line *lock = TABLE_FIND(&charging->lines, struct lock_line, &key);
            has_lock |= lock != NULL;
            if (lock && group->proven)
                lock->group = kept + 1;
        }
        if (has_lock && !group->proven) {
            VEC_FREE(&group->lines);
            continue;
        }
        groups->list.items[kept] = *group;
        learn_codes(charging, kept++);
    }
    groups->list.count = kept;
}

static void choose_group(struct charging *charging, struct lock_line *line)
{
    VEC_SORT(&line->uses, compare_uses);
    for (size_t i = 0; !line->group && i < line->uses.count; i++)
        line->group = code_entry(charging, line->uses.items[i])->group;
    if (!line->group) {
        VEC_PUSH(&charging->groups->list, (struct group){ 0 });
        line->group = charging->groups->list.count;
    }
    VEC_EACH(use, &line->uses) {
        struct lock_code *code = code_entry(charging, *use);
        code->group = code->group ?: line->group;
    }
}

static uint32_t add_site(struct charging *charging, const struct lock_use *use)
{
    struct lock_site wanted = { { use->stack.frames, use->pid } };
    const struct lock_site *known = TABLE_FIND(&charging->sites, struct lock_site, &wanted.key);
    if (known)
        return known->site;
    struct site site = site_of(use);
    struct code_key key = code_of(site);
    uint32_t index = (uint32_t)charging->evidence->sites.count;
    struct atomic_code *atomic = TABLE_GET(&charging->atomics, struct atomic_code, &key);
    site.code = atomic->number = atomic->typical || atomic->number ? atomic->number : index;
    VEC_PUSH(&charging->evidence->sites, site);
    return TABLE_GET(&charging->sites, struct lock_site, &wanted.key)->site = index;
}

static void add_use(struct charging *charging, struct group *group, struct line *line, unsigned offset,
                    const struct lock_use *use)
{
    struct evidence *evidence = charging->evidence;
    int64_t time = use->cpu_time - charging->debt;
    charging->debt = MAX(-time, 0);
    struct touch *touch = &line->touches[line->touch_count++];
    *touch = (struct touch){
        .time = use->time,
        .cost = (uint64_t)MAX(time, 0),
        .weight = 1,
        .share = 1,
        .site = add_site(charging, use),
        .line = (uint32_t)(line - evidence->lines.items),
        .samples = use->samples,
        .tid = use->key.tid,
        .cpu = -1,
        .offset = (uint16_t)offset,
        .flags = TOUCH_FIRST | TOUCH_MAY_STALL | TOUCH_RIVALLED | TOUCH_LOCK,
        .size = (uint8_t)MIN(WORD_BYTES, evidence->line_size - offset),
        .op = ACCESS_READ | ACCESS_WRITE | ACCESS_ATOMIC,
    };
    weight_add_touch(&group->weight, touch);
    uint64_t inferred_cost = MIN(use->inferred_cpu_time, touch->cost);
    group->inferred_cost += inferred_cost;

    struct group_locks *locks = group->locks =
        group->locks ?: ARENA_NEW(&evidence->arena, struct group_locks, 1);
    locks->cost += touch->cost;
    locks->inferred_cost += inferred_cost;
    locks->asleep += use->asleep;
    locks->inferred_asleep += use->inferred_asleep;
    locks->sightings += use->competes ? (uint64_t)use->samples + use->polled_sleeps : 0;
    locks->parks |= use->parks;
    group->proven |= locks->sightings >= LEAST_SIGHTINGS ||
                     locks->asleep > locks_active_time(charging->locks) / SERIALISED_PART;
    charging->locks->owners[TABLE_INDEX(&charging->locks->times.uses, use)] = locks;
}

/* A line of its own, without visits, so that the lines that the model has judged stay as they are. */
static struct line *add_line(struct charging *charging, struct group *group, struct line like, size_t touches)
{
    struct evidence *evidence = charging->evidence;
    struct line *line = &evidence->lines.items[evidence->lines.count++];
    *line = (struct line){ like.time,
                           like.address,
                           like.mapping,
                           like.pid,
                           UINT32_MAX,
                           ARENA_NEW(&evidence->arena, struct touch, touches),
                           .thin = group->lines.count && group->lines.items[group->lines.count - 1]->thin };
    VEC_PUSH(&group->lines, line);
    return line;
}

/* The groups point into the lines, so those may move only here. */
static void reserve_lines(struct charging *charging, size_t more)
{
    struct evidence *evidence = charging->evidence;
    struct line *lines = xreallocarray(NULL, evidence->lines.count + more, sizeof *lines);
    for (size_t i = 0; i < evidence->lines.count; i++)
        lines[i] = evidence->lines.items[i];
    VEC_EACH(group, &charging->groups->list)
        VEC_EACH(line, &group->lines)
            *line = lines + (*line - evidence->lines.items);
    free(evidence->lines.items);
    evidence->lines.items = lines;
    evidence->lines.capacity = evidence->lines.count + more;
}

static void charge_lines(struct charging *charging)
{
    size_t judged = charging->groups->list.count, line_size = charging->evidence->line_size;
    sort(charging->lines.entries, charging->lines.count, sizeof(struct lock_line), compare_lines);
    for (int is_new = 0; is_new < 2; is_new++)
        TABLE_EACH(struct lock_line, lock, &charging->lines)
            if ((lock->group == 0) == is_new)
                choose_group(charging, lock);
    TABLE_EACH(struct lock_line, lock, &charging->lines) {
        struct group *group = &charging->groups->list.items[lock->group - 1];
        const struct lock_use *first = lock->uses.items[0];
        uint64_t address = first->key.word - first->key.word % line_size;
        struct line like = { first->time, address,
                             resolver_mapping(charging->resolver, first->pid, address, first->time),
                             first->pid };
        struct line *line = add_line(charging, group, like, lock->uses.count);
        VEC_EACH(use, &lock->uses)
            add_use(charging, group, line, (unsigned)((*use)->key.word % line_size), *use);
        group->line_count += lock->group > judged;
    }
}

/* Spinning shows no address. It is the lock's whose line the same code was seen to use. */
static void charge_by_code(struct charging *charging)
{
    TABLE_EACH(const struct lock_use, use, &charging->locks->times.uses) {
        if (!use->stack.frames || use->key.word)
            continue;
        struct code_key key = code_of(site_of(use));
        const struct atomic_code *atomic = TABLE_FIND(&charging->atomics, struct atomic_code, &key);
        if (!atomic || !atomic->typical || atomic->most_touches < CLEAR_MAJORITY * atomic->touches)
            continue;
        struct group *group = &charging->groups->list.items[atomic->group - 1];
        const struct touch *typical = atomic->typical;
        add_use(charging, group, add_line(charging, group, charging->evidence->lines.items[typical->line], 1),
                typical->offset, use);
    }
}

/* Waking alone is no contention: a condition variable leaves its mutex marked as if it had waiters. */
static void drop_unproven_locks(struct groups *groups)
{
    size_t kept = 0;
    VEC_EACH(group, &groups->list) {
        if (group->locks && !group->proven && !group->locks->asleep)
            VEC_FREE(&group->lines);
        else
            groups->list.items[kept++] = *group;
    }
    groups->list.count = kept;
}

static void charging_free(struct charging *charging)
{
    TABLE_EACH(struct lock_line, line, &charging->lines)
        VEC_FREE(&line->uses);
    struct table *tables[] = { &charging->charged, &charging->lines, &charging->codes, &charging->atomics,
                               &charging->sites };
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        table_free(tables[i]);
    resolver_free(charging->resolver);
}

bool locks_charge(struct locks *locks, struct evidence *evidence, struct groups *groups, struct error *error)
{
    CLEANUP(charging_free)
    struct charging charging = { locks, evidence, groups, resolver_new(evidence->trace->target) };
    const struct coverage *coverage = &evidence->coverage;
    struct lock_query query = {
        { coverage->first_time, coverage->last_time }, bitset_count(&coverage->cpus), charged, &charging
    };
    if (!lock_times_read(&locks->times, evidence->trace, &query, error))
        return false;
    size_t count = 0;
    TABLE_EACH(struct lock_use, use, &locks->times.uses) {
        count += use->stack.frames != NULL;
        locks->asleep += use->stack.frames ? use->asleep : 0;
    }
    if (!count)
        return true;
    locks->owners = ARENA_NEW(&evidence->arena, struct group_locks *, locks->times.uses.count);
    reserve_lines(&charging, count);
    for (size_t i = 0; charging.has_claims && i < groups->list.count; i++)
        take_claimed(&charging, &groups->list.items[i]);
    find_lines(&charging);
    match_lines(&charging);
    charge_lines(&charging);
    charge_by_code(&charging);
    drop_unproven_locks(groups);
    return true;
}

void locks_free(struct locks *locks)
{
    lock_times_free(&locks->times);
}

struct ranked_group {
    double share;
    size_t position;
    struct group group;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked_group *a = left, *b = right;
    return COMPARE(b->share, a->share) ?: COMPARE(a->position, b->position);
}

void locks_rank(const struct locks *locks, struct groups *groups, uint64_t run_cost)
{
    AUTO_FREE struct ranked_group *ranks = xcalloc(groups->list.count, sizeof *ranks);
    for (size_t i = 0; i < groups->list.count; i++) {
        const struct group *group = &groups->list.items[i];
        double asleep =
            group->locks ? (double)group->locks->asleep / (double)MAX(locks_active_time(locks), 1) : 0;
        ranks[i] = (struct ranked_group){ fmax((double)group->weight.cost / (double)MAX(run_cost, 1), asleep),
                                          i, *group };
    }
    sort(ranks, groups->list.count, sizeof *ranks, compare_ranks);
    for (size_t i = 0; i < groups->list.count; i++)
        groups->list.items[i] = ranks[i].group;
}
