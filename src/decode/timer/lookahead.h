/* What may run soon after a sample, beyond branches and loops, with an address that its registers give. */
#pragma once

#include "decode/timer/path.h"

enum {
    MAX_AHEAD = 6
};

/* Instructions whose first memory operand uses only registers that no way from the sample to it changes,
 * short of a way that passes the sample's place again. They are of the two kinds that their own samples tell
 * little about: stores, which are seldom sampled, and loads that overwrite their address. */
struct lookahead {
    const struct instruction *list[MAX_AHEAD];
    unsigned count;
};

/* Leaves out what is on the path, which is certain to run. */
void lookahead_find(const struct position *position, const struct path *path, struct lookahead *ahead);
