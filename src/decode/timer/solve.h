/* Solving a model once, into a few formulas that give its values from any sample's registers and stack. */
#pragma once

#include "decode/timer/model.h"
#include "perfdata/event.h"

/* A sample's cells are its registers, then these, then the results of the formulas. */
enum {
    CELL_ZERO = ISA_REGISTER_LIMIT,
    CELL_BIAS,
    CELL_NONE, /* never valid */
    CELL_FIRST_RESULT,
    CELL_LIMIT = 128,
};

/* A cell's number plus a constant. */
struct sum {
    uint32_t cell;
    uint64_t offset;
};

struct formula {
    uint8_t operation, size; /* as in struct node */
    struct sum left, right;
};

/* If the low `bits` of two sums do not compare so, the sample did not come by the model's path. */
struct check {
    struct sum left, right;
    uint8_t bits, condition;
};

/* What a sample has to offer. */
struct cells {
    uint64_t values[CELL_LIMIT];
    bool valid[CELL_LIMIT];
    const uint8_t *stack;
    uint64_t stack_pointer;
    uint32_t stack_size;
    uint32_t conditions; /* those that the flags may meet */
};

/* A zeroed one is empty, and one can solve many models in turn. */
struct solver {
    VEC(struct formula) needed; /* by solver_need, in the order of their cells */
    VEC(struct check) checks;   /* decisions last; their sums have not been through solver_need */

    const struct model *model;
    VEC(struct knowledge) knowledge;
    VEC(struct derivation) derivations;
};

/* Of the model's decisions, those up to `distance` become checks. */
void solver_run(struct solver *solver, const struct model *model, const struct isa *isa, int distance);
void solver_free(struct solver *solver);

/* How to get a value of the model, or a sum with CELL_NONE. */
struct sum solver_find(const struct solver *solver, struct symbolic value);

/* Adds the formulas behind a sum to those that are needed, and gives the sum in terms of them. */
struct sum solver_need(struct solver *solver, struct sum sum);

/* The little-endian number at `address` in the sample's copy of the stack, unless it was redacted. */
static inline bool cells_read_stack(const struct cells *cells, uint64_t address, unsigned size,
                                    uint64_t *value)
{
    uint64_t at = address - cells->stack_pointer;
    if (at >= cells->stack_size || size > cells->stack_size - at)
        return false;
    for (uint64_t half = at - at % 4; half < at + size; half += 4)
        if (half + 4 <= cells->stack_size && isa_load(cells->stack + half, 4) == REDACTED_HALF)
            return false;
    *value = isa_load(cells->stack + at, size);
    return true;
}

static inline bool cells_get(const struct cells *cells, struct sum sum, uint64_t *value)
{
    *value = cells->values[sum.cell] + sum.offset;
    return cells->valid[sum.cell];
}

/* True if the sample lacks what it takes. */
static inline bool cells_pass(const struct cells *cells, const struct check *check)
{
    uint64_t left, right;
    if (!cells_get(cells, check->left, &left) || !cells_get(cells, check->right, &right))
        return true;
    left <<= 64 - check->bits;
    right <<= 64 - check->bits;
    if (check->condition == CONDITION_EQUAL)
        return left == right;
    int64_t difference;
    bool overflow = __builtin_sub_overflow((int64_t)left, (int64_t)right, &difference);
    return conditions_met(left == right, left < right, difference < 0, overflow) >> check->condition & 1;
}

/* Fills the cells of some of the formulas. The earlier ones must have theirs. */
void cells_compute(struct cells *cells, const struct formula *formulas, size_t first, size_t end);
