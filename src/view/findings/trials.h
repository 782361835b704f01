/* What `c2c fix` tried. */
#pragma once

#include "compare/trial.h"

#include <stdio.h>

/* As text, each trial is printed when it is over, and the summary last. */
void trials_print_one(FILE *out, const struct trials *trials, size_t index);
void trials_print_summary(FILE *out, const struct trials *trials);

void trials_print_json(FILE *out, const struct trials *trials);
