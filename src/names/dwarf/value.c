#include "names/dwarf/value.h"

static uint64_t magnitude(uint64_t number)
{
    return MIN(number, 0 - number);
}

uint64_t value_stride(const struct value *value)
{
    return magnitude(value->scale);
}

/* The same value with all of its unknown part as the index. Equal sums must get equal unknowns, or the two
 * halves of `8 * x - x` would seem unrelated. */
static struct value as_index(struct value value)
{
    if (!value.base)
        return (struct value){ 0, value.index, value.scale, value.constant };
    if (!value.scale || value.base == value.index)
        return (struct value){ 0, value.base, value.scale + 1, value.constant };
    uint64_t sum = hash_mix(hash_mix(hash_mix(1, value.base), value.index), value.scale);
    return (struct value){ 0, UNKNOWN_SUM | sum % UNKNOWN_BOOLEAN, 1, value.constant };
}

static bool is_address(const struct value *value)
{
    return value->pointee.type || value_is_in_stack(value) || value->base == UNKNOWN_IMAGE;
}

struct value value_add(struct value a, struct value b, uint32_t fresh)
{
    if (is_address(&a) && is_address(&b))
        return (struct value){ fresh };
    if (is_address(&b) || (!is_address(&a) && !a.base && b.base))
        return value_add(b, a, fresh);
    struct value step = as_index(b);
    /* A sum plus a multiple of itself, as when `lea (%rax,%rax,4)` multiplies a remainder by 5. */
    if (!is_address(&a) && a.base && a.scale && step.scale && as_index(a).index == step.index)
        a = as_index(a);
    bool is_choice = step.index & UNKNOWN_BOOLEAN && !a.pointee.stride;
    uint64_t least = step.constant + (is_choice && (int64_t)step.scale < 0 ? step.scale : 0);
    a.pointee = pointee_moved(a.pointee, (int64_t)least, value_stride(&step));
    if (is_choice && a.pointee.type && a.pointee.stride < a.pointee.type->size)
        a.pointee.spread = a.pointee.stride;
    a.constant += step.constant;
    if (step.scale && a.scale && a.index != step.index) {
        a.scale = common_divisor(value_stride(&a), value_stride(&step));
        a.index = fresh;
    } else if (step.scale) {
        a.scale += step.scale;
        a.index = a.scale ? step.index : 0;
    }
    return a.base && a.base == a.index && !is_address(&a) ? as_index(a) : a;
}

static struct value multiply(struct value a, uint64_t factor)
{
    if (factor == 1)
        return a;
    a = as_index(a);
    a.scale *= factor;
    return (struct value){ 0, a.scale ? a.index : 0, a.scale, a.constant * factor };
}

struct value value_shift(struct value value, int shift, uint32_t fresh)
{
    return shift < 0 ? (struct value){ fresh } : multiply(value, UINT64_C(1) << shift);
}

static struct value subtract(struct value a, struct value b, uint32_t fresh)
{
    if (is_address(&a) && is_address(&b)) { /* a whole number of elements, if they are of one array */
        uint64_t size =
            type_equal(a.pointee.type, b.pointee.type) && a.pointee.type ? a.pointee.type->size : 0;
        return size > 1 && a.pointee.offset == b.pointee.offset ? (struct value){ 0, fresh, size }
                                                                : (struct value){ fresh };
    }
    if (value_is_in_stack(&a) && !value_is_constant(&b)) /* alloca */
        return (struct value){ fresh | UNKNOWN_STACK };
    return is_address(&b) ? (struct value){ fresh } : value_add(a, multiply(b, UINT64_MAX), fresh);
}

static struct value mask(struct value a, uint64_t bits, uint32_t fresh)
{
    if (value_is_in_stack(&a))
        return (struct value){ fresh | UNKNOWN_STACK };
    uint64_t step = bits & (0 - bits);
    if (bits && step == bits)
        return (struct value){ 0, fresh | UNKNOWN_BOOLEAN, step };
    if (!a.base && !a.constant)
        step = MAX(step, a.scale & (0 - a.scale));
    return step > 1 && !is_address(&a) ? (struct value){ 0, fresh, step } : (struct value){ fresh };
}

struct value value_operate(enum operation operation, struct value a, struct value b, uint32_t fresh)
{
    if (operation == OPERATION_MOVE)
        return a;
    if (value_is_constant(&a) && value_is_constant(&b))
        return (struct value){ .constant = isa_operate(operation, a.constant, b.constant, 8) };
    if (operation == OPERATION_ADD)
        return value_add(a, b, fresh);
    if (operation == OPERATION_SUBTRACT)
        return subtract(a, b, fresh);
    if (operation == OPERATION_MULTIPLY && value_is_constant(&a))
        return multiply(b, a.constant);
    if (operation == OPERATION_MULTIPLY && value_is_constant(&b))
        return multiply(a, b.constant);
    if (operation == OPERATION_SHIFT_LEFT && value_is_constant(&b))
        return multiply(a, UINT64_C(1) << (b.constant & 63));
    if (operation == OPERATION_AND && value_is_constant(&b))
        return mask(a, b.constant, fresh);
    return (struct value){ fresh };
}

