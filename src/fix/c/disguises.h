/* Uses of a name that the text does not spell as one: pasted together by a macro, or in a string for the
 * assembler. */
#pragma once

#include "fix/c/tracker.h"

/* Doubts those that may be of a name which the tracker has followed. */
void disguises_check(struct tracker *tracker);
