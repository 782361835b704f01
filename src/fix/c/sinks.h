/* The variables, parameters and library functions that a value is handed to. */
#pragma once

#include "fix/c/tracker.h"

/* Gives a value to a declaration. False, with a doubt, if that would hide what it is. */
bool sink_give(struct tracker *tracker, const struct c_declaration *target, struct c_value value,
               const struct token *at);
/* The same for whatever a name may mean. */
void sink_assign(struct tracker *tracker, const struct token *name, struct c_value value,
                 const struct token *at);
/* The same for an argument, which begins at `first`, or an item of a list. True if the call's result has to
 * do with it too: that is then `value`. */
bool sink_pass(struct tracker *tracker, const struct token *first, struct c_value *value);
/* The same for a field or an element itself, which only a reference or a macro takes as it is. */
void sink_bind(struct tracker *tracker, const struct c_declaration *target, struct c_value place);
void sink_bind_argument(struct tracker *tracker, const struct token *first, struct c_value place);
/* Whether the program defines a function, and does not just declare it. */
bool sink_is_defined(const struct c_declaration *callable);
