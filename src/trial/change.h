/* A candidate's edits, as the whole texts of files before and after. */
#pragma once

#include "base/text.h"
#include "view/findings/checkout.h"

struct changed_file {
    char *path; /* absolute, and behind any links */
    struct text before, after;
};

/* A zeroed one changes nothing. */
struct source_change {
    VEC(struct changed_file) files;
};

/* Fills a zeroed change. Returns NULL, or as a clause why the edits cannot be made, which lasts as long as
 * the checkout. */
const char *change_make(struct source_change *change, struct checkout *checkout,
                        const struct finding_candidate *candidate);
/* Makes it take the place of another change to the same texts, which has been made. */
void change_supplant(struct source_change *change, const struct source_change *made);
void change_free(struct source_change *change);
