/* Cuts the tree of spaces into paths, each going on with the child that has most descendants. The way from
 * any space up to the root then meets only log n of them (a heavy-path decomposition). */
#include "target/space.h"

enum {
    LEAST_LINEAGE = 16 /* spaces: fewer are as quickly asked in turn */
};

static bool begins_long_path(const struct space *space)
{
    if (space->parent && space->parent->heir == space)
        return false;
    size_t length = 0;
    for (; space && length < LEAST_LINEAGE; space = space->heir)
        length++;
    return length == LEAST_LINEAGE;
}

static void fill(struct space_lineage *lineage, struct space *eldest, struct arena *arena)
{
    VEC(struct mapping *) originals = { 0 };
    for (struct space *space = eldest; space->heir; space = space->heir) {
        space->heir->lineage = lineage;
        VEC_EACH(mapping, &space->mappings) {
            if ((*mapping)->time > space->heir->fork_time)
                break;
            struct mapping copy = { (*mapping)->start, (*mapping)->end, .time = space->depth,
                                    .order = (uint32_t)originals.count };
            VEC_PUSH(&lineage->handed_down.mappings, arena_copy(arena, &copy, sizeof copy));
            VEC_PUSH(&originals, *mapping);
        }
    }
    lineage->eldest = eldest;
    lineage->originals = originals.items;
    space_index(&lineage->handed_down);
}

struct space_lineage *lineages_build(struct space **spaces, size_t count, struct arena *arena)
{
    for (size_t i = count; i-- > 0;) {
        struct space *space = spaces[i], *parent = space->parent;
        if (!parent)
            continue;
        parent->descendants += space->descendants + 1;
        if (!parent->heir || space->descendants > parent->heir->descendants)
            parent->heir = space;
    }
    struct space_lineage *lineages = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!begins_long_path(spaces[i]))
            continue;
        struct space_lineage *lineage = ARENA_NEW(arena, struct space_lineage, 1);
        lineage->next = lineages;
        fill(lineages = lineage, spaces[i], arena);
    }
    return lineages;
}

void lineages_free(struct space_lineage *lineages)
{
    for (struct space_lineage *lineage = lineages; lineage; lineage = lineage->next) {
        space_free(&lineage->handed_down);
        free(lineage->originals);
    }
}
