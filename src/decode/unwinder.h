/* Walks from a thread's registers to its callers, through a copy of its stack and the unwind tables. */
#pragma once

#include "decode/access.h"
#include "isa/isa.h"
#include "symbols/symbols.h"
#include "target/resolver.h"

/* The rules that one thread of c2c has looked up. A zeroed one is empty. */
struct unwinder {
    struct table rules;
    struct recent_rule *recent; /* by process and address, which saves resolving it */
};

void unwinder_free(struct unwinder *unwinder);

/* The registers that lead from one frame to the next. 0 stands for unknown. */
struct frame_state {
    uint64_t pc, stack_pointer, frame_pointer, link;
};

/* One walk. Fill in all but `rule`. */
struct unwinding {
    struct unwinder *unwinder;
    struct symbols *symbols;
    struct resolver *resolver;
    const struct isa *isa;
    int32_t pid;
    uint64_t time;
    const uint8_t *stack;
    uint64_t stack_address, stack_size;
    struct frame_state state;
    const struct recent_rule *rule;
};

/* Makes `state` the caller's. False, with `state` as it was, if the caller cannot be found. */
bool unwinding_step(struct unwinding *walk);
/* After a step that failed: whether it had its rule and its registers, so that only the copy was too short.
 */
bool unwinding_lacked_stack(const struct unwinding *walk);

/* The `stack` of an access. Only a stack that the program allocated can go from thread to thread, so any
 * other gives 0. */
uint32_t unwinder_stack_of(struct resolver *resolver, const struct access *access, uint64_t stack_pointer);
