/* Whether a group's samples rule out chance, and memory that was only handed over. */
#pragma once

#include "contention/crowd.h"
#include "contention/judgement.h"

enum proof {
    PROOF_REFUTED,  /* its users took turns */
    PROOF_LACKING,  /* too few samples to tell */
    PROOF_MEETINGS, /* its users were seen on it at once */
    PROOF_SNOOPS,   /* hardware saw it move, again and again */
};

/* Where the users took turns for a part of the time, also lowers the touches' shares. */
enum proof proof_find(const struct evidence *evidence, struct crowd *crowd, const struct group *group);
