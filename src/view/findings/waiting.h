/* A lock's waiters and holders, as text. */
#pragma once

#include "base/text.h"
#include "findings/findings.h"
#include "view/typeset.h"

/* An empty line and a table; nothing if the finding has neither. */
void waiting_print(FILE *out, const struct finding *finding, struct text_style style);
/* Appends what was measured and what inferred, as sentences with a space before each. */
void waiting_add_evidence(struct text *text, const struct finding *finding);
