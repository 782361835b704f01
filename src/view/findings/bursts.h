/* When a finding came, in words. */
#pragma once

#include "findings/findings.h"

/* Whole sentences; NULL for a finding that is steady. */
const char *bursts_words(struct arena *arena, const struct explanation *explanation,
                         const struct finding *finding);
