#include "contention/groups.h"

#include "contention/model.h"
#include "contention/sharing.h"

enum {
    PROFILE_CODES = 16,
    CANDIDATES = 8, /* groups that are tried for one instruction, which keeps the work linear */
};

/* What joins a group as a whole: a hot line, or a pool's lines of one variable. */
struct group_part {
    struct {
        struct variable_key variable;
        uint32_t pool, line;
    } key;
    struct group group;
    double sightings;
};

struct code_weight {
    uint64_t key;
    double sightings;
};

/* A part's heaviest instructions. */
struct code_profile {
    struct code_weight codes[PROFILE_CODES];
    size_t count;
    enum verdict verdict;
    bool well_known; /* else its verdict, and the absence of some code, say little */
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
    VEC(struct code_profile) leaders;
    struct table candidates;
};

static int compare_code_weights(const void *left, const void *right)
{
    const struct code_weight *a = left, *b = right;
    return COMPARE(b->sightings, a->sightings) ?: COMPARE(a->key, b->key);
}

static struct code_profile profile_of(struct judging *judging, const struct group_part *part)
{
    CLEANUP(table_free) struct table codes = { 0 };
    CLEANUP(bitset_free) struct bitset offsets = { 0 };
    size_t sightings = 0;
    EACH_GROUP_LINE(line, judging, &part->group)
    {
        EACH_SAMPLE(sample, *line) {
            float share = judging_suspicion(judging, sample);
            for (size_t i = 0; share > 0 && i < sample->sighting_count; i++, sightings++) {
                uint64_t code = sighting_code(judging->evidence, &sample->sightings[i]);
                TABLE_GET(&codes, struct code_weight, &code)->sightings += share;
                bitset_add(&offsets, sample->sightings[i].offset);
            }
        }
    }
    sort(codes.entries, codes.count, sizeof(struct code_weight), compare_code_weights);
    struct code_profile profile = { .count = MIN(codes.count, PROFILE_CODES),
                                    .well_known = sightings >= TELLING_COUNT * bitset_count(&offsets) };
    for (size_t i = 0; i < profile.count; i++)
        profile.codes[i] = *TABLE_AT(&codes, struct code_weight, i);
    CLEANUP(sharing_free) struct sharing sharing = { 0 };
    if (profile.well_known)
        sharing_judge(&sharing, judging, &part->group, &(size_t){ 0 });
    profile.verdict = weight_verdict(sharing.weight, 0);
    return profile;
}

/* The share of a's weight that is in code of b. */
static double covered(const struct code_profile *a, const struct code_profile *b)
{
    double common = 0, all = 0;
    for (const struct code_weight *code = a->codes; code < a->codes + a->count; code++) {
        all += code->sightings;
        for (size_t j = 0; j < b->count; j++)
            common += code->key == b->codes[j].key ? code->sightings : 0;
    }
    return common / all;
}

/* A rare user can be missing from one line's samples, so only opposite verdicts tell lines apart. */
static bool alike(const struct code_profile *part, const struct code_profile *leader)
{
    bool opposite = part->verdict != leader->verdict && MAX(part->verdict, leader->verdict) < VERDICT_MIXED;
    return covered(part, leader) >= LIKENESS &&
           (!part->well_known || (!opposite && covered(leader, part) >= 1 - LIKENESS));
}

static size_t choose_group(struct grouping *grouping, struct variable_key variable,
                           const struct code_profile *profile)
{
    static const struct code_profile any_code = { { { 0, 1 } }, 1 };
    struct group_candidates wanted = { { variable } };
    /* A subject's finding is one, whichever code of the interpreter's has its lines. */
    if (!variable.image && variable.address)
        profile = &any_code;
    for (size_t i = 0; grouping->leaders.items && i < profile->count; i++) {
        wanted.key.code = profile->codes[i].key;
        const struct group_candidates *found =
            TABLE_FIND(&grouping->candidates, struct group_candidates, &wanted.key);
        for (uint32_t j = 0; found && j < found->count; j++)
            if (alike(profile, &grouping->leaders.items[found->groups[j]]))
                return found->groups[j];
    }
    size_t index = grouping->leaders.count;
    VEC_PUSH(&grouping->leaders, *profile);
    for (size_t i = 0; i < profile->count; i++) {
        wanted.key.code = profile->codes[i].key;
        struct group_candidates *candidates =
            TABLE_GET(&grouping->candidates, struct group_candidates, &wanted.key);
        if (candidates->count < CANDIDATES)
            candidates->groups[candidates->count++] = (uint32_t)index;
    }
    return index;
}

