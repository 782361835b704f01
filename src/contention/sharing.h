/* True or false sharing: the `false_part` of touches.
 *
 * An access misses if another user wrote the line since this one last used it, with the chance
 * m = others' writes / (others' writes + own accesses). If its field had a line of its own, only the part x
 * of the others' writes and the part y of its own accesses would count. So the part of the misses that would
 * remain, the true sharing, is x / (x m + y (1 - m)). All three are counted from visits that follow each
 * other.
 */
#pragma once

#include "contention/judgement.h"

/* Room for one judgement at a time. */
struct sharing {
    const struct evidence *evidence;
    const struct visit **last_of_cpu;
    uint32_t *usage_of_touch;
};

struct sharing sharing_new(const struct evidence *evidence);
void sharing_free(struct sharing *sharing);

/* Sets `false_part` and TOUCH_RIVALLED. Returns whether the lines look like a buffer: one user fills each,
 * and another reads those bytes. */
bool sharing_judge(struct sharing *sharing, const struct group *group);
