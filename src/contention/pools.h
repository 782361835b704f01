/* Lines with few samples, judged together with those that the same instructions use.
 *
 * Contention that is spread over many objects leaves each line a sample or two. But the few that meet show
 * what happens to the rest, and how often lines are sampled twice shows how many there are. A pool that fits
 * the private caches misses because of the other user. One far larger would miss anyway. */
#pragma once

#include "contention/judging.h"

/* Gives the lines that are not hot their pool, and fills in `inferred` for them. */
void pools_infer(struct judging *judging);

/* Lines by how often they were sampled. A zeroed one is empty. */
struct recapture {
    double lines, once, twice, thrice;
};

void recapture_add(struct recapture *counts, const struct line *line);
/* How many lines there are, with those that were never sampled. */
double recapture_size(const struct recapture *counts);
