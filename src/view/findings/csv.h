/* Findings as CSV: a row for each access, so that the costs of all rows add up to those of the findings. */
#pragma once

#include "findings/findings.h"

#include <stdio.h>

void findings_print_csv(FILE *out, const struct explanation *explanation);
