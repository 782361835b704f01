/* What `c2c dump` prints: a line for each access, or the number of records of each type. */
#pragma once

#include "decode/watch/bursts.h"

#include <stdio.h>

enum access_format {
    ACCESS_FORMAT_TEXT,
    ACCESS_FORMAT_CSV,
    ACCESS_FORMAT_JSONL,
};

void accesses_print_heading(FILE *out, enum access_format format);
void accesses_print_one(FILE *out, enum access_format format, const struct trace *trace,
                        struct resolver *resolver, const struct access *access);
/* A line about the burst, except in CSV, and then its hits. */
void accesses_print_burst(FILE *out, enum access_format format, const struct trace *trace,
                          struct resolver *resolver, const struct burst *burst);

void accesses_print_record_counts(FILE *out, const struct recording *recording);
