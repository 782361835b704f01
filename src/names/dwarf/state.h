/* One place in a function that is being analysed: what is known there, and stepping past it. Internal to
 * names/; see names/dwarf/dataflow.h. */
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
    VEC(const struct variable_location *) locations;
    uint32_t ways_in, first_case; /* the latter indexes the function's cases */
    bool is_reached, is_pending;
    bool has_frame_rule;
    unsigned frame_register;
    int64_t frame_displacement;
};

/* Stack memory whose address went where the analysis does not follow. */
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

struct dataflow {
    struct binary *binary;
    const struct isa *isa;
    enum language language;
    Dwarf_Die die;                      /* zeroed without debug information */
    const struct kernel_function *kept; /* in its place, with the addresses of the recorded run; or NULL */
    struct code_store store;
    struct function_reader reader;
    struct function *function;
    struct locations locations;
    struct block_facts *blocks;
    struct pointer_origin
        *origins; /* of what each instruction loads or is returned: ISA_MAX_MEMORY for each */
    struct table escapes, globals;
};

/* Just before one instruction. */
struct evaluator {
    struct dataflow *dataflow;
    struct binary *binary;
    const struct function *function;
    const struct instruction *instruction;
    uint32_t index, block; /* of the instruction */
    struct state state;
};

uint32_t evaluator_unknown(const struct evaluator *evaluator, unsigned which);

bool evaluator_is_live(const struct evaluator *evaluator, const struct variable_location *location);

#define EACH_LIVE_LOCATION(location, evaluator)                                    \
    VEC_EACH(entry_, &(evaluator)->dataflow->blocks[(evaluator)->block].locations) \
        for (const struct variable_location *location = *entry_;                   \
             location && evaluator_is_live(evaluator, location); location = NULL)

/* What a location says of the value in its register, if anything. */
struct pointee evaluator_stated_by(const struct evaluator *evaluator,
                                   const struct variable_location *location);
/* How far an address lies past the start of a location in the stack. */
bool evaluator_distance_in_stack(const struct evaluator *evaluator, const struct variable_location *location,
                                 const struct value *address, int64_t *distance);
/* The variable at an address in the stack, and how many of its bytes are left from there. */
struct pointee evaluator_local(const struct evaluator *evaluator, const struct value *address,
                               uint64_t *bytes_left);

/* A TERM_REGISTER, before its shift. */
struct value evaluator_register(const struct evaluator *evaluator, struct term term, uint32_t fresh);
/* The address of a memory operand. */
struct value evaluator_address(struct evaluator *evaluator, const struct memory_operand *memory);
/* A register plus an offset and an unknown multiple of `stride`. */
struct value evaluator_register_plus(struct evaluator *evaluator, unsigned number, uint64_t offset,
                                     uint64_t stride);

/* The outermost object that certainly holds `size` bytes at an address. Fills `access` as pointee_settle. */
bool evaluator_object(struct evaluator *evaluator, const struct value *address, uint64_t size,
                      struct pointee *object, struct typed_access *access);

/* The entry of the function around an address, and its description or a zeroed one. False if none is known.
 */
bool locate_function(struct binary *binary, uint64_t address, uint64_t *entry, Dwarf_Die *die);

/* These three need only the instruction, not the state. */

/* What the instruction calls, if that is fixed: a linked address, or else 0; and its name, if it goes by the
 * dynamic linker, or else NULL. */
uint64_t evaluator_callee(struct evaluator *evaluator, const char **raw_name);
/* The description of that function. */
bool evaluator_callee_die(struct evaluator *evaluator, Dwarf_Die *callee);
/* False only if it is known never to. */
bool evaluator_call_returns(struct evaluator *evaluator);

/* names/dwarf/execute.c */

/* Adds what DWARF says of the registers in `changed`, and what it begins to say here. */
void evaluator_apply_locations(struct evaluator *evaluator, uint32_t changed);
/* Gives the state the instruction's effects. Returns the registers that changed. */
uint32_t evaluator_execute(struct evaluator *evaluator);
