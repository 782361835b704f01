/* Under --heap: threads that use one address by turns, because each got it from the allocator after the other
 * had freed it, share nothing. A line begins a generation whenever that happens to it. */
#include "units/provider.h"

enum {
    RECENT_BLOCKS = 8 /* as many as fit on a line */
};

struct used_block {
    uint64_t start, size, allocated;
    int32_t tid; /* that used it last */
};

struct line_blocks {
    struct used_block recent[RECENT_BLOCKS];
    size_t count;
    uint32_t generation;
};

static void *heap_units_open(const struct trace *trace)
{
    return trace->heap;
}

static void see_access(struct line_blocks *line, const struct heap_query *answer, int32_t tid)
{
    struct used_block now = { answer->block.start, answer->block.size, answer->block.allocated, tid };
    for (struct used_block *old = line->recent; old < line->recent + MIN(line->count, RECENT_BLOCKS); old++) {
        if (answer->addr - old->start >= old->size)
            continue;
        bool is_same = answer->found && old->start == now.start && old->allocated == now.allocated;
        line->generation += !is_same && old->tid != tid;
        old->tid = tid;
        *old = answer->found ? now : *old;
        return;
    }
    if (answer->found)
        line->recent[line->count++ % RECENT_BLOCKS] = now;
}

static bool has_several_users(const struct unit_query *first, const struct unit_query *end)
{
    for (const struct unit_query *query = first; query < end; query++)
        if (query->tid != first->tid)
            return true;
    return false;
}

static void heap_units_learn(void *heap, const struct unit_query *queries, size_t count,
                             struct memory_unit *found)
{
    VEC(struct heap_query) questions = { 0 };
    VEC(size_t) askers = { 0 };
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && queries[end].line == queries[first].line)
            end++;
        for (size_t i = has_several_users(queries + first, queries + end) ? first : end; i < end; i++) {
            VEC_PUSH(&questions, (struct heap_query){ queries[i].pid, queries[i].address, queries[i].time });
            VEC_PUSH(&askers, i);
        }
    }
    if (questions.count)
        heap_find(heap, questions.items, questions.count);
    struct line_blocks line = { 0 };
    for (size_t i = 0; i < questions.count; i++) {
        const struct unit_query *query = &queries[askers.items[i]];
        if (i && query->line != queries[askers.items[i - 1]].line)
            line = (struct line_blocks){ 0 };
        see_access(&line, &questions.items[i], query->tid);
        if (line.generation)
            found[askers.items[i]].generation = line.generation;
    }
    VEC_FREE(&questions);
    VEC_FREE(&askers);
}

const struct unit_provider heap_units = { .open = heap_units_open, .learn = heap_units_learn };
