/* Samples whose instruction is known and whose address is not, as after a load that overwrites its base:
 *
 *     mov 0x20(%rax),%rax
 *
 * The rarer samples just before it have the address. They are a fair sample of where the instruction aims, so
 * its lost samples are spread evenly over them, as inferred. */
#pragma once

#include "evidence/evidence.h"

/* Adds the sites' lost samples to the sightings. */
void lost_addresses_spread(struct evidence *evidence);
