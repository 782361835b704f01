/* What is known of the registers and the stack at one point of a function, without running it. Internal to
 * names/. */
#pragma once

#include "isa/isa.h"
#include "names/dwarf/pointee.h"

/* An unknown is a number that stands for some value: 0 for none, one of these, or one made for an instruction
 * or for a place where paths meet. */
enum {
    UNKNOWN_IMAGE = 1, /* where the binary was loaded */
    UNKNOWN_ENTRY = 2, /* plus a register's number: what it held when the function began */
    UNKNOWN_FIRST_FREE = UNKNOWN_ENTRY + ISA_REGISTER_LIMIT,
    UNKNOWN_BOOLEAN = 1 << 28,     /* a flag on an index that is 0 or 1 */
    UNKNOWN_SUM = 1 << 29,         /* a flag on one that is named after two others */
    UNKNOWN_STACK = 1 << 30,       /* a flag on an address in the stack */
    UNKNOWN_FRAME = UNKNOWN_STACK, /* the canonical frame address */
};

/* base + scale * index + constant, in arithmetic that wraps. */
struct value {
    uint32_t base, index; /* unknowns */
    uint64_t scale, constant;
    struct pointee pointee;
};

/* In all of these, `fresh` is the unknown to use where the result needs a new one. */
struct value value_add(struct value a, struct value b, uint32_t fresh);
/* To the left, or if `shift` is negative to the right. */
struct value value_shift(struct value value, int shift, uint32_t fresh);
struct value value_operate(enum operation operation, struct value a, struct value b, uint32_t fresh);
/* One or the other. It may use `fresh` + 1 too. */
struct value value_join(const struct value *a, const struct value *b, uint32_t fresh);
/* The step of the unknown part; 0 without an index. */
uint64_t value_stride(const struct value *value);

static inline bool value_is_constant(const struct value *value)
{
    return !value->base && !value->scale;
}

static inline bool value_is_in_stack(const struct value *value)
{
    return value->base & UNKNOWN_STACK;
}

enum {
    MAX_SLOTS = 32,
    UNKNOWNS_PER_STATE = 2 * (ISA_REGISTER_LIMIT + MAX_SLOTS),
};

/* Eight bytes of memory at base + constant. */
struct slot {
    uint32_t base; /* 0 if the slot is free */
    uint64_t constant;
    struct value value;
};

struct state {
    struct value registers[ISA_REGISTER_LIMIT];
    struct slot slots[MAX_SLOTS];
    unsigned next_slot; /* to be reused when none is free */
};

/* NULL if nothing is known of the bytes there. */
struct slot *state_slot(struct state *state, uint32_t base, uint64_t constant);
void state_store(struct state *state, const struct value *address, struct value value);
/* Forgets the slots that overlap `size` bytes at an address. */
void state_forget(struct state *state, uint32_t base, uint64_t constant, uint64_t size);
void state_forget_outside_stack(struct state *state);

/* Applies a declared type of `value` to every register and slot that holds it, or an address just past it. */
void state_learn(struct state *state, struct value value, struct pointee stated);

/* Keeps what is true on both paths, and tells whether that changed `into`. It may use UNKNOWNS_PER_STATE
 * unknowns from `fresh` on. */
bool state_join(struct state *into, struct state *other, uint32_t fresh);
bool state_equal(const struct state *a, const struct state *b);
