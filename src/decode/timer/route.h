/* The inside of a plan, which decode/timer/plan.c makes and decode/timer/read.c follows. */
#pragma once

#include "decode/timer/plan.h"

struct planned_use {
    struct use use; /* with `ip` as linked, and without `addr` */
    struct sum address;
    bool before_join;
    bool is_invariant; /* in the loop that begins at the join */
};

/* One way by which a sample may have come to its address. */
struct route {
    const struct formula *formulas; /* first those that the checks need */
    const struct check *checks;
    const struct planned_use *sites; /* the likeliest culprit first, and then the nearest */
    uint8_t formula_count, check_formula_count, check_count, site_count;
    uint32_t conditions;
    struct sum return_address, thread_pointer;
    enum access_origin origin; /* as in struct timer_reading */
    uint64_t last_address;     /* of the sampled instruction, as linked */
    bool loops;
    bool branches;               /* into the join */
    const struct route *earlier; /* if not NULL, one of these led to this one */
    unsigned earlier_count;
};

struct timer_plan {
    const struct isa *isa;
    uint64_t address;    /* as linked */
    struct route common; /* what holds on all ways */
    struct route *ways;  /* into the nearest join */
    unsigned way_count;
    struct lookahead ahead;
    uint32_t entry;          /* the index where the common path begins, if it has a return address */
    bool assumes_call;       /* which is indirect, or goes through a stub */
    bool is_open;            /* there are other ways too */
    struct route *repeating; /* for a string instruction under way */
};
