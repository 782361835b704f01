/* A share and a place in the code, as text shows them. */
#pragma once

#include "findings/findings.h"

/* "4.2%" or "71%". */
const char *findings_percent(struct arena *arena, double value);
/* "function  file.c:12", or as much of that as is known. */
const char *findings_code_text(struct arena *arena, const struct location *code);
