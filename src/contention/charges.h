/* The judged groups' sightings as charges, which add up to no more than was sampled. */
#pragma once

#include "contention/judging.h"
#include "contention/sharing.h"

/* What was concluded of a group. */
struct charge_terms {
    struct sharing sharing;
    double at_once; /* as in struct proof */
};

/* Gives each of the judgement's groups that is proven its charges and their sums. `terms` are by group. */
void charges_make(const struct judging *judging, const struct charge_terms *terms);
