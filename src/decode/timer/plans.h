/* The plans that have been made, for all threads. A program can generate new code for ever, so the oldest
 * are dropped, and made again if they are needed. */
#pragma once

#include "decode/timer/plan.h"

enum {
    PLAN_SHARDS = 12
};

struct plan_key {
    struct place place, caller; /* the latter is that of the return address, or zeroed for any caller */
    uint64_t to_caller;         /* the return address less the program counter */
};

struct plans;

/* One thread's way to the plans. A zeroed one is ready. */
struct plan_reader {
    struct planner planner;
    struct table used;
    struct plan_batch *held[PLAN_SHARDS]; /* that those lie in */
    VEC(struct plan_batch *) stale;       /* the same, but no longer the newest */
    unsigned drops;                       /* as the plans had counted them when `used` was emptied */
};

struct plans *plans_new(const struct isa *isa, const struct code_store *store, unsigned readers);
/* Comes after plan_reader_release for every reader. */
void plans_free(struct plans *plans);

/* With `any` NULL, the plan for any caller, which is valid until the next such call on this reader. Otherwise
 * `any` is that plan, and the result is the one for the key's caller, or NULL if it adds nothing. */
const struct timer_plan *plans_find(struct plans *plans, struct plan_reader *reader,
                                    const struct plan_key *key, const struct timer_plan *any);
void plan_reader_release(struct plan_reader *reader);
