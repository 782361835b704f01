/* False sharing, pair by pair. Two neighbouring accesses that disturb each other part ways at some level of
 * the program's declarations, and that level says what to change. */
#pragma once

#include "findings/naming.h"

enum pattern {
    PATTERN_UNNAMED,
    PATTERN_FIELDS,
    PATTERN_READ_MOSTLY,
    PATTERN_LOCK_AND_DATA,
    PATTERN_ELEMENTS,
    PATTERN_GLOBALS,
    PATTERN_BLOCKS,
    PATTERN_UNALIGNED,
    PATTERN_LOCK,
    PATTERN_COUNTER,
    PATTERN_FLAG,
    PATTERN_UNKNOWN,
    PATTERN_COUNT,
};

/* Where two accesses part ways. */
struct split {
    enum pattern pattern;
    const struct memory_ref *low, *high;
    const struct type *type;     /* the struct of the fields, or the type of the elements or blocks */
    const struct member *member; /* the higher field */
};

/* The pairs of a finding, the most telling first; with `only_locks`, those of a lock and its data. The caller
 * frees them. */
struct split *splits_find(const struct naming *naming, bool only_locks, size_t *count);

/* Whether anyone writes a reference's bytes, and whether more than one thread does. */
bool splits_is_written(const struct naming *naming, const struct memory_ref *ref);
bool splits_has_several_writers(const struct naming *naming, const struct memory_ref *ref);
