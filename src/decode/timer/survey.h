/* Where each thread aims each instruction, for the samples that have lost an address. */
#pragma once

#include "decode/timer/plan.h"

/* A zeroed one is empty. */
struct survey {
    struct table aims;
};

void survey_add(struct survey *survey, const struct access *sample, const struct use *use);
void survey_merge(struct survey *survey, const struct survey *other);
void survey_free(struct survey *survey);

/* Whether a use that is not certain may be believed, which gives a lost one its address.
 *
 * The thread must have been seen for certain to run the instruction. Unless the address is invariant, it must
 * also have been seen often at about that time to aim it there, and never elsewhere. */
bool survey_infer(const struct survey *survey, const struct access *sample, struct use *use);
