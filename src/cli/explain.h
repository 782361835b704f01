/* What `explain` shares with `run`: its options, and its work. */
#pragma once

#include "cli/gain.h"
#include "compare/gate.h"

#include <stdio.h>

struct explain {
    struct input input;
    struct explain_options options;
    const struct report_format *format; /* NULL unless it was given */
    const char *output_path;
    bool layout;
    struct gate gate;
    const struct gain_request *gain; /* to measure before the report is written, or NULL */
};

#define EXPLAIN_INIT ((struct explain){ .options = EXPLAIN_DEFAULTS })

struct option_group explain_output_options(struct explain *explain);

/* Whether the options agree and the report can be written: STATUS_CONTINUE, or the status to exit with. */
int explain_check(const struct explain *explain, const struct command *command);
/* Explains the input and writes the report. Returns the status to exit with. */
int explain_run(struct explain *explain);
void explain_free(struct explain *explain);

/* Whether the path has the suffix of a format of findings. */
bool explain_names_report(const char *path);

/* The format that the options ask for, and printing in it. */
const char *explain_format_name(const struct explain *explain);
void explain_print(FILE *out, const struct explanation *explanation, struct explain *explain);
