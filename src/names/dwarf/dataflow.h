/* Follows pointers and their types through a function. Internal to names/.
 *
 * DWARF says which variable is in which register or stack slot, here and there. The analysis carries that
 * along every path, through moves, loads, additions and calls, to the instructions where DWARF is silent. */
#pragma once

#include "names/dwarf/state.h"

/* Stops before the instruction that holds a place. False if its function is unknown. The evaluator is valid
 * until the next call. */
bool dataflow_seek(struct symbols *symbols, struct place place, struct evaluator *evaluator);

/* NULL if the binary is missing, or its instructions cannot be decoded. */
const struct isa *binary_isa(const struct binary *binary);
