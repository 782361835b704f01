/* Edits that put each element of an array or a vector in a struct of its own, and add `.value` to each use.
 */
#pragma once

#include "fix/edits.h"

bool c_wrap_elements(struct editor *editor, const char *name, struct source_position declared);
