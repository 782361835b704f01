/* Finds how a program reaches some objects: `Status.OK`, `shared.services[]`. The search is a short one. It
 * tries the globals of some frames first, then their locals, and last the modules that these lead to. */
#pragma once

#include "record/python/runtime.h"

#include <stddef.h>

struct python_path {
    uint64_t key;                   /* the object's address */
    char text[PY_TEXT_SIZE];        /* empty if none was found */
    char owner[MEMORY_STRING_SIZE]; /* if the path ends at an object that has this one inside: its type */
    bool is_local, is_imported;     /* it begins at a local variable; it leads through a module */
};

/* `wanted` is a table of such, with their keys. */
void python_paths_find(struct python_runtime *runtime, const uint64_t *frames, size_t frame_count,
                       struct table *wanted);
