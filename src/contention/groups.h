/* Lines and pools join one group when the same code contends them in the same way, and they are not of
 * different variables. Each is compared with the group's first, so that no chain of likenesses joins
 * strangers.
 */
#pragma once

#include "contention/sharing.h"

/* The global that some bytes are of; zeroed if none. */
struct variable_key {
    const struct image *image;
    uint64_t address;
};

struct variable_key variable_key_at(const struct evidence *evidence, struct resolver *resolver, int32_t pid,
                                    uint64_t address, uint64_t time);

/* Fills in only the groups' lines. */
void groups_make(struct groups *groups, struct sharing *sharing);
