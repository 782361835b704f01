/* Which addresses each thread gives each instruction, for the samples that leave one in doubt. */
#pragma once

#include "decode/timer/plan.h"

/* A zeroed one is empty. */
struct address_profile {
    struct table threads, processes;
};

void profile_add(struct address_profile *profile, const struct access *sample, const struct use *use);
/* Only a merged profile answers. */
void profile_merge(struct address_profile *profile, const struct address_profile *other);
void profile_finish(struct address_profile *profile);
void profile_free(struct address_profile *profile);

/* Whether a use that is neither certain nor lost may be believed to have happened. */
bool profile_confirms(const struct address_profile *profile, const struct access *sample,
                      const struct use *use);

/* Gives a lost use its address, if the thread was often seen at about that time to use that one and no other.
 */
bool profile_recall(const struct address_profile *profile, const struct access *sample, struct use *use);
