/* What `c2c dump` prints: a line for each access, or the number of records of each type. */
#pragma once

#include "decode/trace.h"

#include <stdio.h>

enum access_format {
    ACCESS_FORMAT_TEXT,
    ACCESS_FORMAT_CSV,
    ACCESS_FORMAT_JSONL,
};

/* In the file's order, which is not that of time. Stops early if `out` fails. Tells how many it printed. */
bool accesses_print(FILE *out, struct trace *trace, enum access_format format, uint64_t *count,
                    struct error *error);

void accesses_print_record_counts(FILE *out, const struct recording *recording);
