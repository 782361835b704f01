/* The static variables of one binary. Internal to names/. */
#pragma once

#include "names/names.h"
#include "symbols/binary.h"

/* As names_variable, with `start` as linked. */
bool binary_variable(struct binary *binary, uint64_t address, struct variable *variable);
