/* One place in a function that is being tracked: what is known there, and stepping past it. Internal to
 * symbols/; see names/dwarf/dataflow.h. */
#pragma once

#include "code/function.h"
#include "names/dwarf/locations.h"
#include "names/dwarf/value.h"

/* An instruction's unknowns are for its registers, its memory operands and its effects, in that order. */
enum {
    FIRST_OPERAND_UNKNOWN = ISA_REGISTER_LIMIT,
    FIRST_EFFECT_UNKNOWN = FIRST_OPERAND_UNKNOWN + ISA_MAX_MEMORY,
    UNKNOWNS_PER_EFFECT = 4,
    UNKNOWNS_PER_INSTRUCTION = FIRST_EFFECT_UNKNOWN + UNKNOWNS_PER_EFFECT * ISA_MAX_EFFECTS,
};

struct block_facts {
    struct state state; /* at its start */
    VEC(const struct location *) locations;
    bool is_reached, is_pending;
    bool has_frame_rule;
    unsigned frame_register;
    int64_t frame_displacement;
};

/* Stack memory whose address went where the tracker does not follow. */
struct escape {
    struct {
        uint64_t base, constant;
    } key;
    uint64_t size;
};

struct global {
    uint64_t key; /* a linked address */
    struct pointee object;
};

struct tracker {
    struct binary *binary;
    const struct isa *isa;
    enum language language;
    struct function function;
    struct locations locations;
    struct block_facts *blocks;
    struct origin *origins; /* of what each instruction loads or is returned: ISA_MAX_MEMORY for each */
    struct table escapes, globals;
};

/* Just before one instruction. */
struct point {
    struct tracker *tracker;
    struct binary *binary;
    const struct function *function;
    const struct instruction *instruction;
    size_t block;
    struct state state;
};

size_t point_index(const struct point *point);
uint32_t point_unknown(const struct point *point, unsigned which);

bool point_is_live(const struct point *point, const struct location *location);

#define EACH_LIVE_LOCATION(location, point)                                                         \
    VEC_EACH(entry_, &(point)->tracker->blocks[(point)->block].locations)                           \
        for (const struct location *location = *entry_; location && point_is_live(point, location); \
             location = NULL)

/* What a location says of the value in its register, if anything. */
struct pointee point_stated_by(const struct point *point, const struct location *location);
/* How far an address lies past the start of a location in the stack. */
bool point_distance_in_stack(const struct point *point, const struct location *location,
                             const struct value *address, int64_t *distance);
/* The variable at an address in the stack, and how many of its bytes are left from there. */
struct pointee point_local(const struct point *point, const struct value *address, uint64_t *bytes_left);

/* A TERM_REGISTER, before its shift. */
struct value point_register(const struct point *point, struct term term, uint32_t fresh);
/* The address of a memory operand. */
struct value point_address(struct point *point, const struct memory_operand *memory);
/* A register plus an offset and an unknown multiple of `stride`. */
struct value point_register_plus(struct point *point, unsigned number, uint64_t offset, uint64_t stride);

/* The outermost object that certainly holds `size` bytes at an address. Fills `access` as pointee_settle. */
bool point_object(struct point *point, const struct value *address, uint64_t size, struct pointee *object,
                  struct typed_access *access);

/* These three need only the instruction, not the state. */

/* What the instruction calls, if that is fixed: a linked address, or else 0; and its name, if it goes by the
 * dynamic linker, or else NULL. */
uint64_t point_callee(struct point *point, const char **raw_name);
/* The description of that function. */
bool point_callee_die(struct point *point, Dwarf_Die *callee);
/* False only if it is known never to. */
bool point_call_returns(struct point *point);

/* names/dwarf/execute.c */

/* Adds what DWARF says of the registers in `changed`, and what it begins to say here. */
void point_apply_locations(struct point *point, uint32_t changed);
/* Gives the state the instruction's effects. Returns the registers that changed. */
uint32_t point_execute(struct point *point);
