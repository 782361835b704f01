/* Sightings into lines, in an order that does not depend on which part they came in. */
#pragma once

#include "evidence/sightings.h"

/* Fills the evidence's lines, sites, samples and bursts, and clears the parts. */
void lines_merge(struct evidence *evidence, struct sighting_part *parts, size_t part_count);

/* After that: gives each sighting its unit. */
void lines_place(struct evidence *evidence);
