/* A run that is added to a diff must not get it past the gate. It could, by widening the spread or by moving
 * the mean. So the gate is also put to the smaller comparisons that the runs allow. */
#pragma once

#include "compare/gate.h"

/* The separate runs of one side. */
struct side_runs {
    const struct explanation *items;
    size_t count;
};

/* Fails, and names the runs, if some choice of up to three on each side would not pass. */
bool fewer_runs_pass(const struct gate *gate, const struct side_runs sides[SIDE_COUNT], struct error *error);
