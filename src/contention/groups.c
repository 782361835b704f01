/* Lines join one group when the same code contends them in the same way, and they are not of different
 * variables. Each line is compared with the group's first, so that no chain of likenesses joins strangers. */
#include "contention/evidence.h"
#include "names/names.h"

enum {
    PROFILE_CODES = 16,
    CANDIDATES = 8, /* groups that are tried for one instruction */
    WELL_KNOWN_TOUCHES =
        20, /* for each offset; with fewer, a line's verdict and the absence of some code say little */
};

/* The least share of each line's weight that must be in code that the other has too. */
#define LIKENESS 0.7

struct code_weight {
    uint64_t key;
    struct weight weight;
    double share;
};

/* A line's heaviest instructions. */
struct profile {
    uint32_t codes[PROFILE_CODES];
    double shares[PROFILE_CODES];
    size_t count;
    enum verdict verdict;
    bool well_known;
};

struct candidates {
    struct {
        const struct image *image; /* with `variable`, the global that the line is of, if any */
        uint64_t variable, code;
    } key;
    uint32_t groups[CANDIDATES];
    uint32_t count;
};

static int compare_code_weights(const void *left, const void *right)
{
    const struct code_weight *a = left;
    const struct code_weight *b = right;
    return a->share != b->share ? COMPARE(b->share, a->share) : COMPARE(a->key, b->key);
}

static struct profile profile_of(const struct evidence *evidence, const struct suspect *line)
{
    CLEANUP(table_free) struct table codes = { 0 };
    CLEANUP(bitset_free) struct bitset offsets = { 0 };
    for (const struct touch *touch = line->touches; touch < line->touches + line->touch_count; touch++) {
        uint64_t code = evidence->sites.items[touch->site].code;
        if (!(touch->flags & TOUCH_CONTENDED))
            continue;
        weight_add_touch(&TABLE_GET(&codes, struct code_weight, &code)->weight, touch);
        bitset_add(&offsets, touch->offset);
    }
    TABLE_EACH(struct code_weight, code, &codes)
        code->share = weight_share(code->weight, line->judgement.total);
    sort(codes.entries, codes.count, sizeof(struct code_weight), compare_code_weights);
    struct profile profile = {
        .count = MIN(codes.count, PROFILE_CODES),
        .verdict = verdict_of(line->judgement.by_sharing, NULL),
        .well_known = line->judgement.total.touches >= WELL_KNOWN_TOUCHES * bitset_count(&offsets),
    };
    for (size_t i = 0; i < profile.count; i++) {
        profile.codes[i] = (uint32_t)TABLE_AT(&codes, struct code_weight, i)->key;
        profile.shares[i] = TABLE_AT(&codes, struct code_weight, i)->share;
    }
    return profile;
}

/* The share of a's weight that is in code of b. */
static double covered(const struct profile *a, const struct profile *b)
{
    double common = 0;
    double all = 0;
    for (size_t i = 0; i < a->count; i++) {
        all += a->shares[i];
        for (size_t j = 0; j < b->count; j++)
            common += a->codes[i] == b->codes[j] ? a->shares[i] : 0;
    }
    return common / all;
}

static bool alike(const struct profile *line, const struct profile *leader)
{
    return covered(line, leader) >= LIKENESS &&
           (!line->well_known || (line->verdict == leader->verdict && covered(leader, line) >= LIKENESS));
}

static struct candidates key_of(const struct evidence *evidence, struct resolver *resolver,
                                const struct suspect *line)
{
    const struct touch *lowest = NULL;
    for (const struct touch *touch = line->touches; touch < line->touches + line->touch_count; touch++)
        if (touch->flags & TOUCH_CONTENDED && (!lowest || touch->offset < lowest->offset))
            lowest = touch;
    struct variable variable;
    if (!lowest || !names_variable(evidence->trace->symbols, resolver, line->pid,
                                   line->address + lowest->offset, line->time, &variable))
        return (struct candidates){ 0 };
    return (struct candidates){ { variable.image, variable.linked_address } };
}

/* What orders lines, copied so that sorting stays in one array. */
struct rank {
    uint64_t touches;
    struct memory_key key;
    const struct suspect *line;
};

static struct rank rank_of(const struct suspect *line)
{
    return (struct rank){ line->judgement.total.touches, line->key, line };
}

static int compare_ranks(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    return COMPARE(b->touches, a->touches) ?: memory_key_compare(a->key, b->key);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;
    struct rank first = rank_of(a->lines.items[0]), second = rank_of(b->lines.items[0]);
    return COMPARE(b->judgement.total.cost, a->judgement.total.cost) ?: compare_ranks(&first, &second);
}

struct grouping {
    struct groups *groups;
    VEC(struct profile) leaders;
    struct table candidates;
};

static size_t choose_group(struct grouping *grouping, struct candidates wanted, const struct profile *profile)
{
    for (size_t i = 0; grouping->leaders.items && i < profile->count; i++) {
        wanted.key.code = profile->codes[i];
        const struct candidates *found = TABLE_FIND(&grouping->candidates, struct candidates, &wanted.key);
        for (uint32_t j = 0; found && j < found->count; j++)
            if (alike(profile, &grouping->leaders.items[found->groups[j]]))
                return found->groups[j];
    }
    size_t index = grouping->leaders.count;
    VEC_PUSH(&grouping->leaders, *profile);
    VEC_PUSH(&grouping->groups->list, (struct group){ 0 });
    for (size_t i = 0; i < profile->count; i++) {
        wanted.key.code = profile->codes[i];
        struct candidates *candidates = TABLE_GET(&grouping->candidates, struct candidates, &wanted.key);
        if (candidates->count < CANDIDATES)
            candidates->groups[candidates->count++] = (uint32_t)index;
    }
    return index;
}

/* In order of rank, lines and their touches lie all over memory. */
static ALWAYS_INLINE void prefetch_ahead(const struct rank *rank, const struct rank *end)
{
    if (end - rank <= 4)
        return;
    for (size_t at = 0; at < sizeof *rank->line; at += 64)
        __builtin_prefetch((const char *)rank[4].line + at);
    __builtin_prefetch(rank[2].line->touches);
    __builtin_prefetch(rank[2].line->touches + 2);
}

void groups_make(struct groups *groups, const struct evidence *evidence)
{
    VEC(struct rank) lines = { 0 };
    VEC_EACH(suspect, &evidence->suspects)
        if (suspect->judgement.overlap.visits)
            VEC_PUSH(&lines, rank_of(suspect));
    VEC_SORT(&lines, compare_ranks);

    struct resolver *resolver = resolver_new(evidence->trace->target);
    struct grouping grouping = { groups };
    VEC_EACH(rank, &lines) {
        prefetch_ahead(rank, lines.items + lines.count);
        const struct suspect *line = rank->line;
        struct profile profile = profile_of(evidence, line);
        size_t index = choose_group(&grouping, key_of(evidence, resolver, line), &profile);
        struct group *group = &groups->list.items[index];
        VEC_PUSH(&group->lines, line);
        judgement_add(&group->judgement, &line->judgement);
    }
    VEC_SORT(&groups->list, compare_groups);
    resolver_free(resolver);
    table_free(&grouping.candidates);
    VEC_FREE(&grouping.leaders);
    VEC_FREE(&lines);
}

void groups_free(struct groups *groups)
{
    VEC_EACH(group, &groups->list)
        VEC_FREE(&group->lines);
    VEC_FREE(&groups->list);
}
