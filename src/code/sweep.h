/* One pass over a function's instructions, for code/function.c: its jumps, and the ways in that they do not
 * show. */
#pragma once

#include "code/function.h"

/* What is kept of each instruction. */
struct outline {
    uint64_t address, target;
    uint32_t written;
    uint8_t flow;
    bool has_target, falls_through, is_padding, begins_block, is_root;
};

/* What may be the table of a switch: each entry leads to `origin` + (entry << shift). */
struct jump_table {
    uint64_t address, origin;
    uint8_t entry_size, shift;
    bool is_signed;
    uint32_t mention; /* the instruction that shows it */
};

/* A zeroed one is empty. */
struct linear_sweep {
    VEC(struct outline) outlines;
    VEC(struct jump_table) tables;
    VEC(struct case_edge) cases; /* between instructions */
    uint32_t indirect_jumps, last_indirect_jump;
    bool sets_frame_pointer, reuses_frame_pointer;
    bool copies_stack_pointer, copies_frame_pointer; /* or takes an address from it */

    uint64_t end;                           /* of the last instruction, if the next can follow it */
    uint64_t addresses[ISA_REGISTER_LIMIT]; /* the last that each register was given as a constant */
    struct jump_table last_load;
};

/* In a function, it ends early at bytes that are no instruction. */
void sweep_code(struct linear_sweep *sweep, const struct function_reader *reader, const struct code *code);
void sweep_free(struct linear_sweep *sweep);

/* Finds the cases of switches. Marks as roots those, the entry, and where the function's other part jumps in.
 * Too many roots only make what is known less certain. */
void sweep_mark_entries(struct linear_sweep *sweep, const struct function *function);
