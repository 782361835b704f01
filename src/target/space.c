#include "target/space.h"

enum {
    STRIDE = 32, /* bounds from one fence to the next */
    BOUNDS_PER_LINE = 8,
};

static size_t leaf_of(const struct space *space, size_t interval)
{
    return space->bounds.count + 1 + interval;
}

/* How many of some sorted words are at or below `addr`. There is at least one word. */
static size_t count_up_to(const uint64_t *words, size_t count, uint64_t addr)
{
    const uint64_t *low = words;
    for (size_t left = count; left > 1; left -= left / 2)
        low += low[left / 2] <= addr ? left / 2 : 0; /* no branch to mispredict */
    return (size_t)(low - words) + (*low <= addr);
}

/* The first of the bounds between the two fences around an address. */
static size_t stretch_of(const struct space *space, uint64_t addr)
{
    return space->fences.count ? STRIDE * count_up_to(space->fences.items, space->fences.count, addr) : 0;
}

static size_t interval_in(const struct space *space, size_t stretch, uint64_t addr)
{
    return stretch +
           count_up_to(&space->bounds.items[stretch], MIN(space->bounds.count - stretch, STRIDE), addr);
}

/* The interval of an address: the number of bounds at or below it. */
static size_t interval_of(const struct space *space, uint64_t addr)
{
    return interval_in(space, stretch_of(space, addr), addr);
}

/* Before `listed` exists, counts the mapping at each of its nodes. Afterwards, puts it at their lists' front.
 */
static void list_mapping(struct space *space, struct mapping *mapping)
{
    size_t left = leaf_of(space, interval_of(space, mapping->start));
    size_t right = leaf_of(space, interval_of(space, mapping->end));
    for (unsigned levels = 1; left < right; left /= 2, right /= 2, levels++) {
        space->levels = MAX(space->levels, levels);
        size_t nodes[2] = { left % 2 ? left++ : 0, right % 2 ? --right : 0 };
        for (int i = 0; i < 2; i++) {
            if (nodes[i] && space->listed)
                space->listed[--space->list_starts[nodes[i]]] = mapping;
            else if (nodes[i])
                space->list_starts[nodes[i]]++;
        }
    }
}

void space_index(struct space *space)
{
    if (!space->mappings.count)
        return;
    VEC_EACH(mapping, &space->mappings) {
        VEC_PUSH(&space->bounds, (*mapping)->start);
        VEC_PUSH(&space->bounds, (*mapping)->end);
    }
    VEC_SORT(&space->bounds, compare_words);
    size_t distinct = 1;
    VEC_EACH(bound, &space->bounds)
        if (*bound != space->bounds.items[distinct - 1])
            space->bounds.items[distinct++] = *bound;
    space->bounds.count = distinct;
    for (size_t at = STRIDE; at < distinct; at += STRIDE)
        VEC_PUSH(&space->fences, space->bounds.items[at]);

    size_t node_count = 2 * (distinct + 1);
    space->list_starts = xcalloc(node_count + 1, sizeof *space->list_starts);
    VEC_EACH(mapping, &space->mappings)
        list_mapping(space, *mapping);
    for (size_t node = 1; node <= node_count; node++)
        space->list_starts[node] += space->list_starts[node - 1];
    space->listed = xcalloc(space->list_starts[node_count] + 1, sizeof *space->listed);
    for (size_t i = space->mappings.count; i-- > 0;)
        list_mapping(space, space->mappings.items[i]);
}

void space_free(struct space *space)
{
    VEC_FREE(&space->mappings);
    VEC_FREE(&space->bounds);
    VEC_FREE(&space->fences);
    free(space->list_starts);
    free(space->listed);
}

/* Looks among the space's own mappings, and narrows `region` to where the answer holds. */
static void find_own(const struct space *space, uint64_t addr, uint64_t time, struct region *region)
{
    if (!space->listed)
        return;
    size_t interval = interval_of(space, addr);
    if (interval > 0)
        region->first = MAX(region->first, space->bounds.items[interval - 1]);
    if (interval < space->bounds.count)
        region->last = MIN(region->last, space->bounds.items[interval] - 1);

    struct mapping *newest = NULL;
    size_t node = leaf_of(space, interval);
    for (unsigned level = 0; level < space->levels && node > 0; level++, node /= 2) {
        uint32_t low = space->list_starts[node];
        for (uint32_t high = space->list_starts[node + 1]; low < high;) {
            uint32_t middle = low + (high - low) / 2;
            if (space->listed[middle]->time <= time)
                low = middle + 1;
            else
                high = middle;
        }
        if (low > space->list_starts[node] && (!newest || space->listed[low - 1]->order > newest->order))
            newest = space->listed[low - 1];
        if (low < space->list_starts[node + 1])
            region->until = MIN(region->until, space->listed[low]->time - 1);
    }
    if (newest) {
        region->mapping = newest;
        region->from = region->mapping->time;
    }
}

void space_descend(struct space *space, struct space *parent, uint64_t fork_time)
{
    if (!parent)
        return;
    space->parent = parent;
    space->fork_time = fork_time;
    space->depth = parent->depth + 1;
    space->exec_depth = fork_time == UINT64_MAX ? space->depth : parent->exec_depth;
}

/* Looks among the ancestors, the nearest first. Returns the depth of the one that has the mapping. */
static uint64_t find_inherited(const struct space *space, uint64_t addr, struct region *region)
{
    while (!region->mapping && space->parent) {
        const struct space_lineage *lineage = space->lineage;
        if (!lineage) {
            find_own(space->parent, addr, space->fork_time, region);
            space = space->parent;
            continue;
        }
        find_own(&lineage->handed_down, addr, space->depth - 1, region);
        const struct mapping *copy = region->mapping;
        if (copy) {
            region->mapping = lineage->originals[copy->order];
            return copy->time;
        }
        space = lineage->eldest;
    }
    return space->depth;
}

struct region space_find_ever(const struct space *space, uint64_t addr, uint64_t time, bool *was_mapped)
{
    struct region region = { 0, UINT64_MAX, 0, UINT64_MAX, NULL };
    find_own(space, addr, time, &region);
    uint64_t from = region.from;
    uint64_t until = region.until;
    bool is_gone = find_inherited(space, addr, &region) < space->exec_depth;
    *was_mapped = region.mapping;
    return (struct region){ region.first, region.last, from, until, is_gone ? NULL : region.mapping };
}

struct region space_find(const struct space *space, uint64_t addr, uint64_t time)
{
    bool was_mapped;
    return space_find_ever(space, addr, time, &was_mapped);
}

void space_prefetch(struct space_query *queries, size_t count)
{
    for (struct space_query *query = queries; query < queries + count; query++) {
        const struct space *space = query->space;
        query->at = stretch_of(space, query->addr);
        for (size_t at = query->at; at < MIN(query->at + STRIDE, space->bounds.count);
             at += BOUNDS_PER_LINE) {
            __builtin_prefetch(&space->bounds.items[at]);
            __builtin_prefetch(&space->list_starts[leaf_of(space, at)]);
        }
    }
    for (struct space_query *query = queries; query < queries + count; query++) {
        const struct space *space = query->space;
        query->at = space->list_starts[leaf_of(space, interval_in(space, query->at, query->addr))];
        __builtin_prefetch(&space->listed[query->at]);
    }
    for (const struct space_query *query = queries; query < queries + count; query++) {
        const struct mapping *mapping = query->space->listed[query->at];
        if (mapping) {
            __builtin_prefetch(&mapping->start);
            __builtin_prefetch(&mapping->shared);
        }
    }
}
