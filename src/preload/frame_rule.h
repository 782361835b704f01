/* How to get from a function's frame to its caller's, read from .eh_frame. Allocates nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The frame's address (CFA) is the stack pointer from before the call. Saved registers lie relative to it. */
struct frame_rule {
    bool from_frame_pointer; /* else from the stack pointer */
    int64_t frame_offset;
    int64_t return_address_at;
    int64_t frame_pointer_at; /* 0 if the function has left it alone */
};

/* The rule at the instruction at `address`. False if there is none, or it takes more than this can say. */
bool frame_rule_find(uintptr_t address, struct frame_rule *rule);
