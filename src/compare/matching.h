/* Which findings of different runs are the same: by the names of their data and code, never by an address or
 * a line number, so that a match survives a rebuild. */
#pragma once

#include "base/vec.h"
#include "findings/findings.h"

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
     * joins a match that it resembles. Findings that have no names to tell them apart make one match. */
    MATCH_FOLD_LEFTOVERS,
};

/* Puts each finding of `runs` into exactly one match. Fills zeroed matches, which point into the runs. */
void matches_make(struct matches *matches, const struct explanation *runs, size_t run_count,
                  enum match_rule rule);
void matches_free(struct matches *matches);

enum name_level {
    NAMES_NONE,    /* stripped code */
    NAMES_SYMBOLS, /* functions, but not those that were inlined */
    NAMES_DEBUG,
    NAME_LEVEL_COUNT,
};

/* What a finding can be recognised by. Two of one home and different levels may be the same although they do
 * not match, unless both have a variable. */
struct footing {
    uint64_t home; /* stands for the kernel, one library, or the program under whatever name */
    enum name_level level;
    bool has_variable;
};

/* Judged by its costliest code. */
struct footing matching_footing(const struct finding *finding);
