/* Where the memory that a program takes for the type comes from. */
#pragma once

#include "fix/c/tracker.h"

/* Checks that an expression gives only objects of the family, new memory from a known allocator, or NULL.
 * `wanted` is what it is taken for. Without `is_forced`, the compiler has checked the types as far as its
 * language does. */
void inflow_check(struct tracker *tracker, struct c_span span, struct c_value wanted, bool is_forced);
/* Whether what is given to a name with this value needs that check. */
bool inflow_matters(const struct tracker *tracker, const struct c_declaration *declaration,
                    struct c_value value);
/* Checks its initialiser, or each argument for it if it is a parameter. */
void inflow_check_declaration(struct tracker *tracker, const struct c_declaration *declaration,
                              struct c_value value);
/* Checks the items of initialiser lists, in the files that were read. */
void inflow_check_lists(struct tracker *tracker);
