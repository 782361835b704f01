/* Findings as one page that needs nothing else. The scripts in page/ draw it from the JSON form. */
#pragma once

#include "findings/findings.h"

#include <stdio.h>

/* Source files are looked for under `symfs` first, unless it is NULL. */
void findings_print_html(FILE *out, const struct explanation *explanation, const char *symfs);
