/* What the unwind tables say about finding a function's caller. */
#pragma once

#include "symbols/symbols.h"

enum saved_place {
    SAVED_ELSEWHERE,
    SAVED_UNCHANGED, /* the register still holds the caller's value */
    SAVED_IN_FRAME,
};

struct saved_register {
    enum saved_place place;
    int64_t offset; /* from the frame's address */
};

/* The frame's address, which is the caller's stack pointer, is the register `base` plus `offset`. */
struct unwind_rule {
    unsigned base;
    int64_t offset;
    struct saved_register return_address, frame_pointer;
};

/* Registers have their DWARF numbers. False if there is no rule at the place, or none so simple. */
bool symbols_unwind_rule(struct symbols *symbols, struct place place, unsigned frame_pointer,
                         struct unwind_rule *rule);
