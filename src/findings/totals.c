#include "findings/totals.h"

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
        .samples = group->weight.samples,
        .cost = group->weight.cost,
        .cost_percent = explanation_percent(explanation, group->weight.cost),
        .inferred_percent = explanation_percent(explanation, group->inferred_cost),
        .snoops = group->snoops,
        .remote_snoops = group->remote_snoops,
        .line_count = group->line_count,
        .lines_estimated = group->lines.items[group->lines.count - 1]->thin && group->line_count > 1,
        .address = group->lines.items[0]->address,
    };

    if (evidence->trace->sampler.stores_are_free && evidence->stores)
        finding.store_percent = 100 * group->stores / evidence->stores;
    finding.stores_alone = !finding.cost && finding.store_percent > 0;
    return finding;
}

static void fill_timeline(const struct evidence *evidence, const struct group *group,
                          const struct explanation *explanation, struct finding *finding)
{
    double step = (double)(evidence->coverage.last_time - evidence->coverage.first_time) / TIMELINE_STEPS + 1;
    VEC_EACH(line, &group->lines) {
        EACH_TOUCH(touch, *line) {
            if (touch->share <= 0)
                continue;
            size_t at = (size_t)((double)(touch->time - evidence->coverage.first_time) / step);
            finding->timeline[MIN(at, TIMELINE_STEPS - 1)] += explanation_percent(explanation, touch->cost);
        }
    }
}

/* Each of the finding's samples counts at most once: with the CPU that was seen on its line before it. */
static void count_pairs(struct table *pairs, const struct line *line)
{
    int32_t before = -1;
    EACH_VISIT(visit, line) {
        int32_t cpu = visit->touches->cpu, latest = before;
        EACH_TOUCH(touch, visit) {
            if (touch->share <= 0)
                continue;
            latest = cpu;
            struct pair_count pair = { { MIN(before, cpu), MAX(before, cpu) } };
            if (touch->samples && before != cpu && pair.key.low >= 0)
                TABLE_GET(pairs, struct pair_count, &pair.key)->count += touch->samples;
        }
        before = latest;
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
    VEC_EACH(line, &group->lines)
        count_pairs(&pairs, *line);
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

/* Under --double-cl: whether one half of a pair is written, and goes from CPU to CPU, by itself. */
static bool is_half_contended(const struct line *pair, unsigned half_size, unsigned half)
{
    const struct visit *previous = NULL;
    bool moves = false, written = false;
    EACH_VISIT(visit, pair) {
        EACH_TOUCH(touch, visit) {
            if (touch->share <= 0 || touch->offset / half_size != half)
                continue;
            moves |= previous && visits_move(previous, visit);
            written |= (touch->op & ACCESS_WRITE) != 0;
            previous = visit;
        }
    }
    return moves && written;
}

static bool is_only_adjacent(const struct evidence *evidence, const struct group *group)
{
    unsigned half_size = evidence->trace->line_size;
    if (evidence->line_size == half_size)
        return false;
    VEC_EACH(pair, &group->lines)
        if (is_half_contended(*pair, half_size, 0) || is_half_contended(*pair, half_size, 1))
            return false;
    return true;
}

void totals_break_down(const struct evidence *evidence, const struct group *group,
                       struct explanation *explanation, struct finding *finding)
{
    fill_timeline(evidence, group, explanation, finding);
    fill_pairs(evidence->trace->target, group, &explanation->arena, finding);
    finding->adjacent = is_only_adjacent(evidence, group);
}
