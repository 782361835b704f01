/* Where contention could hide from the findings: code that was not decoded, and atomic instructions. */
#pragma once

#include "findings/findings.h"

/* One worker's samples of such code. A zeroed one is empty. */
struct hot_code_tally {
    struct table places;
};

/* For each access that is not `nearby`. */
void hot_code_add(struct hot_code_tally *tally, struct resolver *resolver, const struct access *access,
                  uint32_t cost);
void hot_code_merge(struct hot_code_tally *into, const struct hot_code_tally *from);
void hot_code_free(struct hot_code_tally *tally);

/* Fills in the run's `undecoded` and `atomics`, once it has its findings. */
void hot_code_list(const struct hot_code_tally *tally, struct symbols *symbols, struct explanation *run);

/* The same for `merged`, from the lists of the runs that it is made of. `scales` are their shares of it. */
void hot_code_merge_runs(struct explanation *merged, const struct explanation *runs, const double *scales,
                         size_t run_count);
