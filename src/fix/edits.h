/* The changes to declarations that a fix asks for, in the program's language. */
#pragma once

#include "fix/phrases.h"

/* How a language asks for alignment. Go cannot, and pads instead. */
struct dialect {
    const char *align;    /* with the line size */
    const char *wrapper;  /* a type that gives one value a line; with the line size and its type */
    const char *allocate; /* what a heap object of an aligned type needs, or NULL */
    bool aligns_fields;   /* `align` may stand on a field or a variable, and not only on a type */
};

const struct dialect *edits_dialect(const struct advice *advice);
/* Its `align` and `wrapper`, filled in. `type` may be NULL. */
const char *edits_alignment(const struct advice *advice);
const char *edits_wrapper(const struct advice *advice, const struct type *type);

struct finding_edit edits_new(const struct advice *advice, const char *kind, const char *name,
                              struct source_position position);
struct finding_edit edits_new_field(const struct advice *advice, const char *name,
                                    const struct member *member, struct source_position position);
/* Orders struct finding_edit by line. */
int edits_compare(const void *left, const void *right);
/* Does nothing if the advice has it already. */
void edits_add(struct advice *advice, struct finding_edit edit);
