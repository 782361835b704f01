/* Findings as text for people. */
#pragma once

#include "analysis/findings.h"

#include <stdio.h>

struct text_style {
    bool colour;
    bool layout;   /* draw each finding's type */
    bool headless; /* leave out each finding's heading */
    size_t width;  /* in columns; 0 for 100 */
};

void findings_print(FILE *out, const struct explanation *explanation, struct text_style style);

/* Its parts: what was sampled and what was left out, and the finding at `index`. */
void findings_print_summary(FILE *out, const struct explanation *explanation, struct text_style style);
void findings_print_one(FILE *out, const struct explanation *explanation, size_t index,
                        struct text_style style);
<<<<<<< HEAD
/* The sentences that say how much a finding rests on. */
void findings_print_evidence(FILE *out, const struct explanation *explanation, const struct finding *finding);

/* For other text in the same manner: "4.2%" or "71%"; and words that are wrapped at column `indent`, which
 * the output reaches after `spaces`. */
const char *findings_percent(struct arena *arena, double value);
void findings_print_paragraph(FILE *out, const char *text, size_t spaces, size_t indent);
=======

/* "function  file.c:12", or as much of that as is known. */
const char *findings_code_text(struct arena *arena, const struct location *code);
>>>>>>> 2b9a7a7 (Add the terminal browser)
