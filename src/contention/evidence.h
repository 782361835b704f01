/* The steps from accesses to groups of contended lines, and what they hand on.
 *
 *   survey.c       one pass: totals, and the lines that could be contended (suspects)
 *   touches.c      another pass: every access to a suspect
 *   ordering.c     by suspect and time
 *   contention.c   which of those were contended
 *   sharing.c      and whether over the same bytes
 *   reuse.c        unless the allocator only handed the memory on
 *   groups.c       lines that are contended alike, as one */
#pragma once

#include "base/arena.h"
#include "contention/coverage.h"
#include "contention/overlap.h"
#include "contention/verdict.h"

enum touch_flag {
    TOUCH_CHARGED = 1,  /* it bears its sample's cost; no other touch of that sample does */
    TOUCH_INFERRED = 2, /* its address, or that the cost is its own, is inferred */
    TOUCH_HITM = 4,
    TOUCH_PEER = 8,
    TOUCH_REMOTE = 16,
    TOUCH_CONTENDED = 32,
    TOUCH_SNOOP = TOUCH_HITM | TOUCH_PEER,
};

/* One access to a suspect. */
struct touch {
    uint64_t time;
    uint32_t cost;
    uint32_t site, suspect; /* indexes */
    int32_t tid;
    uint32_t stack;
    int16_t cpu;
    uint16_t offset;
    uint8_t size, op, flags;
    uint8_t sharing; /* enum verdict, if it is contended */
};

/* An instruction, reached through one chain of callers in one process. */
struct site {
    struct place place;
    int32_t pid;
    uint32_t code; /* equal for the sites of one instruction; of a library's, only under one caller */
    const struct place *callers; /* return addresses, innermost first */
    size_t caller_count;
};

/* Sums over contended touches. */
struct weight {
    uint64_t touches, samples, cost;
};

struct judgement {
    struct weight total, by_sharing[VERDICT_COUNT];
    struct overlap overlap;
    uint64_t snoops, remote_snoops, inferred_cost, stores;
};

struct suspect {
    struct memory_key key;
    /* How its earliest sample reached it. */
    uint64_t time, address;
    const struct mapping *mapping;
    int32_t pid;

    struct touch *touches;
    size_t touch_count;
    unsigned bucket_shift; /* private to ordering.c */
    struct judgement judgement;
};

struct evidence {
    struct trace *trace;
    unsigned line_size; /* doubled under --double-cl */
    bool count_samples; /* there are no latencies, so each sample costs 1 */
    uint64_t first_time, last_time, stores;
    uint64_t near; /* samples at most so many ns apart are as good as simultaneous */
    /* Of a long recording, one timer sample in so many gives all its nearby accesses, which is plenty to show
     * who uses which bytes. The others give their cost, and that they use and write a line. */
    uint64_t detail_step;
    uint64_t lone_snoops; /* lines with a snoop, but too few samples to be suspects */
    struct coverage coverage;
    VEC(struct suspect) suspects;
    struct touch *touches;
    VEC(struct site) sites;
    struct arena arena;
};

static inline struct user touch_user(const struct touch *touch)
{
    return (struct user){ actor_of(touch->tid, touch->cpu), touch->stack, touch->cpu };
}

static inline bool touch_moves(const struct touch *a, const struct touch *b)
{
    return overlap_moves(touch_user(a), touch_user(b));
}

/* A sample's cost before `count_samples` is known. */
uint32_t survey_cost(const struct sampler *sampler, const struct access *access);
/* Fills in the coverage and the suspects. */
bool survey_run(struct evidence *evidence, struct error *error);

bool touches_gather(struct evidence *evidence, struct error *error);

/* One worker's touches, and the final index of each of its sites. */
struct touch_list {
    VEC(struct touch) touches;
    uint32_t *sites;
};

/* Gives each suspect its touches, roughly in order of time, and empties the lists. */
void ordering_distribute(struct evidence *evidence, struct touch_list *lists, size_t list_count);
/* Makes the order of one suspect's exact. */
void ordering_finish(const struct suspect *suspect);

/* Marks a suspect's touches, and sums them up. Any thread may call it, for a suspect of its own. */
void contention_judge(const struct evidence *evidence, struct suspect *suspect);
/* Its second half: sets `sharing` in the contended touches. */
void sharing_judge(const struct sampler *sampler, const struct suspect *suspect);
void judgement_add(struct judgement *sum, const struct judgement *part);
void weight_add(struct weight *sum, struct weight part);
void weight_add_touch(struct weight *weight, const struct touch *touch);
/* A part's share of a whole: the mean of its shares of the cost and of the touches, since a cheap store
 * causes stalls that others pay for. */
double weight_share(struct weight part, struct weight whole);
/* The verdict on touches with these weights. `false_share` may be NULL. */
enum verdict verdict_of(const struct weight by_sharing[VERDICT_COUNT], double *false_share);

/* Clears the judgement of lines whose memory was reused and not shared. */
void reuse_clear(struct evidence *evidence);

struct group {
    VEC(const struct suspect *) lines; /* the best known first */
    struct judgement judgement;
};

struct groups {
    VEC(struct group) list; /* costliest first */
};

void groups_make(struct groups *groups, const struct evidence *evidence);
void groups_free(struct groups *groups);

/* All the steps after survey_run. Fails only if the file cannot be read. */
bool evidence_judge(struct evidence *evidence, struct groups *groups, struct error *error);
/* Whether a group has the samples to be a finding. */
bool evidence_suffices(const struct group *group);
void evidence_free(struct evidence *evidence);
