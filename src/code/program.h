/* The functions of a recording's images, each read once. */
#pragma once

#include "code/function.h"

/* Set the reader's `isa` and `store`, and zero the rest. For one thread at a time. */
struct program {
    struct function_reader reader;
    struct table functions, callees;
    size_t bytes_seen, largest_step; /* of the arena, by program_limit */
};

void program_free(struct program *program);
/* Forgets all functions if they take more than `bytes`. It leaves room for a few of the largest, so that a
 * huge one is not read again and again. */
void program_limit(struct program *program, size_t bytes);

/* The function around a place, and the index of the instruction that begins there. All the code between two
 * known functions counts as one, with many roots. NULL if the code is missing, or no instruction begins
 * there. */
struct function *program_function(struct program *program, struct place place, uint32_t *index);

/* The function that a direct call in `caller` leads to the start of, or NULL. Also NULL for a long one, which
 * takes time to read and has its own prologue and epilogue between its work and the caller's. */
struct function *program_callee(struct program *program, const struct function *caller,
                                const struct instruction *call);
