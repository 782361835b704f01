/* The second pass: the samples that the census chose, and a bounded number of bursts, as evidence. */
#pragma once

#include "evidence/census.h"

bool gather_run(struct evidence *evidence, const struct thinning *thinning, struct error *error);
