/* Where contention could hide from the findings: code that was not decoded, and atomic instructions. */
#pragma once

#include "contention/coverage.h"
#include "findings/findings.h"

/* Fills in the run's `undecoded` and `atomics`, once it has its findings. */
void hot_code_list(const struct coverage *coverage, struct symbols *symbols, struct explanation *run);

/* The same for `merged`, from the lists of the runs that it is made of. `scales` are their shares of it. */
void hot_code_merge_runs(struct explanation *merged, const struct explanation *runs, const double *scales,
                         size_t run_count);
