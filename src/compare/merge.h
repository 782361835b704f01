/* The findings of several runs as one explanation. */
#pragma once

#include "findings/findings.h"

/* Fails unless the costs and offsets of the two mean the same. */
bool explanations_agree(const struct explanation *a, const struct explanation *b, struct error *error);

/* Fills a zeroed explanation, whose percentages are of the cost of all runs together. It borrows from the
 * runs, which must outlive it. It is blind only if all of them are. Free it even after a failure. */
bool merge_explanations(struct explanation *merged, const struct explanation *runs, size_t run_count,
                        struct error *error);
