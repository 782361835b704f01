/* The second pass: the samples that the census chose, and a bounded number of bursts, as evidence. */
#pragma once

#include "evidence/census.h"

/* The listeners are as in a scan. One must be that of the units. */
bool gather_run(struct evidence *evidence, const struct thinning *thinning, const struct listener *listeners,
                struct error *error);
