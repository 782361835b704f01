/* Edits that make the allocations of C and C++ follow a type's new size and alignment. */
#pragma once

#include "fix/c/uses.h"

/* For a struct that grows to `new_size`. Unless it is `padded`, they become aligned too. */
bool c_adapt_allocations(struct editor *editor, const struct c_uses *uses, const struct type *type,
                         uint64_t new_size, bool padded);
/* Keeps the blocks from one call off each other's lines. */
bool c_part_blocks(struct editor *editor, const struct location *call);
