#include "contention/groups.h"

#include "names/names.h"

enum {
    PROFILE_CODES = 16,
    CANDIDATES = 8, /* groups that are tried for one instruction */
    /* For each offset. With fewer, a verdict and the absence of some code say little. */
    WELL_KNOWN_TOUCHES = 20,
};

/* The least share of each one's weight that must be in code that the other has too. */
#define LIKENESS 0.7

/* What joins a group as a whole: a line that was judged alone, or a pool's lines of one variable. */
struct group_part {
    struct {
        struct variable_key variable;
        uint32_t pool, line;
    } key;
    struct group group;
    double touches;
};

struct code_weight {
    uint64_t key;
    struct weight weight;
    double share;
};

/* A part's heaviest instructions. */
struct profile {
    uint32_t codes[PROFILE_CODES];
    double shares[PROFILE_CODES];
    size_t count;
    enum verdict verdict;
    bool well_known;
};

struct group_candidates {
    struct {
        struct variable_key variable;
        uint64_t code;
    } key;
    uint32_t groups[CANDIDATES];
    uint32_t count;
};

struct grouping {
    struct groups *groups;
    VEC(struct profile) leaders;
    struct table candidates;
};

static int compare_code_weights(const void *left, const void *right)
{
    const struct code_weight *a = left, *b = right;
    return COMPARE(b->share, a->share) ?: COMPARE(a->key, b->key);
}

static struct profile profile_of(struct sharing *sharing, const struct group_part *part)
{
    CLEANUP(table_free) struct table codes = { 0 };
    CLEANUP(bitset_free) struct bitset offsets = { 0 };
    struct weight all = { 0 };
    size_t touches = 0;
    if (part->touches >= WELL_KNOWN_TOUCHES)
        sharing_judge(sharing, &part->group);
    VEC_EACH(line, &part->group.lines) {
        EACH_TOUCH(touch, *line) {
            uint64_t code = touch_code(sharing->evidence, touch);
            if (touch->share <= 0)
                continue;
            weight_add_touch(&TABLE_GET(&codes, struct code_weight, &code)->weight, touch);
            weight_add_touch(&all, touch);
            bitset_add(&offsets, touch->offset);
            touches++;
        }
    }
    TABLE_EACH(struct code_weight, code, &codes)
        code->share = weight_share(code->weight, all);
    sort(codes.entries, codes.count, sizeof(struct code_weight), compare_code_weights);
    struct profile profile = {
        .count = MIN(codes.count, PROFILE_CODES),
        .verdict = weight_verdict(all, 0),
        .well_known = touches >= WELL_KNOWN_TOUCHES * bitset_count(&offsets),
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
    double common = 0, all = 0;
    for (size_t i = 0; i < a->count; i++) {
        all += a->shares[i];
        for (size_t j = 0; j < b->count; j++)
            common += a->codes[i] == b->codes[j] ? a->shares[i] : 0;
    }
    return common / all;
}

/* A rare user can be missing from one line's samples, so only opposite verdicts tell lines apart. */
static bool alike(const struct profile *part, const struct profile *leader)
{
    bool opposite = part->verdict != leader->verdict && MAX(part->verdict, leader->verdict) < VERDICT_MIXED;
    return covered(part, leader) >= LIKENESS &&
           (!part->well_known || (!opposite && covered(leader, part) >= 1 - LIKENESS));
}

static size_t choose_group(struct grouping *grouping, struct variable_key variable,
                           const struct profile *profile)
{
    struct group_candidates wanted = { { variable } };
    for (size_t i = 0; grouping->leaders.items && i < profile->count; i++) {
        wanted.key.code = profile->codes[i];
        const struct group_candidates *found =
            TABLE_FIND(&grouping->candidates, struct group_candidates, &wanted.key);
        for (uint32_t j = 0; found && j < found->count; j++)
            if (alike(profile, &grouping->leaders.items[found->groups[j]]))
                return found->groups[j];
    }
    size_t index = grouping->leaders.count;
    VEC_PUSH(&grouping->leaders, *profile);
    VEC_PUSH(&grouping->groups->list, (struct group){ 0 });
    for (size_t i = 0; i < profile->count; i++) {
        wanted.key.code = profile->codes[i];
        struct group_candidates *candidates =
            TABLE_GET(&grouping->candidates, struct group_candidates, &wanted.key);
        if (candidates->count < CANDIDATES)
            candidates->groups[candidates->count++] = (uint32_t)index;
    }
    return index;
}

static double contended_touches(const struct line *line, unsigned *lowest_offset)
{
    double touches = 0;
    *lowest_offset = UINT16_MAX;
    EACH_TOUCH(touch, line) {
        touches += touch->share;
        *lowest_offset = touch->share > 0 ? MIN(*lowest_offset, touch->offset) : *lowest_offset;
    }
    return touches;
}

static int compare_parts(const void *left, const void *right)
{
    const struct group_part *a = left, *b = right;
    return COMPARE(b->touches, a->touches) ?: COMPARE(*a->group.lines.items, *b->group.lines.items);
}

struct variable_key variable_key_at(const struct evidence *evidence, struct resolver *resolver, int32_t pid,
                                    uint64_t address, uint64_t time)
{
    struct variable variable;
    if (!names_variable(evidence->trace->symbols, resolver, pid, address, time, &variable))
        return (struct variable_key){ 0 };
    return (struct variable_key){ variable.image, variable.linked_address };
}

/* The heaviest first. */
static void find_parts(const struct evidence *evidence, struct table *parts)
{
    struct resolver *resolver = resolver_new(evidence->trace->target);
    VEC_EACH(line, &evidence->lines) {
        unsigned offset;
        double touches = contended_touches(line, &offset);
        if (touches <= 0)
            continue;
        struct group_part wanted = { { .pool = line->pool, .line = line->pool ? 0 : line->touches->line } };
        wanted.key.variable =
            variable_key_at(evidence, resolver, line->pid, line->address + offset, line->time);
        struct group_part *part = TABLE_GET(parts, struct group_part, &wanted.key);
        VEC_PUSH(&part->group.lines, line);
        part->touches += touches;
    }
    resolver_free(resolver);
    sort(parts->entries, parts->count, sizeof(struct group_part), compare_parts);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = *(struct line *const *)left, *b = *(struct line *const *)right;
    return COMPARE(a->thin, b->thin) ?: COMPARE(b->met, a->met) ?: COMPARE(b->visit_count, a->visit_count)
                                     ?: COMPARE(a->address, b->address) ?: COMPARE(a, b);
}

void groups_make(struct groups *groups, struct sharing *sharing)
{
    CLEANUP(table_free) struct table parts = { 0 };
    find_parts(sharing->evidence, &parts);
    struct grouping grouping = { groups };
    TABLE_EACH(struct group_part, part, &parts) {
        struct profile profile = profile_of(sharing, part);
        size_t index = choose_group(&grouping, part->key.variable, &profile);
        VEC_EACH(line, &part->group.lines)
            VEC_PUSH(&groups->list.items[index].lines, *line);
        VEC_FREE(&part->group.lines);
    }
    VEC_EACH(group, &groups->list)
        VEC_SORT(&group->lines, compare_lines);
    table_free(&grouping.candidates);
    VEC_FREE(&grouping.leaders);
}
