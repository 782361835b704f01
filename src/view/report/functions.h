/* perf's function table as text: readers, the writers that each one meets, and the lines where they meet. */
#pragma once

#include "view/report/layout.h"

#include <stdio.h>

/* The report's rows must be told apart by code. */
void functions_print(FILE *out, const struct report *report, const struct table_style *style);

/* The function of a row as the Symbol column has it, uncut. */
const char *functions_name(struct arena *arena, const struct report_row *row);
