/* The code that each finding touches, so that CPU time there can be put down to it.
 *
 * A stall need not land on the access that caused it. So a finding claims the functions of its accesses, and
 * their callers up to the first loop in the user's code. Within a function, an instruction belongs to the
 * findings of the nearest loop that has any, which divide it by their costs there. */
#pragma once

#include "compare/code_map.h"
#include "findings/findings.h"

/* A zeroed one is empty. */
struct claims {
    struct table regions, accesses;
    bool in_kernel;
};

/* `homes` gets, for each finding, a key of the loop or function where most of its cost arises. */
void claims_make(struct claims *claims, struct code_map *map, const struct explanation *explanation,
                 uint64_t *homes);
void claims_free(struct claims *claims);

/* Whether an instruction is one of the findings' accesses, or so soon after one that it may show its stall.
 */
bool claims_is_at_access(const struct claims *claims, struct code_position position);

/* Adds the time of an instruction to the `times` of the findings that claim it. False if none does. */
bool claims_divide(const struct claims *claims, struct code_map *map, struct code_position position,
                   double time, double *times);
