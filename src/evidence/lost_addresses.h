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

/* A hit whose instruction overwrote its own base has only the watched word for an address, so it would seem
 * to overlap a neighbour in that word. It gets the bytes that its thread was seen to use with that
 * instruction. */
void lost_addresses_narrow_hits(struct evidence *evidence);
