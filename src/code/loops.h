/* The natural loops of a function. A loop goes by its header: the block that every turn begins with. */
#pragma once

#include "code/function.h"

/* Both are by block, and hold NO_BLOCK for none. They lie in the arena of the function's reader. */
struct loops {
    uint32_t *innermost; /* the loop that the block is in */
    uint32_t *outer;     /* for a header, the loop around its own */
};

struct loops loops_find(struct function *function);

/* Whether a loop could be one that waits for another thread: it calls nothing, and writes memory only
 * atomically. */
bool loop_may_spin(struct function *function, struct loops loops, uint32_t header);
