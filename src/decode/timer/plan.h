/* All that can be worked out for a code address before seeing a sample's registers. */
#pragma once

#include "decode/access.h"
#include "decode/timer/lookahead.h"
#include "decode/timer/solve.h"

enum {
    MAX_ROUTE_SITES = 12,
    MAX_USES = 2 * MAX_ROUTE_SITES + 1 + MAX_AHEAD,
};

/* Where a sample cannot tell by which way it came, the uses on each way are only possible. */
enum certainty {
    ADDRESS_CERTAIN,
    ADDRESS_INVARIANT, /* possible, at the end of a loop that always aims there */
    ADDRESS_POSSIBLE,  /* and if the sample came by another way, the address is meaningless */
    ADDRESS_ASSUMED,   /* right if the indirect call that was made led straight to the sampled function */
    ADDRESS_AHEAD,     /* right if the instruction runs, which branches that are still to come decide */
    ADDRESS_LOST,
};

/* One use of memory around a sample. */
struct use {
    uint64_t ip, addr;
    uint8_t size, op; /* as in struct access */
    uint8_t operand;
    uint8_t certainty; /* enum certainty */
    int8_t distance;
    uint8_t blame;        /* as blame_of */
    bool is_only_suspect; /* it is only possible, but no other way ends in anything that can stall */
    bool thread_relative; /* `addr` lacks the thread pointer */
    bool spins;
    bool on_stack;
    bool in_other_function; /* so the sample's call chain is not its own */
};

/* What a sample shows. If `origin` is ORIGIN_REGISTERS, the first use is the sampled instruction's. If it is
 * ORIGIN_UNKNOWN_INSTRUCTION, any use at distance 0 may be. */
struct timer_reading {
    enum access_origin origin;
    uint64_t ip;             /* of the sampled instruction, or failing that of the next */
    uint64_t thread_pointer; /* 0 unless the sample shows it */
    unsigned count;
    struct use uses[MAX_USES];
};

struct timer_plan;

/* Makes plans. For one thread at a time, but any may read the plans, which lie wholly in `arena`. */
struct planner {
    struct arena *arena; /* NULL for the program's */
    struct program program;
    struct model model;
    struct solver solver;
};

void planner_free(struct planner *planner);

const struct timer_plan *timer_plan_make(struct planner *planner, struct place place);

/* Whether timer_plan_return_address would look for one. */
bool timer_plan_wants_caller(const struct timer_plan *plan);
/* Near a function's entry, or where what is to blame may lie far back, the caller's last instructions matter
 * too. True, with the address that the function will return to, if timer_plan_make_called may know more. */
bool timer_plan_return_address(const struct timer_plan *plan, uint64_t ip, struct cells *cells,
                               uint64_t *address);

/* The plan for a caller whose return address is at `return_place`, `distance` bytes from the sample's program
 * counter. NULL unless the call before it leads, or may lead, to the sampled function. */
const struct timer_plan *timer_plan_make_called(struct planner *planner, const struct timer_plan *plan,
                                                struct place place, struct place return_place,
                                                uint64_t distance);

/* `cells` holds the registers and the stack of a sample whose program counter is `ip`. `called` may be NULL.
 */
void timer_plan_read(const struct timer_plan *plan, const struct timer_plan *called, uint64_t ip,
                     struct cells *cells, struct timer_reading *reading);
