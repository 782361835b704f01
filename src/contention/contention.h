/* From a trace to its judgement: two passes gather the evidence (evidence/), and the second also the
 * times of locks and tasks. The judge reads it (judge.h), and locks add what they cost beyond their lines
 * (locks.h). */
#pragma once

#include "contention/locks.h"
#include "decode/schedule.h"

struct contention {
    struct evidence evidence;
    struct judgement judgement;
    struct locks locks;
    struct schedule schedule; /* of the sampled CPUs and times */
};

/* Fills a zeroed one. Free it even after a failure. */
bool contention_find(struct contention *contention, struct trace *trace, unsigned line_size,
                     struct error *error);
void contention_free(struct contention *contention);
