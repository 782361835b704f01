/* Edits for Go, which cannot align, and pads instead. */
#pragma once

#include "fix/edits.h"

/* Puts a line's bytes before each of some members; or at the end, if there are none. */
bool go_pad_type(struct editor *editor, const struct type *type, const struct member *const *members,
                 size_t count);
