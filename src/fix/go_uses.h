/* Whether a Go struct can get a blank field without harm.
 *
 * Its values may be made, assigned, indexed, ranged over and passed to functions that name the type. Anything
 * else is a doubt: an interface shows the field to reflection, and a conversion or a literal without keys
 * counts on the list of fields. */
#pragma once

#include "fix/definition.h"

bool go_uses_allow_padding(struct editor *editor, const struct struct_definition *definition);
