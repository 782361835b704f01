/* Where contention could hide from the findings: code that was not decoded, and atomic instructions. */
#pragma once

#include "evidence/coverage.h"
#include "findings/findings.h"

enum {
    HOT_CODE_LISTED = 5
};

#define HOT_CODE_LEAST_PERCENT 0.5

/* The costlier comes first. */
int hot_place_compare(const struct hot_place *a, const struct hot_place *b);
/* An instruction, as a part of the function that it was compiled into. */
struct location hot_code_function(struct symbols *symbols, struct place place, struct arena *arena);

/* Those that none of the run's findings explains. */
struct hot_code_list hot_code_list_atomics(const struct coverage *coverage, struct symbols *symbols,
                                           struct explanation *run);

/* Fills in the lists of `merged`, from those of the runs that it is made of. `scales` are their shares of it.
 */
void hot_code_merge_runs(struct explanation *merged, const struct explanation *runs, const double *scales,
                         size_t run_count);
