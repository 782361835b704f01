#include "fix/replay.h"

/* Each unit of a program has its own copy of a type, so fields are known by their index. */
struct pair {
    size_t low, high;
    double weight;
};

struct field {
    bool is_used;     /* by one of the finding's accesses */
    bool is_stranger; /* it lies near, but on a line of which the finding says nothing */
    bool is_cut;
    uint64_t start; /* in the layout that is being tried */
};

struct layout_trial {
    const struct type *type;
    unsigned width;
    bool pads;
    struct field *fields;
    VEC(struct pair) rivals;     /* a line that they share moves needlessly */
    VEC(struct pair) companions; /* apart, they make two lines move where one did */
};

static struct pair pair_of(const struct conflict *conflict)
{
    struct pair pair = { (size_t)(conflict->members[0] - conflict->type->members), 0, conflict->weight };
    for (size_t i = conflict->type->member_count; i-- > pair.low;)
        if (conflict->type->members[i].offset == conflict->members[1]->offset &&
            !conflict->type->members[i].type->is_empty && (conflict->type->members[i].size || !pair.high))
            pair.high = i;
    return pair;
}

static bool is_within(const struct conflict *conflict, const struct type *type)
{
    return conflict->members[0] && type_equal(conflict->type, type) &&
           pair_of(conflict).high > pair_of(conflict).low;
}

/* Returns the struct's size. */
static uint64_t lay_out(struct layout_trial *replay)
{
    const struct type *type = replay->type;
    uint64_t end = 0, old_end = 0, shift = 0;
    for (size_t i = 0; i < type->member_count; i++) {
        const struct member *member = &type->members[i];
        struct field *field = &replay->fields[i];
        if (replay->pads)
            field->start = member->offset + (shift += field->is_cut ? replay->width : 0);
        else if (field->is_cut)
            field->start = cuts_round_up(end, replay->width);
        else if (end == old_end)
            field->start = member->offset;
        else if (member->offset < old_end)
            field->start = end - MIN(end, old_end - member->offset);
        else
            field->start = member->bit_size ? end : cuts_round_up(end, member->alignment);
        end = MAX(end, field->start + member->size);
        old_end = MAX(old_end, member->offset + member->size);
    }
    return replay->pads ? cuts_round_up(type->size + shift, type->alignment)
                        : cuts_round_up(MAX(end, type->size), MAX(type->alignment, replay->width));
}

static bool share_line(const struct layout_trial *replay, struct pair pair)
{
    uint64_t last = replay->fields[pair.low].start + MAX(replay->type->members[pair.low].size, 1) - 1,
             first = replay->fields[pair.high].start;
    return replay->pads ? first < last + replay->width : first / replay->width <= last / replay->width;
}

/* The weight of the accesses that would find their line gone. */
static double cost_of(struct layout_trial *replay)
{
    double cost = 0;
    lay_out(replay);
    VEC_EACH(pair, &replay->rivals)
        cost += share_line(replay, *pair) ? pair->weight : 0;
    VEC_EACH(pair, &replay->companions)
        cost += share_line(replay, *pair) ? 0 : pair->weight;
    return cost;
}

static void find_used(struct layout_trial *replay, const struct naming *naming)
{
    for (const struct memory_ref *ref = naming->all_refs; ref < naming->all_refs + naming->all_count; ref++)
        for (const struct type_step *step = ref->path.steps;
             ref->type && step < ref->path.steps + ref->path.count; step++)
            if (step->member && type_equal(step->from, replay->type))
                replay->fields[step->member - step->from->members].is_used = true;
}

/* Who uses a field on another line is not known, so it must not come to share one with a field that is hot. A
 * field that is on the contended line, and was not seen, is cold. */
