/* The instructions that ran just before a sample and will run just after it. */
#pragma once

#include "code/program.h"

enum {
    PATH_BEFORE = 48, /* at most this many steps before the sample */
    PATH_AFTER = 24,
    PATH_NEAR = 16, /* a join further back than this ends the path without alternatives */
    MAX_WAYS = 8,   /* five lead out of a synchronized block in HotSpot */
    MAX_GAP_BLOCKS = 32,
    MAX_CALL_DEPTH = 4,
};

/* An instruction, and the calls that are known to have led to it. */
struct position {
    struct function *function;
    uint32_t index, depth;
    struct {
        struct function *function;
        uint32_t index; /* of the call, or of the jump in a stub */
        uint32_t entry; /* the index that it led to */
    } calls[MAX_CALL_DEPTH];
};

/* The blocks that may run, any number of times, between two that do. */
struct block_set {
    uint32_t blocks[MAX_GAP_BLOCKS];
    uint32_t count;
    uint32_t written;
    bool calls;
};

struct path_step {
    const struct instruction *instruction; /* NULL for a gap */
    struct function *function;             /* NULL if its bounds are unknown */
    const struct block_set *gap;
};

/* A zeroed one is empty. */
struct path {
    struct path_step before[PATH_BEFORE]; /* the latest first */
    struct path_step after[PATH_AFTER];   /* from the instruction that the sample's program counter is at */
    unsigned before_count, after_count;
    bool reaches_entry; /* it begins at a function's first instruction, with no known call */
    /* If the caller lies in another image: how much further the loader moved that than the sample's. */
    const struct image *caller_image;
    uint64_t caller_shift;
};

/* What to add to a linked address of a step, to have it in the terms of the sample's image. */
static inline uint64_t path_shift(const struct path *path, const struct function *function)
{
    return function && function->place.image == path->caller_image ? path->caller_shift : 0;
}

/* The instructions that can have run directly before a position. */
struct ways {
    struct position list[MAX_WAYS];
    bool loops[MAX_WAYS]; /* it is the end of a loop that begins at the position */
    unsigned count;
    bool is_open; /* there are others */
};

void path_ways(struct program *program, const struct position *position, struct ways *ways);

/* Adds what certainly ran directly before `position`, and moves that to the earliest instruction added. */
void path_go_back(struct program *program, struct path *path, struct position *position);

/* Adds the instruction at `position`, as one that ran before the rest. */
void path_add_before(struct path *path, const struct position *position);

/* Goes on back from where path_go_back stopped, over gaps, towards the function's arguments. */
void path_cross_gaps(struct program *program, struct path *path, struct position *position);

/* Adds what will certainly run soon from `position` on. */
void path_go_forward(struct program *program, struct path *path, struct position position);

/* The same for code outside any known function. */
void path_read_forward(struct program *program, struct path *path, const struct code *code);

/* The blocks of the loop that begins at `head`. False if they are too many. */
bool function_loop(const struct function *function, uint32_t head, struct block_set *loop);
