/* What the files of the AArch64 decoder share. Names of fields are those of the Arm manual. */
#pragma once

#include "isa/build.h"

enum {
    LINK_REGISTER = 30,
    STACK_POINTER = 31, /* which in most fields stands for the zero register */
};

struct decoding {
    uint32_t word;
    struct instruction *instruction;
    char *text; /* NULL unless it is wanted */
};

/* The words with `bits` under `mask`. In a table, the first that matches decodes. */
struct encoding {
    uint32_t mask, bits;
    void (*decode)(const struct decoding *decoding);
};

/* Each ends with an encoding that matches all. */
extern const struct encoding aarch64_memory_encodings[], aarch64_arithmetic_encodings[];

/* Appends to the text. Besides %s, and %d and %a (an address) of an int64_t, the format has registers by
 * their number: %x, %w, and with 31 as the stack pointer %X. %r and %R take first whether it is 64 bits wide.
 */
void aarch64_say(const struct decoding *decoding, const char *format, ...);

static inline unsigned field(const struct decoding *decoding, unsigned high, unsigned low)
{
    return decoding->word >> low & ((1U << (high - low + 1)) - 1);
}

static inline int64_t signed_field(const struct decoding *decoding, unsigned high, unsigned low)
{
    return (int32_t)(decoding->word << (31 - high)) >> (31 - high + low);
}

static inline bool bit(const struct decoding *decoding, unsigned position)
{
    return decoding->word >> position & 1;
}

/* The register whose number begins at a bit. */
static inline unsigned register_at(const struct decoding *decoding, unsigned low)
{
    return field(decoding, low + 4, low);
}

enum {
    RD = 0, /* also Rt */
    RN = 5,
    RA = 10, /* also Rt2 */
    RM = 16, /* also Rs */
};

static inline struct term register_or_zero(unsigned number, unsigned size)
{
    return number == STACK_POINTER ? term_constant(0) : term_register(number, size);
}

/* Gives a register, unless it is the zero register, a value that no effect describes. */
static inline void spoil(const struct decoding *decoding, unsigned number)
{
    decoding->instruction->written |= number == STACK_POINTER ? 0 : register_bit(number);
}

/* Decoders for the instructions of which only this matters. The first two may set the flags. */

static inline void leaves_registers_alone(const struct decoding *decoding)
{
    decoding->instruction->writes_flags = true;
}

static inline void writes_destination(const struct decoding *decoding)
{
    decoding->instruction->writes_flags = true;
    spoil(decoding, register_at(decoding, RD));
}

static inline void writes_destination_or_stack_pointer(const struct decoding *decoding)
{
    decoding->instruction->written |= register_bit(register_at(decoding, RD));
}

/* Drops an effect on the zero register. */
static inline void assign(const struct decoding *decoding, struct effect effect)
{
    if (effect.target.kind != TERM_CONSTANT)
        add_effect(decoding->instruction, effect);
}

/* A register under one of the extensions UXTB to SXTX. */
static inline struct term extended_register(unsigned number, unsigned option, unsigned shift)
{
    if (number == STACK_POINTER)
        return term_constant(0);
    return (struct term){ TERM_REGISTER, number, 1 << (option & 3), option >> 2, (int8_t)shift };
}

extern const char *const aarch64_extensions[8];
