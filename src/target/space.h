/* The address space of one process, as it was at any time of the recording. Private to target/.
 *
 * There are no records of unmapping, so a mapping lasts until a newer one covers its addresses. */
#pragma once

#include "target/mapping.h"

struct space {
    uint64_t owner; /* of its private memory: see struct memory_key */
    /* What it has not mapped itself is as its parent had it at `fork_time`. After an exec, the parent is the
     * space that it replaced, and the mappings of all that come before `exec_depth` are gone. */
    struct space *parent;
    uint64_t fork_time;
    uint32_t depth, exec_depth;          /* the first is its number of ancestors */
    const struct space_lineage *lineage; /* that has its nearest ancestors, or NULL */
    size_t descendants;                  /* these two serve lineages_build */
    struct space *heir;
    VEC(struct mapping *) mappings; /* oldest first */
    struct space *files; /* of a process: its private mappings of files alone, without what covers them */

    /* A segment tree. `bounds` cut the addresses into intervals, which are its leaves. A mapping is listed at
     * the few nodes that together cover its intervals; node n lists listed[list_starts[n]...], oldest first.
     */
    VEC(uint64_t) bounds;
    VEC(uint64_t) fences; /* some of them, at even steps: few enough to stay in the cache */
    uint32_t *list_starts;
    struct mapping **listed;
    unsigned levels; /* how many, from the leaves up, list anything: one, unless mappings overlap */
};

/* What a long line of spaces handed down, each to the next, in one index. A look-up passes only a few of
 * them, however many ancestors there are. */
struct space_lineage {
    const struct space *eldest;
    struct space handed_down;   /* copies of the mappings, with their spaces' depths as times */
    struct mapping **originals; /* by the copies' order */
    struct space_lineage *next;
};

/* `parent` may be NULL. For an exec, `fork_time` is UINT64_MAX. */
void space_descend(struct space *space, struct space *parent, uint64_t fork_time);

/* lineage.c: gives the spaces their lineages, which live in the arena, and returns the list of them. Parents
 * must come before their children, and all mappings must be there. */
struct space_lineage *lineages_build(struct space **spaces, size_t count, struct arena *arena);
void lineages_free(struct space_lineage *lineages);

/* Call it once, when all mappings are there. */
void space_index(struct space *space);
void space_free(struct space *space);

struct region space_find(const struct space *space, uint64_t addr, uint64_t time);
/* Also tells whether the address is mapped, or was before an exec. */
struct region space_find_ever(const struct space *space, uint64_t addr, uint64_t time, bool *was_mapped);

/* Whether its index has outgrown the caches. */
static inline bool space_is_large(const struct space *space)
{
    return space->mappings.count > 4096;
}

struct space_query {
    const struct space *space; /* a large one */
    uint64_t addr;
    size_t at; /* private */
};

/* Starts loading what space_find will read for each, step by step for all, so that the misses overlap. */
void space_prefetch(struct space_query *queries, size_t count);