static void find_strangers(struct layout_trial *replay, const struct conflict *main, unsigned line_size)
{
    const struct type *type = replay->type;
    uint64_t line = main->high->address / line_size * line_size;
    for (size_t i = 0; i < type->member_count; i++) {
        const struct member *member = &type->members[i];
        uint64_t first = main->start + member->offset, end = first + member->size;
        bool is_filling = type_is_bytes(member->type) && member->name && strcasestr(member->name, "pad");
        bool is_near = first < line + 3 * line_size && line < end + 2 * line_size;
        replay->fields[i].is_stranger = !replay->fields[i].is_used && member->name && member->size &&
                                        !is_filling && is_near && (end <= line || first >= line + line_size);
        for (size_t j = 0; replay->fields[i].is_stranger && j < type->member_count; j++)
            if (replay->fields[j].is_used)
                VEC_PUSH(&replay->rivals, (struct pair){ MIN(i, j), MAX(i, j), main->weight });
    }
}

/* Gives each field that has rivals the first group in which it has none. */
static uint64_t size_if_sorted(const struct layout_trial *replay)
{
    const struct type *type = replay->type;
    AUTO_FREE size_t *groups = xcalloc(type->member_count, sizeof *groups);
    AUTO_FREE uint64_t *sizes = xcalloc(type->member_count, sizeof *sizes);
    for (size_t i = 0; i < type->member_count; i++) {
        for (bool moved = true; moved;) {
            moved = false;
            VEC_EACH(pair, &replay->rivals) {
                if (pair->high == i && groups[pair->low] == groups[i]) {
                    groups[i]++;
                    moved = true;
                }
            }
        }
        sizes[groups[i]] =
            cuts_round_up(sizes[groups[i]], type->members[i].alignment) + type->members[i].size;
    }
    uint64_t size = 0;
    for (size_t i = 0; i < type->member_count; i++)
        size += cuts_round_up(sizes[i], replay->width);
    return cuts_round_up(size, type->alignment);
}

/* Begins with a line for every field that has a rival before it, and takes back each cut that saves nothing.
 */
static void choose(struct layout_trial *replay)
{
    VEC_EACH(pair, &replay->rivals)
        replay->fields[pair->high].is_cut = true;
    double cost = cost_of(replay);
    for (struct field *field = replay->fields; field < replay->fields + replay->type->member_count; field++) {
        if (!field->is_cut)
            continue;
        field->is_cut = false;
        double without = cost_of(replay);
        field->is_cut = without > cost;
        cost = MIN(cost, without);
    }
}

struct cuts replay_choose(const struct naming *naming, const struct conflicts *conflicts,
                          const struct conflict *main, unsigned width, bool pads)
{
    const struct type *type = main->type;
    AUTO_FREE struct field *fields = xcalloc(type->member_count, sizeof *fields);
    struct layout_trial replay = { type, width, pads, fields };
    VEC_EACH(conflict, &conflicts->list)
        if (is_within(conflict, type))
            VEC_PUSH(&replay.rivals, pair_of(conflict));
    VEC_EACH(conflict, &conflicts->companions)
        if (is_within(conflict, type))
            VEC_PUSH(&replay.companions, pair_of(conflict));
    find_used(&replay, naming);
    /* Padding moves the fields by whole lines, so that none gets a new neighbour. Nor has a field of many
     * unaligned objects a line that goes unseen. */
    if (!pads && (naming->finding->line_count <= 1 || type->size % naming->line_size == 0))
        find_strangers(&replay, main, naming->line_size);
    choose(&replay);
    struct cuts cuts = { .size = lay_out(&replay) };
    cuts.helps = is_within(main, type) && !share_line(&replay, pair_of(main));
    cuts.sorted_size = pads ? cuts.size : size_if_sorted(&replay);
    for (size_t i = 0; i < type->member_count; i++) {
        if (fields[i].is_cut)
            VEC_PUSH(&cuts.members, &type->members[i]);
        if (fields[i].is_cut && fields[i].is_stranger && !cuts.stranger)
            cuts.stranger = &type->members[i];
    }
    VEC_FREE(&replay.rivals);
    VEC_FREE(&replay.companions);
    return cuts;
}

void cuts_free(struct cuts *cuts)
{
    VEC_FREE(&cuts->members);
}
