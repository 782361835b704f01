#include "decode/timer/solve.h"

/* What is known of a node: its low `bits`, which is all that undoing a 32-bit operation or a shift gives. */
struct knowledge {
    struct sum sum;
    uint8_t bits;
    bool operation_used; /* to learn something, so it cannot serve as a check */
};

/* Every formula found, whether needed or not. Until solver_need, cells count these. */
struct derivation {
    struct formula formula;
    uint32_t needed_as; /* its cell among those needed, or 0 */
};

static unsigned bits_of(const struct solver *solver, struct symbolic value)
{
    return solver->knowledge.items[value.node].bits;
}

static struct sum sum_of(const struct solver *solver, struct symbolic value)
{
    struct sum sum = solver->knowledge.items[value.node].sum;
    return (struct sum){ sum.cell, sum.offset + value.offset };
}

static struct sum derive(struct solver *solver, struct formula formula)
{
    VEC_PUSH(&solver->derivations, (struct derivation){ formula });
    return (struct sum){ CELL_FIRST_RESULT + solver->derivations.count - 1 };
}

static void learn(struct solver *solver, struct symbolic value, struct sum sum, unsigned bits)
{
    struct knowledge *knowledge = &solver->knowledge.items[value.node];
    knowledge->sum = (struct sum){ sum.cell, sum.offset - value.offset };
    knowledge->bits = bits;
}

static void add_check(struct solver *solver, struct sum left, struct sum right, unsigned bits)
{
    if (bits && (left.cell != right.cell || left.offset != right.offset))
        VEC_PUSH(&solver->checks, (struct check){ left, right, bits, CONDITION_EQUAL });
}

static void equate(struct solver *solver, struct symbolic value, struct sum sum, unsigned bits)
{
    add_check(solver, sum_of(solver, value), sum, MIN(bits, bits_of(solver, value)));
    if (bits > bits_of(solver, value))
        learn(solver, value, sum, bits);
}

/* How many bits of a node follow from its operands. */
static unsigned forward_bits(const struct solver *solver, const struct node *node)
{
    unsigned left = bits_of(solver, node->left), right = bits_of(solver, node->right);
    bool by_constant = node->right.node == NODE_ZERO;
    switch (node->operation) {
    case OPERATION_UNKNOWN:
        return 0;
    case OPERATION_ZERO_EXTEND:
    case OPERATION_SIGN_EXTEND:
        return left >= 8U * node->size ? 64 : left;
    case OPERATION_AND:
        return by_constant && left < 64 && !(node->right.offset >> left) ? 64 : MIN(left, right);
    case OPERATION_SHIFT_LEFT:
        return right < 64 || !left ? 0 : MIN(64, left + (by_constant ? node->right.offset : 0));
    case OPERATION_SHIFT_RIGHT:
    case OPERATION_SHIFT_RIGHT_SIGNED:
        return left == 64 && right == 64 ? 64 : 0;
    default:
        return MIN(left, right);
    }
}

static struct sum derive_forward(struct solver *solver, const struct node *node)
{
    return derive(solver, (struct formula){ node->operation, node->size, sum_of(solver, node->left),
                                            sum_of(solver, node->right) });
}

static bool work_forward(struct solver *solver, uint32_t index)
{
    const struct node *node = &solver->model->nodes.items[index];
    unsigned bits = forward_bits(solver, node);
    if (bits <= solver->knowledge.items[index].bits)
        return false;
    learn(solver, (struct symbolic){ index }, derive_forward(solver, node), bits);
    return true;
}

/* Learns `wanted` as `left OPERATION right`, if that is news. */
static bool undo(struct solver *solver, struct symbolic wanted, unsigned operation, struct symbolic left,
                 struct symbolic right)
{
    unsigned bits = MIN(bits_of(solver, left), bits_of(solver, right));
    if (operation == OPERATION_SHIFT_RIGHT)
        bits -= MIN(bits, right.offset);
    if (bits <= bits_of(solver, wanted))
        return false;
    struct formula formula = { operation, 8, sum_of(solver, left), sum_of(solver, right) };
    learn(solver, wanted, derive(solver, formula), bits);
    return true;
}

static bool work_backward(struct solver *solver, uint32_t index)
{
    const struct node *node = &solver->model->nodes.items[index];
    struct symbolic result = { index }, left = node->left, right = node->right;
    unsigned bits = MIN(bits_of(solver, result), 8U * node->size);
    switch (node->operation) {
    case OPERATION_ZERO_EXTEND:
    case OPERATION_SIGN_EXTEND:
        if (bits <= bits_of(solver, left))
            return false;
        learn(solver, left, sum_of(solver, result), bits);
        return true;
    case OPERATION_ADD:
        return undo(solver, left, OPERATION_SUBTRACT, result, right) ||
               undo(solver, right, OPERATION_SUBTRACT, result, left);
    case OPERATION_SUBTRACT:
        return undo(solver, left, OPERATION_ADD, result, right) ||
               undo(solver, right, OPERATION_SUBTRACT, left, result);
    case OPERATION_XOR:
        return undo(solver, left, OPERATION_XOR, result, right) ||
               undo(solver, right, OPERATION_XOR, result, left);
    case OPERATION_SHIFT_LEFT:
        return right.node == NODE_ZERO && undo(solver, left, OPERATION_SHIFT_RIGHT, result, right);
    default:
        return false;
    }
}

