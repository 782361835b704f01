/* Which addresses each thread gives each instruction, for the samples that leave one in doubt. */
#pragma once

#include "decode/timer/plan.h"

enum {
    FEW_ADDRESSES = 4
};

/* A zeroed one is empty. */
struct address_profile {
    struct table threads, processes;
};

/* Ascending. A count above FEW_ADDRESSES stands for many. */
struct address_set {
    uint64_t list[FEW_ADDRESSES];
    unsigned count;
};

void profile_add(struct address_profile *profile, const struct access *sample, const struct use *use);
/* Only a merged profile answers. */
void profile_merge(struct address_profile *profile, const struct address_profile *other);
void profile_finish(struct address_profile *profile);
void profile_free(struct address_profile *profile);

/* Whether a use that is neither certain nor lost may be believed to have happened. */
bool profile_confirms(const struct address_profile *profile, const struct access *sample,
                      const struct use *use);

/* The addresses that a lost use can have had, if the thread was often seen at about that time to use these
 * few and no other; else none. */
struct address_set profile_recall(const struct address_profile *profile, const struct access *sample,
                                  const struct use *use);
