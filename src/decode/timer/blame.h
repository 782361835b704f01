/* Which accesses can have caused the stall that a sample measured. */
#pragma once

#include "decode/timer/path.h"

/* 0 if a use of memory on the path cannot have; else the higher, the likelier. `distance` is 0 for the last
 * instruction before the sample. */
unsigned blame_of(const struct isa *isa, const struct path *path, int distance,
                  const struct memory_operand *memory);

/* Whether the sample was taken at a `pause`, or just after one. */
bool blame_is_spinning(const struct path *path);

/* Whether what is to blame may lie, or have its address, far back on the path, even in the caller. */
bool blame_reaches_back(const struct isa *isa, const struct path *path);