struct slot *state_slot(struct state *state, uint32_t base, uint64_t constant)
{
    for (struct slot *slot = state->slots; base && slot < state->slots + MAX_SLOTS; slot++)
        if (slot->base == base && slot->constant == constant)
            return slot;
    return NULL;
}

void state_store(struct state *state, const struct value *address, struct value value)
{
    if (address->scale || !address->base)
        return;
    struct slot *slot = state_slot(state, address->base, address->constant);
    for (size_t i = 0; !slot && i < MAX_SLOTS; i++)
        slot = state->slots[i].base ? NULL : &state->slots[i];
    if (!slot)
        slot = &state->slots[state->next_slot++ % MAX_SLOTS];
    *slot = (struct slot){ address->base, address->constant, value };
}

void state_forget(struct state *state, uint32_t base, uint64_t constant, uint64_t size)
{
    for (struct slot *slot = state->slots; slot < state->slots + MAX_SLOTS; slot++)
        if (slot->base == base && slot->constant + 7 - constant < size + 7)
            slot->base = 0;
}

void state_forget_outside_stack(struct state *state)
{
    for (struct slot *slot = state->slots; slot < state->slots + MAX_SLOTS; slot++)
        if (!(slot->base & UNKNOWN_STACK))
            slot->base = 0;
}

static void learn_if_related(struct value *holder, const struct value *value, struct pointee stated)
{
    if (holder->base != value->base || holder->index != value->index || holder->scale != value->scale)
        return;
    stated = pointee_moved(stated, (int64_t)(holder->constant - value->constant), 0);
    if (stated.type && (uint64_t)stated.offset < stated.type->size)
        pointee_learn(&holder->pointee, stated);
}

void state_learn(struct state *state, struct value value, struct pointee stated)
{
    if (value_is_constant(&value) || value_is_in_stack(&value) || value.base == UNKNOWN_IMAGE)
        return;
    for (size_t i = 0; i < ISA_REGISTER_LIMIT; i++)
        learn_if_related(&state->registers[i], &value, stated);
    for (size_t i = 0; i < MAX_SLOTS; i++)
        if (state->slots[i].base)
            learn_if_related(&state->slots[i].value, &value, stated);
}

static bool same_number(const struct value *a, const struct value *b)
{
    return a->base == b->base && a->index == b->index && a->scale == b->scale && a->constant == b->constant;
}

static bool value_equal(const struct value *a, const struct value *b)
{
    return same_number(a, b) && pointee_equal(&a->pointee, &b->pointee);
}

static bool is_null(const struct value *value)
{
    return value_is_constant(value) && !value->constant;
}

/* Whether a value is one of the two that `pair` can be. */
static bool is_one_of(const struct value *value, const struct value *pair)
{
    return pair->index & UNKNOWN_BOOLEAN && !value->scale &&
           (value->constant == pair->constant || value->constant == pair->constant + pair->scale);
}

struct value value_join(const struct value *a, const struct value *b, uint32_t fresh)
{
    struct value joined = *a;
    if (a->base != b->base) {
        joined = (struct value){ fresh | (a->base & b->base & UNKNOWN_STACK) };
    } else if (!a->scale && !b->scale && a->constant != b->constant) {
        joined.index = (fresh + 1) | UNKNOWN_BOOLEAN;
        joined.scale = b->constant - a->constant;
    } else if (!same_number(a, b) && !is_one_of(b, a)) {
        joined.index = fresh + 1;
        joined.scale = common_divisor(common_divisor(value_stride(a), value_stride(b)),
                                      magnitude(a->constant - b->constant));
    }
    joined.pointee = is_null(a) ? b->pointee : is_null(b) ? a->pointee : pointee_join(a->pointee, b->pointee);
    return joined;
}

static bool join_value(struct value *into, const struct value *other, uint32_t fresh)
{
    if (value_equal(into, other))
        return false;
    struct value joined = value_join(into, other, fresh);
    bool changed = !value_equal(into, &joined);
    *into = joined;
    return changed;
}

bool state_join(struct state *into, struct state *other, uint32_t fresh)
{
    bool changed = false;
    for (size_t i = 0; i < ISA_REGISTER_LIMIT; i++, fresh += 2)
        changed |= join_value(&into->registers[i], &other->registers[i], fresh);
    for (struct slot *slot = into->slots; slot < into->slots + MAX_SLOTS; slot++, fresh += 2) {
        const struct slot *twin = state_slot(other, slot->base, slot->constant);
        changed |= twin ? join_value(&slot->value, &twin->value, fresh) : slot->base != 0;
        if (!twin)
            slot->base = 0;
    }
    return changed;
}

bool state_equal(const struct state *a, const struct state *b)
{
    for (size_t i = 0; i < ISA_REGISTER_LIMIT; i++)
        if (!value_equal(&a->registers[i], &b->registers[i]))
            return false;
    for (const struct slot *x = a->slots, *y = b->slots; x < a->slots + MAX_SLOTS; x++, y++)
        if (x->base != y->base ||
            (x->base && (x->constant != y->constant || !value_equal(&x->value, &y->value))))
            return false;
    return true;
}
