#include "contention/reuse.h"

#include "base/text.h"

enum {
    PROBES = 64,          /* the moves of one line that are looked up */
    MAX_PROBES = 1 << 18, /* of all lines, before each gets only one */
};

struct probed_line {
    struct line *line;
    size_t first, end; /* of its queries, which come in pairs: before a move, and after */
};

struct probing {
    VEC(struct heap_query) queries;
    VEC(struct probed_line) lines;
};

static void add_probes(struct probing *probing, struct line *line, size_t wanted)
{
    struct probed_line probed = { line, probing->queries.count };
    size_t moves = 0;
    for (size_t i = 1; i < line->visit_count; i++)
        moves += visits_move(&line->visits[i - 1], &line->visits[i]);
    size_t step = moves / wanted + 1;
    moves = 0;
    for (const struct visit *visit = line->visits + 1; visit < line->visits + line->visit_count; visit++) {
        if (!visits_move(visit - 1, visit) || moves++ % step)
            continue;
        for (const struct visit *side = visit - 1; side <= visit; side++)
            VEC_PUSH(&probing->queries,
                     (struct heap_query){ line->pid, line->address + side->touches->offset, side->time });
    }
    probed.end = probing->queries.count;
    VEC_PUSH(&probing->lines, probed);
}

/* Whether b's byte had another owner, or none, when a's block held it. */
static bool replaced(const struct heap_query *a, const struct heap_query *b)
{
    return a->found && b->addr - a->block.start < a->block.size &&
           (!b->found || a->block.start != b->block.start || a->block.allocated != b->block.allocated);
}

void reuse_clear(struct evidence *evidence)
{
    const struct trace *trace = evidence->trace;
    if (!trace->heap)
        return;
    struct probing probing = { 0 };
    VEC_EACH(line, &evidence->lines)
        if (line->met && line->mapping && !line->mapping->shared_memory)
            add_probes(&probing, line, probing.queries.count < MAX_PROBES ? PROBES : 1);
    if (probing.queries.count)
        heap_find(trace->heap, probing.queries.items, probing.queries.count);

    size_t cleared = 0;
    VEC_EACH(probed, &probing.lines) {
        size_t reused = 0;
        size_t kept = 0;
        for (size_t i = probed->first; i < probed->end; i += 2) {
            const struct heap_query *pair = &probing.queries.items[i];
            if (replaced(&pair[0], &pair[1]) || replaced(&pair[1], &pair[0]))
                reused++;
            else
                kept += pair[0].found && pair[1].found;
        }
        if (reused > kept) {
            EACH_TOUCH(touch, probed->line)
                touch->share = 0;
            cleared++;
        }
    }
    if (cleared)
        notes_add(
            trace->notes, NOTE_INFO,
            "%zu line%s went from thread to thread only because the allocator reused freed memory, which is "
            "not counted as sharing",
            cleared, text_plural(cleared));
    VEC_FREE(&probing.queries);
    VEC_FREE(&probing.lines);
}
