/* Findings as text for people, within 100 columns. */
#pragma once

#include "analysis/findings.h"

#include <stdio.h>

struct text_style {
    bool colour;
    bool layout; /* draw each finding's type */
};

void findings_print(FILE *out, const struct explanation *explanation, struct text_style style);

/* Its parts: what was sampled and what was left out, and the finding at `index`. */
void findings_print_summary(FILE *out, const struct explanation *explanation);
void findings_print_one(FILE *out, const struct explanation *explanation, size_t index,
                        struct text_style style);
