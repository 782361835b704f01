#include "findings/totals.h"

#include <math.h>

struct pair_count {
    struct {
        int32_t low, high;
    } key;
    uint64_t count;
};

struct finding totals_outline(const struct evidence *evidence, const struct group *group,
                              const struct explanation *explanation)
{
    struct finding finding = {
        .verdict = group->verdict,
        .false_share = weight_false_share(group->weight),
        .watched = group->moves_per_second > 0,
        .moves_per_second = (uint64_t)ceil(group->moves_per_second),
        .moves_are_least = group->moves_are_least,
        .samples = group->weight.samples,
        .cost = group->weight.cost,
        .cost_percent = explanation_percent(explanation, group->weight.cost),
        .inferred_percent = explanation_percent(explanation, group->inferred_cost),
        .snoops = group->snoops,
        .remote_snoops = group->remote_snoops,
        .line_count = group->line_count,
        .lines_estimated = group->is_pool && group->line_count > 1,
        .address = group->lines.items[0]->address,
    };

    if (evidence->trace->sampler.stores_are_free && evidence->stores)
        finding.store_percent = 100 * group->stores / evidence->stores;
    finding.stores_alone = !finding.cost && finding.store_percent > 0;
    return finding;
}

/* Each of the finding's samples counts at most once: with the CPU that was seen on its line before it. */
static void count_pairs(struct table *pairs, const struct group *group)
{
    const struct charge *last = NULL;
    int32_t before = -1;
    VEC_EACH(charge, &group->charges) {
        if (charge->flags & (CHARGE_HIT | CHARGE_WAITS))
            continue;
        if (last && (last->line != charge->line || last->time != charge->time || last->cpu != charge->cpu))
            before = last->line == charge->line ? last->cpu : -1;
        struct pair_count pair = { { MIN(before, charge->cpu), MAX(before, charge->cpu) } };
        if (charge->samples && before != charge->cpu && pair.key.low >= 0)
            TABLE_GET(pairs, struct pair_count, &pair.key)->count += charge->samples;
        last = charge;
    }
}

static int compare_pairs(const void *left, const void *right)
{
    const struct cpu_pair *a = left;
    const struct cpu_pair *b = right;
    return a->cpus[0] != b->cpus[0] ? COMPARE(a->cpus[0], b->cpus[0]) : COMPARE(a->cpus[1], b->cpus[1]);
}

static void fill_pairs(const struct target *target, const struct group *group, struct arena *arena,
                       struct finding *finding)
{
    CLEANUP(table_free) struct table pairs = { 0 };
    count_pairs(&pairs, group);
    finding->cpu_pairs = ARENA_NEW(arena, struct cpu_pair, pairs.count);
    TABLE_EACH(struct pair_count, counted, &pairs) {
        struct cpu_pair pair = { { counted->key.low, counted->key.high }, .count = counted->count };
        for (int side = 0; side < 2; side++) {
            int position = target_cpu_node(target, pair.cpus[side]);
            pair.nodes[side] = position < 0 ? -1 : (int32_t)target_node_id(target, position);
        }
        finding->cpu_pairs[finding->cpu_pair_count++] = pair;
    }
    sort(finding->cpu_pairs, finding->cpu_pair_count, sizeof *finding->cpu_pairs, compare_pairs);
}

/* Under --double-cl: whether no half of a pair is written, and goes from CPU to CPU, by itself. */
static bool is_only_adjacent(const struct evidence *evidence, const struct group *group)
{
    unsigned half_size = evidence->trace->line_size;
    if (evidence->line_size == half_size)
        return false;
    struct half_line {
        const struct charge *last;
        bool moves, written;
    } halves[2] = { 0 };
    VEC_EACH(charge, &group->charges) {
        struct half_line *half = &halves[charge->offset >= half_size];
        if (half->last && half->last->line != charge->line)
            *half = (struct half_line){ 0 };
        half->moves |= half->last && half->last->tid != charge->tid && half->last->cpu != charge->cpu;
        half->written |= (charge->op & ACCESS_WRITE) != 0;
        half->last = charge;
        if (half->moves && half->written)
            return false;
    }
    return true;
}

void totals_break_down(const struct evidence *evidence, const struct group *group,
                       struct explanation *explanation, struct finding *finding)
{
    fill_pairs(evidence->trace->target, group, &explanation->arena, finding);
    finding->adjacent = is_only_adjacent(evidence, group);
}
