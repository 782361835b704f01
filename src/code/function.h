/* A function's machine code, decoded and cut into basic blocks. Internal to symbols/. */
#pragma once

#include "isa/isa.h"
#include "symbols/binary.h"

struct block {
    size_t first, count; /* of its instructions */
    VEC(size_t) successors;
    size_t predecessor_count;
};

struct function {
    uint64_t entry;
    Dwarf_Die die;                        /* zeroed without debug information */
    VEC(struct instruction) instructions; /* by address; cold parts too */
    VEC(struct block) blocks;
};

/* NULL if the binary is missing, or its instructions cannot be decoded. */
const struct isa *binary_isa(const struct binary *binary);

/* Sets `entry` and `die` alone, which is quick. False if no function is known at the address. */
bool function_locate(struct binary *binary, uint64_t address, struct function *function);
/* Adds the instructions: none, for a function of more than MAX_FUNCTION_BYTES. */
void function_decode(struct binary *binary, const struct isa *isa, struct function *function);
/* Adds the blocks. A very long one is cut into several. */
void function_find_blocks(struct binary *binary, struct function *function);
void function_free(struct function *function);

/* The index of the first instruction that ends after `address`, or their count. */
size_t function_instruction_at(const struct function *function, uint64_t address);
/* The index of an instruction's block. */
size_t function_block_of(const struct function *function, size_t instruction);
