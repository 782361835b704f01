/* A timer sample's callers, from its registers and its copy of the stack.
 *
 * The kernel follows frame pointers, so it skips the caller of a function that has no frame. */
#pragma once

#include "decode/decoder.h"
#include "decode/timer/solve.h"
#include "decode/unwinder.h"

/* Adds to the chain of `access`, which samples_next has just filled, the callers that the kernel's lacks. */
void unwinder_complete(struct unwinder *unwinder, struct decode_worker *worker, const struct isa *isa,
                       const struct cells *cells, struct access *access, uint64_t user_pc);
