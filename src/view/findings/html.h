/* Findings as one page that needs nothing else. The scripts in page/ draw it from the JSON form. */
#pragma once

#include "findings/findings.h"
#include "symbols/source_text.h"

#include <stdio.h>

void findings_print_html(FILE *out, const struct explanation *explanation,
                         const struct source_access *sources);
