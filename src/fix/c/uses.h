/* Whether the layout of a C or C++ type can change without harm.
 *
 * Every mention of the type, of the types that contain it, and of each name that can hold one of their
 * objects is looked at, and must be of a kind that is known to be safe. Anything else is a doubt, with its
 * file and line. */
#pragma once

#include "fix/c/tracker.h"

struct c_uses {
    const struct c_declaration *record;
    VEC(struct c_call) allocations;
    /* Why an object may not be aligned even if the type asks for it, as a clause; or NULL. */
    const char *misaligned;
    bool is_indexed; /* some pointer may lead to more than one object */
    bool has_new;    /* C++ allocates some */
};

/* Any fault or doubt goes to the editor. */
struct c_uses c_uses_of_type(struct editor *editor, const struct type *type);
void c_uses_free(struct c_uses *uses);

/* Whether no code reaches from one element of an array to another. Each span is an expression for one
 * element. */
bool c_uses_keep_to_elements(struct editor *editor, const struct c_span *elements, size_t count);
