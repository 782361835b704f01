/* True or false sharing: which of an instruction's misses would remain if each unit had a line of its own.
 *
 * Where the lines were watched, the replay has counted both. Else the samples give them. An access misses if
 * another user wrote the line since this one last used it, with the chance m = others' writes / (others'
 * writes
 * + own accesses). On a line of its own, only the part x of the others' writes and the part y of its own
 * accesses would count. So the part of the misses that would remain, the true sharing, is x / (x m + y (1 -
 * m)). All three are counted from samples that follow each other. */
#pragma once

#include "contention/judging.h"

/* Of some lines. A zeroed one is empty. */
struct sharing {
    struct table usages;
    struct weight weight;   /* an estimate, before samples that show several lines are divided among them */
    bool looks_like_buffer; /* by the samples: one user fills the lines, and others read those bytes */
};

struct sharing_kind {
    float false_part; /* as in struct charge */
    bool rivalled;    /* other users write the same bytes at the same time */
};

/* `questions` is how often units may still be asked for a field, and is counted down. */
void sharing_judge(struct sharing *sharing, struct judging *judging, const struct group *group,
                   size_t *questions);
/* `sample` is the sighting's, or NULL for a hit. */
struct sharing_kind sharing_of(const struct sharing *sharing, const struct evidence *evidence,
                               const struct line_sample *sample, const struct sighting *sighting);
void sharing_free(struct sharing *sharing);
