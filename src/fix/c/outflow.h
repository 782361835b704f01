/* What a program does with a value, from an expression outwards. Only what is listed here is allowed. */
#pragma once

#include "fix/c/tracker.h"

void outflow_follow(struct tracker *tracker, struct c_span span, struct c_value value);
