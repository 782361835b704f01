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
    double weight;
};

struct conflicts {
    VEC(struct conflict) list; /* the most telling first */
};

struct conflicts conflicts_find(const struct naming *naming);
void conflicts_free(struct conflicts *conflicts);

/* Whether any access of the finding writes a reference's field, and whether several threads do at once. */
bool conflicts_is_written(const struct naming *naming, const struct memory_ref *ref);
bool conflicts_has_several_writers(const struct naming *naming, const struct memory_ref *ref);
