/* Writes the intervals of `c2c top`, in the formats of `explain`. */
#pragma once

#include "cli/explain.h"
#include "view/top/history.h"

/* Whether standard output can take one interval after another in the format. */
bool top_output_is_streamed(const struct explain *explain);

/* Adds an interval to standard output, or replaces the report's file with it. */
bool top_output_write(const struct explain *explain, struct interval *interval, struct error *error);
/* Into a new file in the current directory. Returns what to tell the user; the caller frees it. */
char *top_output_save(struct interval *interval, bool as_page);
/* Prints the notes that `before`, which may be NULL, did not have. */
void top_output_notes(const struct explain *explain, const struct interval *interval,
                      const struct interval *before);
