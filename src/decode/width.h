/* What a hardware sample leaves out, from its instruction: how many bytes it uses, and how. */
#pragma once

#include "decode/trace.h"

struct access_shape {
    uint8_t size; /* as in struct access */
    uint8_t op;   /* enum access_op */
};

/* Decodes the instruction at `place`. `sampled_op` is what the sampler said, or 0: it chooses between the
 * operands of an instruction that has two. False if the code is missing, or uses no memory in that way. */
bool access_shape_at(const struct trace *trace, struct place place, unsigned sampled_op,
                     struct access_shape *shape);
