/* Edits that make the allocations of C and C++ aligned. */
#pragma once

#include "fix/edits.h"

/* All else that must hold or change when a struct becomes aligned, and grows to `new_size`. */
bool c_align_objects(struct editor *editor, const struct type *type, uint64_t new_size);
/* Gives the blocks from one call whole lines. */
bool c_align_blocks(struct editor *editor, const struct location *call);
