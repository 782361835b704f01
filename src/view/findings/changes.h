/* A diff, for people and for scripts. */
#pragma once

#include "compare/diff.h"

#include <stdio.h>

void changes_print_text(FILE *out, const struct diff *diff, bool colour);
void changes_print_json(FILE *out, const struct diff *diff);
