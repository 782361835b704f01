/* Python's objects in words. */
#pragma once

#include "base/arena.h"
#include "target/scripts.h"

/* "a Tariff", "class Status", or with `quote` around the path: "`WEIGHTS` (a list)". */
const char *python_phrase(struct arena *arena, const struct script_object *object, const char *quote);
