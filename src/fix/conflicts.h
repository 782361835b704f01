/* False sharing, pair by pair. Two accesses that disturb each other part ways at some level of the program's
 * declarations, and that level says what to change. */
#pragma once

#include "findings/naming.h"

struct conflict {
    enum pattern pattern;
    const struct memory_ref *low, *high; /* by field, or else by place in the line */
    const struct type *type;             /* the struct of the fields, or the type of the elements or blocks */
    const struct member *members[2];     /* the two fields */
    const struct type *array;            /* of the elements, if its type is known */
    uint64_t start;                      /* the address of the struct of the fields */
    double weight;
};

struct conflicts {
    VEC(struct conflict) list;       /* the most telling first */
    VEC(struct conflict) companions; /* fields that travel together, and would be slower apart */
};

struct conflicts conflicts_find(const struct naming *naming);
void conflicts_free(struct conflicts *conflicts);

/* Whether two references are to the same bytes; or, over many lines, to the same field of any object. */
bool conflicts_same_field(const struct naming *naming, const struct memory_ref *a,
                          const struct memory_ref *b);