static bool work_through(struct solver *solver, bool backward)
{
    bool progress = false;
    for (uint32_t i = 0, count = solver->model->nodes.count; i < count; i++) {
        uint32_t index = backward ? count - 1 - i : i;
        if (solver->model->nodes.items[index].operation == OPERATION_UNKNOWN)
            continue;
        if (backward ? work_backward(solver, index) : work_forward(solver, index))
            progress = solver->knowledge.items[index].operation_used = true;
    }
    return progress;
}

static void saturate(struct solver *solver)
{
    work_through(solver, false);
    while (work_through(solver, true) && work_through(solver, false))
        continue;
}

static void read_stack(struct solver *solver, const struct stack_slot *slot, struct symbolic stack_pointer)
{
    bool below_copy = slot->address.node == stack_pointer.node &&
                      (int64_t)(slot->address.offset - stack_pointer.offset) < 0;
    if (below_copy || bits_of(solver, slot->address) < 64)
        return;
    struct formula formula = {
        OPERATION_READ_STACK, slot->size, sum_of(solver, slot->address), { CELL_ZERO }
    };
    equate(solver, slot->value, derive(solver, formula), 8 * slot->size);
}

static void check_operations(struct solver *solver)
{
    for (size_t i = 0; i < solver->model->nodes.count; i++) {
        const struct node *node = &solver->model->nodes.items[i];
        struct knowledge knowledge = solver->knowledge.items[i];
        unsigned bits = knowledge.operation_used ? 0 : MIN(knowledge.bits, forward_bits(solver, node));
        if (bits)
            add_check(solver, knowledge.sum, derive_forward(solver, node), bits);
    }
}

static void check_decision(struct solver *solver, const struct decision *decision)
{
    unsigned bits = 8U * decision->size;
    if (MIN(bits_of(solver, decision->left), bits_of(solver, decision->right)) >= bits)
        VEC_PUSH(&solver->checks,
                 (struct check){ sum_of(solver, decision->left), sum_of(solver, decision->right), bits,
                                 decision->condition });
}

/* Registers come first, because a slot may turn out to lie outside the sample's copy of the stack. */
void solver_run(struct solver *solver, const struct model *model, const struct isa *isa, int distance)
{
    solver->model = model;
    solver->needed.count = solver->checks.count = solver->derivations.count = solver->knowledge.count = 0;
    for (size_t i = 0; i < model->nodes.count; i++)
        VEC_PUSH(&solver->knowledge, (struct knowledge){ .sum.cell = CELL_ZERO });
    learn(solver, (struct symbolic){ NODE_ZERO }, (struct sum){ CELL_ZERO }, 64);
    learn(solver, (struct symbolic){ NODE_BIAS }, (struct sum){ CELL_BIAS }, 64);
    for (unsigned i = 0; i < isa->register_count; i++)
        equate(solver, model->registers[i], (struct sum){ i }, 64);
    saturate(solver);
    VEC_EACH(slot, &model->stack)
        read_stack(solver, slot, model->registers[isa->stack_pointer]);
    saturate(solver);
    check_operations(solver);
    VEC_EACH(decision, &model->decisions)
        if (decision->distance <= distance)
            check_decision(solver, decision);
}

struct sum solver_find(const struct solver *solver, struct symbolic value)
{
    return bits_of(solver, value) == 64 ? sum_of(solver, value) : (struct sum){ CELL_NONE };
}

struct sum solver_need(struct solver *solver, struct sum sum)
{
    if (sum.cell < CELL_FIRST_RESULT)
        return sum;
    struct derivation *derivation = &solver->derivations.items[sum.cell - CELL_FIRST_RESULT];
    if (!derivation->needed_as) {
        struct formula formula = derivation->formula;
        formula.left = solver_need(solver, formula.left);
        formula.right = solver_need(solver, formula.right);
        bool fits = CELL_FIRST_RESULT + solver->needed.count < CELL_LIMIT;
        derivation->needed_as = fits ? CELL_FIRST_RESULT + solver->needed.count : CELL_NONE;
        if (fits)
            VEC_PUSH(&solver->needed, formula);
    }
    return (struct sum){ derivation->needed_as, sum.offset };
}

void solver_free(struct solver *solver)
{
    VEC_FREE(&solver->needed);
    VEC_FREE(&solver->checks);
    VEC_FREE(&solver->knowledge);
    VEC_FREE(&solver->derivations);
}

void cells_compute(struct cells *cells, const struct formula *formulas, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        const struct formula *formula = &formulas[i];
        uint64_t left, right, result = 0;
        bool valid = cells_get(cells, formula->left, &left);
        valid &= cells_get(cells, formula->right, &right);
        if (formula->operation == OPERATION_READ_STACK)
            valid &= cells_read_stack(cells, left, formula->size, &result);
        else if (formula->operation >= OPERATION_ZERO_EXTEND)
            result = isa_extend(left, formula->size, formula->operation == OPERATION_SIGN_EXTEND);
        else
            result = isa_operate(formula->operation, left, right, 8);
        cells->values[CELL_FIRST_RESULT + i] = result;
        cells->valid[CELL_FIRST_RESULT + i] = valid;
    }
}
