/* Edits for Rust. Safe code sees a layout only in a few ways, and the program must have none that may be of
 * the type. */
#pragma once

#include "fix/edits.h"

/* The definition of a wrapper like crossbeam's, on one line. */
const char *rust_wrapper(const struct editor *editor);
/* "crossbeam_utils::CachePadded" or the like if the crate depends on it, or NULL. */
const char *rust_crossbeam(struct editor *editor);

bool rust_align_type(struct editor *editor, const struct type *type);
/* Puts fields in CachePadded, where they are declared and where they are given their values. */
bool rust_wrap_fields(struct editor *editor, const struct type *type, const struct member *const *members,
                      size_t count);
/* The same for the elements of the one `Vec` of a library's type that the program declares. Only a compiler
 * can tell that their uses still hold, so this is never more than likely. */
bool rust_wrap_elements(struct editor *editor, const struct type *type);
