/* The second pass: the touches that the census chose, as the evidence's lines, visits and sites. */
#pragma once

#include "contention/census.h"

bool gather_run(struct evidence *evidence, const struct thinning *thinning, struct error *error);
