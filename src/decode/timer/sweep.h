/* One pass over a function's instructions, for decode/timer/graph.c: its jumps, and the ways in that they do
 * not show. */
#pragma once

#include "decode/timer/graph.h"

/* What is kept of each instruction. */
struct outline {
    uint64_t target;
    uint32_t offset, written;
    uint8_t flow;
    bool has_target, is_padding, begins_block, is_root;
};

/* What may be the table of a switch: each entry leads to `origin` + (entry << shift). */
struct case_table {
    uint64_t address, origin;
    uint8_t entry_size, shift;
    bool is_signed;
};

/* A zeroed one is empty. */
struct sweep {
    VEC(struct outline) outlines;
    VEC(struct case_table) tables;
    bool has_indirect_jump;
    bool sets_frame_pointer, reuses_frame_pointer;
    bool copies_stack_pointer, copies_frame_pointer; /* or takes an address from it */

    uint64_t addresses[ISA_REGISTER_LIMIT]; /* the last that each register was given as a constant */
    struct case_table last_load;
};

/* Ends early at bytes that are no instruction. */
void sweep_code(struct sweep *sweep, const struct isa *isa, const struct code *code);
void sweep_free(struct sweep *sweep);

/* Marks as roots the cases of switches, and where the function's other part jumps in. Too many roots only
 * make samples less certain. */
void sweep_mark_entries(struct sweep *sweep, const struct program *program, const struct function *function);
