/* The types of languages and their libraries that are not shown as they are declared. Internal to symbols/.
 */
#pragma once

#include "symbols/dwarf/types.h"

struct library_type {
    const char *pattern; /* of the name, for fnmatch */
    enum type_class class;
    bool is_wrapper;    /* it has the shape of its one member; otherwise it is a leaf */
    uint8_t most_bytes; /* keeps a loose pattern off a program's own types; 0 for any size */
};

/* NULL for an ordinary type. */
const struct library_type *library_type_find(const char *name, uint64_t size);
