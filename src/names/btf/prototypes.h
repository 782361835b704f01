/* What the kernel's own types say of its code, where there is no DWARF: the arguments and the results of its
 * functions, and which task runs. Internal to names/. */
#pragma once

#include "isa/isa.h"
#include "names/dwarf/locations.h"

/* Adds what the registers point to as a function begins. */
void prototypes_locate_arguments(struct locations *locations, struct symbols *symbols, const struct isa *isa,
                                 const struct kernel_function *function);
/* The struct that the result of a call, or a fetch of the running task, points to. NULL for anything else. */
const struct type *prototypes_pointee_after(struct symbols *symbols, const struct instruction *instruction);
