/* The findings of an input, which is a recording or the JSON that `explain` saved. */
#pragma once

#include "cli/input.h"
#include "findings/findings.h"

/* Whether the input is saved findings. It takes nothing from a pipe. */
bool load_is_saved(const char *path);

/* Fills a zeroed explanation, and prints the notes of reading. Saved findings are taken as they are, whatever
 * the options. Free the explanation even after a failure. */
bool load_findings(struct explanation *explanation, struct input *input, const char *path,
                   const struct explain_options *options, struct error *error);
