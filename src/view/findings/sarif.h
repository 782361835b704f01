/* The findings as SARIF 2.1.0, for code scanning. */
#pragma once

#include "findings/findings.h"

#include <stdio.h>

void findings_print_sarif(FILE *out, const struct explanation *explanation,
                          const struct source_access *sources);
