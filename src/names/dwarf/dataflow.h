/* Follows pointers and their types through a function. Internal to symbols/.
 *
 * DWARF says which variable is in which register or stack slot, here and there. The tracker carries that
 * along every path, through moves, loads, additions and calls, to the instructions where DWARF is silent. */
#pragma once

#include "names/dwarf/state.h"

/* The point before the instruction that holds `address`. False if its function is unknown. It is valid until
 * the next call. */
bool tracker_seek(struct binary *binary, uint64_t address, struct point *point);
void trackers_free(struct symbols *symbols);
