#include "fix/cuts.h"

/* Each unit of a program has its own copy of a type, so members are known by their index. */
struct rivalry {
    size_t low, high;
};

struct graph {
    size_t count;
    VEC(struct rivalry) edges;
};

static struct graph graph_of(const struct type *type, const struct conflicts *conflicts)
{
    struct graph graph = { type->member_count };
    VEC_EACH(conflict, &conflicts->list) {
        if (!conflict->members[0] || !type_equal(conflict->type, type))
            continue;
        struct rivalry edge = { (size_t)(conflict->members[0] - conflict->type->members), SIZE_MAX };
        for (size_t i = type->member_count; i-- > edge.low;)
            if (type->members[i].offset == conflict->members[1]->offset && !type->members[i].type->is_empty)
                edge.high = i;
        if (edge.high != SIZE_MAX)
            VEC_PUSH(&graph.edges, edge);
    }
    return graph;
}

/* Gives each field that has conflicts the first group in which it has none. */
static uint64_t size_if_sorted(const struct type *type, const struct graph *graph, unsigned line_size)
{
    AUTO_FREE size_t *groups = xcalloc(graph->count, sizeof *groups);
    AUTO_FREE uint64_t *sizes = xcalloc(graph->count, sizeof *sizes);
    for (size_t i = 0; i < graph->count; i++) {
        for (bool moved = true; moved;) {
            moved = false;
            VEC_EACH(edge, &graph->edges) {
                if (edge->high == i && groups[edge->low] == groups[i]) {
                    groups[i]++;
                    moved = true;
                }
            }
        }
        sizes[groups[i]] =
            cuts_round_up(sizes[groups[i]], type->members[i].alignment) + type->members[i].size;
    }
    uint64_t size = 0;
    for (size_t i = 0; i < graph->count; i++)
        size += cuts_round_up(sizes[i], line_size);
    return size;
}

/* Lays the fields out in their order, and begins a line only at one that would else share it with a rival. No
 * fewer cuts can do, since each is made as late as it can be. */
struct cuts cuts_choose(const struct type *type, const struct conflicts *conflicts, unsigned line_size,
                        bool pads)
{
    struct graph graph = graph_of(type, conflicts);
    struct cuts cuts = { 0 };
    AUTO_FREE uint64_t *ends = xcalloc(graph.count, sizeof *ends);
    uint64_t end = 0, old_end = 0;
    for (size_t i = 0; i < graph.count; i++) {
        const struct member *member = &type->members[i];
        uint64_t start = !cuts.members.count        ? member->offset
                         : member->offset < old_end ? end - MIN(end, old_end - member->offset)
                         : member->bit_size         ? end
                                                    : cuts_round_up(end, member->alignment);
        bool cut = false;
        VEC_EACH(edge, &graph.edges)
            if (edge->high == i && ends[edge->low])
                cut |= pads ? start < ends[edge->low] - 1 + line_size
                            : (ends[edge->low] - 1) / line_size == start / line_size;
        if (cut) {
            VEC_PUSH(&cuts.members, member);
            start = pads ? start + line_size : cuts_round_up(start + 1, line_size);
        }
        ends[i] = start + member->size;
        end = MAX(end, ends[i]);
        old_end = MAX(old_end, member->offset + member->size);
    }
    cuts.size = cuts_round_up(MAX(end, type->size), pads ? type->alignment : MAX(type->alignment, line_size));
    cuts.sorted_size =
        pads ? cuts.size : cuts_round_up(size_if_sorted(type, &graph, line_size), type->alignment);
    VEC_FREE(&graph.edges);
    return cuts;
}

void cuts_free(struct cuts *cuts)
{
    VEC_FREE(&cuts->members);
}
