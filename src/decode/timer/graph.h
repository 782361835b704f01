/* The control flow of the functions that timer samples fall in: which instruction can run before which. */
#pragma once

#include "base/arena.h"
#include "code/bytes.h"
#include "isa/isa.h"

#define NO_BLOCK UINT32_MAX

/* Instructions that run one after the other. A call does not end a block. */
struct block {
    uint32_t first, last; /* indexes of instructions */
    uint32_t *predecessors;
    uint32_t predecessor_count;
    uint32_t successors[2]; /* or NO_BLOCK */
    uint32_t dominator;     /* the nearest block that every way here leads through, or NO_BLOCK */
    uint32_t order;         /* in reverse postorder, from 1; 0 for padding that never runs */
    uint32_t written;       /* the registers that it changes, with those that its calls may */
    bool calls;             /* a function or the kernel */
    bool is_root;           /* also entered from elsewhere: the entry, a case of a switch, a landing pad */
};

struct function {
    struct place place; /* of its first byte */
    struct code code;
    uint32_t *offsets; /* of each instruction in the code */
    uint32_t *block_of;
    const struct instruction **decoded;
    uint32_t instruction_count;
    struct block *blocks;
    uint32_t block_count;
    uint32_t *returns; /* the instructions that return */
    uint32_t return_count;
    bool jumps_away; /* so it may return through another function */
    bool is_leaf;
    bool has_frame_pointer;
    bool exposes_frame; /* it takes the address of a local, so a write through any pointer may change one */
};

/* The functions read so far. Set the first two members and zero the rest. For one thread at a time. */
struct program {
    const struct isa *isa;
    const struct code_store *store;
    uint64_t time; /* at which code is read */
    struct table functions, callees;
    struct arena arena;
};

void program_free(struct program *program);

/* The function around a place, and the index of the instruction that begins there. NULL if the function's
 * bounds are unknown, or if no instruction of it begins there. */
struct function *program_function(struct program *program, struct place place, uint32_t *index);

/* The function that a direct call in `caller` leads to the start of, or NULL. Also NULL for a long one, which
 * takes time to read and has its own prologue and epilogue between its work and the caller's. */
struct function *program_callee(struct program *program, const struct function *caller,
                                const struct instruction *call);

const struct instruction *program_instruction(struct program *program, struct function *function,
                                              uint32_t index);

/* The index of the instruction at an address as linked. False if none begins there. */
bool function_find(const struct function *function, uint64_t address, uint32_t *index);

bool function_dominates(const struct function *function, uint32_t dominator, uint32_t block);

/* The place of an address, as linked, in the function's segment. */
static inline struct place function_place(const struct function *function, uint64_t address)
{
    return (struct place){ function->place.image, function->place.offset + address - function->code.address };
}
