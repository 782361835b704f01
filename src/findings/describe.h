/* A group's charges as the accesses of a finding: a row for what each line of source does to some bytes. */
#pragma once

#include "contention/judgement.h"
#include "findings/findings.h"

/* The samples that one of a finding's accesses rests on, as far as naming needs them. */
struct access_support {
    const struct charge *charge; /* a typical one, on the best known line that has any */
    double share;                /* of the finding's weight */
    struct weight weight;
    bool rivalled;   /* other threads write its bytes at the same time */
    bool is_futex;   /* it has time in the slow path of a lock */
    bool is_aligned; /* as in struct group */
};

/* Fills in the accesses, without their names. Returns each one's support, for the caller to free. */
struct access_support *describe_group(const struct evidence *evidence, const struct group *group,
                                      struct explanation *explanation, struct finding *finding);
