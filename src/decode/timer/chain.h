/* A timer sample's callers, from its registers and its copy of the stack.
 *
 * The kernel follows frame pointers, so it skips the caller of a function that has no frame. */
#pragma once

#include "decode/decoder.h"
#include "decode/timer/solve.h"

/* One for each worker. A zeroed one is empty. */
struct unwinder {
    struct table rules;
    struct recent_rule *recent; /* by process and address, which saves resolving it */
};

void unwinder_free(struct unwinder *unwinder);

/* Adds to the chain of `access`, which samples_next has just filled, the callers that the kernel's lacks. */
void unwinder_complete(struct unwinder *unwinder, struct decode_worker *worker, const struct isa *isa,
                       const struct cells *cells, struct access *access);
