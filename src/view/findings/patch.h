/* The findings' edits as a unified diff. */
#pragma once

#include "findings/findings.h"

#include <stdio.h>

/* Prints nothing if there are none. Each finding that is left out gets a note with the reason. */
void findings_print_patch(FILE *out, const struct explanation *explanation,
                          const struct source_access *sources, struct notes *notes);
