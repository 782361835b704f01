/* Which findings of different runs are the same: by the names of their data and code, never by an address or
 * a line number, so that a match survives a rebuild. */
#pragma once

#include "analysis/findings.h"
#include "base/vec.h"

struct matched {
    const struct finding *finding;
    size_t run; /* the index of its explanation */
};

/* One finding through the runs. */
struct match {
    VEC(struct matched) members; /* never empty */
};

struct matches {
    VEC(struct match) list;
};

enum match_rule {
    MATCH_ONE_EACH, /* a match has at most one finding of each run */
    /* What one run shows as one finding, another may show as two. So a finding that is left without a partner
     * joins a match that it resembles. */
    MATCH_FOLD_LEFTOVERS,
};

/* Puts each finding of `runs` into exactly one match. Fills zeroed matches, which point into the runs. */
void matches_make(struct matches *matches, const struct explanation *runs, size_t run_count,
                  enum match_rule rule);
void matches_free(struct matches *matches);
