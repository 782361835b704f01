/* From the registers and the stack of a sample to the cells that a plan reads. */
#pragma once

#include "decode/timer/solve.h"

/* Where an event's samples hold each register: the offset in their block. For the flags, -1 is none. */
struct register_layout {
    int16_t registers[ISA_REGISTER_LIMIT], flags;
    bool recorded[ISA_REGISTER_LIMIT];
};

/* `mask` is an event's sample_regs_user. */
struct register_layout register_layout_of(const struct isa *isa, uint64_t mask);

/* The sample must have user registers. The cells then point into its stack. */
void cells_load(struct cells *cells, const struct isa *isa, const struct register_layout *layout,
                const struct sample *sample);
