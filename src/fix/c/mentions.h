/* The mentions of the family's types: what they declare, and what they make. */
#pragma once

#include "fix/c/tracker.h"

/* Takes a struct into the family. */
void mentions_add_record(struct tracker *tracker, const struct c_declaration *record);
/* Takes in what is declared with a type. Its mentions in expressions wait until all such names are known. */
void mentions_follow_type(struct tracker *tracker, struct tracked type);
/* Follows those. False if there were none. */
bool mentions_follow_pending(struct tracker *tracker);
