/* A group of contended lines as a finding: its cost, code, threads and times. */
#pragma once

#include "contention/judgement.h"
#include "findings/findings.h"

/* The samples that one of a finding's accesses rests on, as far as naming needs them. */
struct access_support {
    const struct touch *touch; /* a typical one, on the best known line that has any */
    double share;              /* of the finding's weight */
    struct weight weight;
    bool rivalled; /* other threads write its bytes at the same time */
};

/* Only the totals, which are enough to tell whether the finding is shown. */
struct finding describe_outline(const struct evidence *evidence, const struct group *group,
                                const struct explanation *explanation);
/* Fills in the rest, but for names and advice. Returns each access's support, for the caller to free. */
struct access_support *describe_group(const struct evidence *evidence, const struct group *group,
                                      struct explanation *explanation, struct finding *finding);
