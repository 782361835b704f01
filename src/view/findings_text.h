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
/* The sentences that say how much a finding rests on. */
void findings_print_evidence(FILE *out, const struct explanation *explanation, const struct finding *finding);

/* For other text in the same manner: "4.2%" or "71%"; and words that are wrapped at column `indent`, which
 * the output reaches after `spaces`. */
const char *findings_percent(struct arena *arena, double value);
void findings_print_paragraph(FILE *out, const char *text, size_t spaces, size_t indent);
