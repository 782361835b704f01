/* Plays each burst's hits through the caches: as they lie, and with each field on a line of its own. */
#pragma once

#include "contention/judging.h"

/* Fills in `replays` and `outcomes`. */
void replay_bursts(struct judging *judging);
