/* Findings as text for people. */
#pragma once

#include "view/findings/words.h"
#include "view/typeset.h"

void findings_print(FILE *out, const struct explanation *explanation, struct text_style style);

/* Its parts: what was sampled and what was left out, and the finding at `index`. */
void findings_print_summary(FILE *out, const struct explanation *explanation, struct text_style style);
void findings_print_one(FILE *out, const struct explanation *explanation, size_t index,
                        struct text_style style);
/* The sentences that say how much a finding rests on. */
void findings_print_evidence(FILE *out, const struct explanation *explanation, const struct finding *finding,
                             struct text_style style);

/* "write", "read" or "?". */
const char *findings_access_word(const struct finding_access *access);
