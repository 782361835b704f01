/* A function's control-flow graph: which instruction can run before which. */
#pragma once

#include "base/arena.h"
#include "code/bytes.h"
#include "isa/isa.h"

#define NO_BLOCK UINT32_MAX

/* Instructions that run one after the other. A call does not end a block, and a very long one is cut. */
struct block {
    uint32_t first, last; /* indexes of instructions */
    uint32_t *predecessors;
    uint32_t predecessor_count;
    uint32_t successors[2]; /* the next block and the target, or NO_BLOCK */
    uint32_t dominator;     /* the nearest block that every way here leads through, or NO_BLOCK */
    uint32_t order;         /* in reverse postorder, from 1; 0 for padding that never runs */
    uint32_t written;       /* the registers that it changes, with those that its calls may */
    bool calls;             /* a function or the kernel */
    bool is_root;           /* also entered from elsewhere: the entry, a case of a switch, a landing pad */
};

/* A likely way through a jump table, between blocks. It is not among their successors and predecessors. */
struct case_edge {
    uint32_t from, to;
};

/* Where functions are read from and kept. For one thread at a time. */
struct function_reader {
    const struct isa *isa;
    const struct code_store *store;
    struct arena arena;
    /* Optional. False for a call that is known never to return. */
    bool (*call_returns)(void *context, const struct instruction *call);
    void *context;
};

struct function {
    struct function_reader *reader;
    struct place place; /* of the entry */
    uint64_t entry;     /* as linked */
    const struct code *parts;
    uint64_t *addresses; /* of each instruction, ascending */
    uint32_t *block_of;
    const struct instruction **decoded;
    struct block *blocks;
    struct case_edge *cases; /* by `from` */
    uint32_t *returns;       /* the instructions that return */
    uint32_t part_count, instruction_count, block_count, case_count, return_count;
    bool jumps_away; /* so it may return through another function */
    bool is_leaf;
    bool has_frame_pointer;
    bool exposes_frame; /* it takes the address of a local, so a write through any pointer may change one */
};

/* `parts` are by address: the whole function, or only its hot or its cold part. Each is decoded up to the
 * first bytes that are no instruction. The result lies in the reader's arena. */
struct function *function_read(struct function_reader *reader, struct place place, uint64_t entry,
                               const struct code *parts, size_t part_count);

const struct instruction *function_instruction(struct function *function, uint32_t index);

/* Whether an instruction begins at an address as linked. Either way, `index` is that of the first which
 * begins there or later, or their count. */
static inline bool function_find(const struct function *function, uint64_t address, uint32_t *index)
{
    uint32_t low = 0, high = function->instruction_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (function->addresses[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    return low < function->instruction_count && function->addresses[low] == address;
}

/* The part that holds an address as linked, or NULL. */
static inline const struct code *function_part(const struct function *function, uint64_t address)
{
    for (const struct code *part = function->parts; part < function->parts + function->part_count; part++)
        if (address - part->address < part->size)
            return part;
    return NULL;
}

bool function_dominates(const struct function *function, uint32_t dominator, uint32_t block);

/* The place of an address, as linked, in the function's segment. */
static inline struct place function_place(const struct function *function, uint64_t address)
{
    return (struct place){ function->place.image, function->place.offset + address - function->entry };
}
