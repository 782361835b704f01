/* Edits that align the declarations of C and C++. */
#pragma once

#include "fix/edits.h"

/* "alignas(64)"; or for a bit-field, which cannot take that, the attribute of gcc and clang. */
const char *c_alignment(const struct editor *editor, bool as_attribute);

bool c_align_member(struct editor *editor, const struct member *member);
/* A struct of the user's. */
bool c_align_type(struct editor *editor, const struct type *type);
bool c_align_variable(struct editor *editor, const struct variable *variable);
/* Puts each element of a static array in an aligned struct, and adds `.value` to each use. */
bool c_wrap_elements(struct editor *editor, const struct variable *variable);
