/* What the model concludes: groups of lines that are contended alike, with their cost and their kind. */
#pragma once

#include "contention/evidence.h"
#include "contention/verdict.h"

/* Sums over contended touches. A zeroed one is empty. */
struct weight {
    uint64_t samples, cost;
    double touches; /* each counted by its share */
    /* Of the cost and of the touches: the parts that are false sharing, and that are known to be either. */
    double false_cost, known_cost, false_touches, known_touches;
};

struct group {
    VEC(struct line *) lines; /* the best known first */
    struct weight weight;
    uint64_t snoops, remote_snoops, inferred_cost;
    double stores;             /* the weight of its plain stores */
    uint64_t line_count;       /* with those of a pool that were never sampled */
    bool proven;               /* else its samples are too few to rule out chance */
    struct group_locks *locks; /* NULL unless threads went beyond a lock's line for it: see locks.h */
};

struct groups {
    VEC(struct group) list;
};

void weight_add(struct weight *sum, struct weight part);
void weight_add_touch(struct weight *weight, const struct touch *touch);

/* A part's importance in a whole: the mean of its shares of the cost and of the touches, since a cheap store
 * causes stalls that others pay for. */
double weight_share(struct weight part, struct weight whole);

/* From 0 to 1: how much of the cost is false sharing; of the touches, if they cost nothing. */
double weight_false_share(struct weight weight);

/* `run_cost` is that of the whole run, or 0 to judge the weight by itself. */
enum verdict weight_verdict(struct weight weight, uint64_t run_cost);

/* Line by line, the visits of a group that are contended or may be the cause, for the caller to free. */
struct visit *group_visits(const struct group *group, size_t *count);

void groups_free(struct groups *groups);
