/* Where each thread aims each instruction, for the samples that have lost an address. */
#pragma once

#include "decode/timer/plan.h"

/* A zeroed one is empty. */
struct address_profile {
    struct table entries;
};

void profile_add(struct address_profile *profile, const struct access *sample, const struct use *use);
void profile_merge(struct address_profile *profile, const struct address_profile *other);
void profile_free(struct address_profile *profile);

/* Whether a use that is not certain may be believed, which gives a lost one its address.
 *
 * The thread must have been seen for certain to run the instruction. Unless the address is invariant, it must
 * also have been seen often at about that time to aim it there, and never elsewhere. */
bool profile_infer(const struct address_profile *profile, const struct access *sample, struct use *use);
