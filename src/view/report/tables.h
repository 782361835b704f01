/* A report as the text of `perf c2c report --stdio`. */
#pragma once

#include "view/report/layout.h"

#include <stdio.h>

/* `grouping` is the list of keys that tell rows apart, as the user gave it. */
void tables_print(FILE *out, const struct report *report, const struct table_style *style,
                  const char *grouping);

/* The keys for --fields and --sort, each with its meaning. */
void tables_print_keys(FILE *out);
