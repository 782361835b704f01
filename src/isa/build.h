/* How the decoders of isa/ put an instruction together. */
#pragma once

#include "isa/isa.h"

static inline struct term term_register(unsigned number, unsigned size)
{
    return (struct term){ .kind = TERM_REGISTER, .number = number, .size = size };
}

static inline struct term term_constant(int64_t value)
{
    return (struct term){ .kind = TERM_CONSTANT, .size = 8, .value = value };
}

static inline struct term term_address(uint64_t address)
{
    return (struct term){ .kind = TERM_ADDRESS, .size = 8, .value = (int64_t)address };
}

static inline struct term term_memory(unsigned operand, unsigned offset, unsigned size)
{
    return (struct term){ .kind = TERM_MEMORY, .number = operand, .size = size, .value = offset };
}

static inline struct term term_signed(struct term term)
{
    term.is_signed = true;
    return term;
}

static inline void add_effect(struct instruction *instruction, struct effect effect)
{
    instruction->effects[instruction->effect_count++] = effect;
    if (effect.target.kind == TERM_REGISTER)
        instruction->written |= register_bit(effect.target.number);
}

static inline void add_move(struct instruction *instruction, struct term target, struct term source)
{
    add_effect(instruction, (struct effect){ OPERATION_MOVE, target, source });
}

/* Adds a constant to a whole register. */
static inline void add_step(struct instruction *instruction, unsigned number, int64_t step)
{
    struct term whole = term_register(number, 8);
    add_effect(instruction, (struct effect){ OPERATION_ADD, whole, whole, term_constant(step) });
}
