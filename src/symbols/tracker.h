/* Follows pointers and their types through a function. Internal to symbols/.
 *
 * DWARF says which variable is in which register or stack slot, here and there. The tracker carries that
 * along every path, through moves, loads, additions and calls, to the instructions where DWARF is silent. */
#pragma once

#include "symbols/function.h"
#include "symbols/value.h"

/* Just before one instruction. Valid until the next call of tracker_seek. */
struct point {
    struct tracker *tracker;
    struct binary *binary;
    const struct function *function;
    const struct instruction *instruction;
    size_t block;
    struct state state;
};

/* The point before the instruction that holds `address`. False if its function is unknown. */
bool tracker_seek(struct binary *binary, uint64_t address, struct point *point);
void trackers_free(struct symbols *symbols);

/* The address of a memory operand. */
struct value point_address(struct point *point, const struct memory_operand *memory);
/* A register plus an offset and an unknown multiple of `stride`. */
struct value point_register_plus(struct point *point, unsigned number, uint64_t offset, uint64_t stride);

/* The outermost object that certainly holds `size` bytes at an address. Fills `access` as pointee_settle. */
bool point_object(struct point *point, const struct value *address, uint64_t size, struct pointee *object,
                  struct typed_access *access);

/* What the instruction calls, if that is fixed: a linked address, or else 0; and its name, if it goes by the
 * dynamic linker, or else NULL. */
uint64_t point_callee(struct point *point, const char **raw_name);