static int compare_parts(const void *left, const void *right)
{
    const struct group_part *a = left, *b = right;
    return COMPARE(b->sightings, a->sightings) ?: COMPARE(*a->group.lines.items, *b->group.lines.items);
}

/* The heaviest first. A pool's lines that were watched go with it, even if no sample shows them. */
static void find_parts(const struct judging *judging, struct table *parts)
{
    const struct evidence *evidence = judging->evidence;
    VEC_EACH(line, &evidence->lines) {
        uint32_t pool = judging_facts(judging, line)->pool;
        const struct sighting *lowest = NULL;
        double sightings = 0;
        EACH_SAMPLE(sample, line) {
            float share = judging_suspicion(judging, sample);
            sightings += (double)share * sample->sighting_count;
            for (size_t i = 0; share > 0 && i < sample->sighting_count; i++)
                lowest =
                    lowest && lowest->offset <= sample->sightings[i].offset ? lowest : &sample->sightings[i];
        }
        if (!lowest && !(pool && line->burst_count))
            continue;
        struct unit_query query = sighting_query(evidence, lowest ?: line->sightings);
        struct group_part wanted = { { units_variable(evidence->units, &query,
                                                      sighting_unit(evidence, line->sightings)),
                                       pool, pool ? 0 : line->sightings->line } };
        struct group_part *part = TABLE_GET(parts, struct group_part, &wanted.key);
        VEC_PUSH(&part->group.lines, line);
        part->sightings += sightings;
    }
    sort(parts->entries, parts->count, sizeof(struct group_part), compare_parts);
}

struct ranked_line {
    uint64_t rank, address;
    const struct line *line;
};

static int compare_lines(const void *left, const void *right)
{
    const struct ranked_line *a = left, *b = right;
    return COMPARE(b->rank, a->rank) ?: COMPARE(a->address, b->address) ?: COMPARE(a->line, b->line);
}

/* The best known first. Watched lines have all of their users in sight. */
static void sort_lines(const struct judging *judging, struct group *group)
{
    AUTO_FREE struct ranked_line *ranked = xcalloc(group->lines.count, sizeof *ranked);
    for (size_t i = 0; i < group->lines.count; i++) {
        const struct line *line = group->lines.items[i];
        const struct line_facts *facts = judging_facts(judging, line);
        uint64_t known = 4U * facts->is_hot + 2U * !!judging_moves(judging, line) + facts->met;
        ranked[i] = (struct ranked_line){ known << 32 | line->sample_count, line->address, line };
    }
    sort(ranked, group->lines.count, sizeof *ranked, compare_lines);
    for (size_t i = 0; i < group->lines.count; i++)
        group->lines.items[i] = ranked[i].line;
}

void groups_make(struct judging *judging)
{
    CLEANUP(table_free) struct table parts = { 0 };
    find_parts(judging, &parts);
    struct grouping grouping = { 0 };
    struct judgement *judgement = judging->judgement;
    TABLE_EACH(struct group_part, part, &parts) {
        if (part->sightings > 0) {
            struct code_profile profile = profile_of(judging, part);
            size_t index = choose_group(&grouping, part->key.variable, &profile);
            if (index == judgement->groups.count)
                VEC_PUSH(&judgement->groups, (struct group){ 0 });
            struct group *group = &judgement->groups.items[index];
            VEC_EACH(line, &part->group.lines) {
                VEC_PUSH(&group->lines, *line);
                group->is_pool |= !judging_facts(judging, *line)->is_hot;
            }
        }
        group_free(&part->group);
    }
    VEC_EACH(group, &judgement->groups)
        sort_lines(judging, group);
    table_free(&grouping.candidates);
    VEC_FREE(&grouping.leaders);
}
