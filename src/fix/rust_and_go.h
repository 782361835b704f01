/* Edits for Rust and Go. Their debug information does not say where a type is declared, so it is sought in
 * the program's files, and taken only if exactly one declaration has its name and all its fields. */
#pragma once

#include "fix/edits.h"

bool rust_align_type(struct editor *editor, const struct type *type);
/* Go cannot align, and pads instead: before `member`, or at the end if that is NULL. */
bool go_pad_type(struct editor *editor, const struct type *type, const struct member *member);
