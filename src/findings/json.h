/* Findings as JSON: for scripts, and to be read again by `explain` and `diff`. */
#pragma once

#include "findings/findings.h"

#include <jansson.h>
#include <stdio.h>

/* Enough digits for a percentage, without the noise of binary fractions. */
#define FINDINGS_JSON_PRECISION JSON_REAL_PRECISION(8)

/* Each gives a new reference. */
json_t *findings_one_to_json(const struct finding *finding);
json_t *findings_to_json(const struct explanation *explanation);
void findings_print_json(FILE *out, const struct explanation *explanation);
