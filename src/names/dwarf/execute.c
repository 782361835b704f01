#include "names/dwarf/state.h"

enum {
    UNDECLARED_OBJECT_BYTES = 64 /* what a callee is taken to change, of a temporary that it was given */
};

/* What the pointer at an address is declared to point to. */
static struct pointee content_of_object(struct point *point, const struct value *address,
                                        struct origin *origin)
{
    struct pointee from;
    struct typed_access access;
    const struct type *type =
        point_object(point, address, 8, &from, &access) ? type_pointee_at(access.type, access.offset) : NULL;
    if (!type)
        return (struct pointee){ 0 };
    bool is_variable = from.origin && from.origin->reach != REACH_POINTER && type_is_scalar(from.type);
    if (is_variable && from.origin->as_pointer)
        return (struct pointee){ type, 0, 0, from.origin->as_pointer };
    *origin = (struct origin){ ORIGIN_LOAD, REACH_POINTER, .from = from };
    return (struct pointee){ type, 0, 0, origin };
}

/* The same, also where DWARF says only that a variable lies at the other end. */
static struct pointee declared_content(struct point *point, const struct value *address,
                                       struct origin *origin)
{
    struct pointee content = content_of_object(point, address, origin);
    int64_t distance;
    EACH_LIVE_LOCATION(location, point)
        if (location->kind == LOCATION_INDIRECT &&
            point_distance_in_stack(point, location, address, &distance) && !distance)
            pointee_learn(&content, (struct pointee){ location->type, 0, 0, location->origin });
    return content;
}

static struct origin *origin_for(const struct point *point, struct term term)
{
    return &point->tracker->origins[point_index(point) * ISA_MAX_MEMORY + (term.number || term.value)];
}

static struct value term_address(struct point *point, struct term term, uint32_t fresh)
{
    return value_add(point_address(point, &point->instruction->memory[term.number]),
                     (struct value){ .constant = (uint64_t)term.value }, fresh);
}

static struct value load(struct point *point, struct term term, uint32_t fresh)
{
    struct value address = term_address(point, term, fresh), loaded = { fresh };
    if (term.size != 8)
        return loaded;
    const struct symtab_entry *got = address.base == UNKNOWN_IMAGE && !address.scale
                                         ? binary_got_slot(point->binary, address.constant)
                                         : NULL;
    if (got)
        return got->value ? (struct value){ UNKNOWN_IMAGE, .constant = got->value } : loaded;
    const struct slot *slot =
        address.scale ? NULL : state_slot(&point->state, address.base, address.constant);
    if (slot)
        loaded = slot->value;
    pointee_learn(&loaded.pointee, declared_content(point, &address, origin_for(point, term)));
    return loaded;
}

static struct value read_term(struct point *point, struct term term, uint32_t fresh)
{
    struct value value = { term.kind == TERM_ADDRESS ? UNKNOWN_IMAGE : 0, .constant = (uint64_t)term.value };
    if (term.kind == TERM_REGISTER)
        value = point_register(point, term, fresh);
    else if (term.kind == TERM_MEMORY)
        value = load(point, term, fresh);
    return value_shift(value, term.shift, fresh);
}

static struct value evaluate(struct point *point, const struct effect *effect)
{
    uint32_t fresh = point_unknown(
        point, FIRST_EFFECT_UNKNOWN + UNKNOWNS_PER_EFFECT * (unsigned)(effect - point->instruction->effects));
    struct value result = value_operate(effect->operation, read_term(point, effect->left, fresh),
                                        read_term(point, effect->right, fresh + 1), fresh + 2);
    if (effect->addend.kind)
        result = value_add(result, read_term(point, effect->addend, fresh + 3), fresh + 2);
    if (effect->target.size < 8)
        result.pointee = (struct pointee){ 0 };
    return result;
}

static uint64_t reach_in_stack(const struct point *point, const struct value *address)
{
    uint64_t bytes_left;
    return point_local(point, address, &bytes_left).type ? bytes_left : UNDECLARED_OBJECT_BYTES;
}

static void note_escape(struct point *point, const struct value *value)
{
    const uint64_t key[] = { value->base, value->constant };
    if (value_is_in_stack(value))
        TABLE_GET(&point->tracker->escapes, struct escape, key)->size = reach_in_stack(point, value);
}

static void forget_written(struct point *point, const struct memory_operand *memory,
                           const struct value *address)
{
    bool is_exact = !address->scale && memory->size && !point->instruction->repeats;
    if (value_is_in_stack(address))
        state_forget(&point->state, address->base, address->constant,
                     is_exact ? memory->size : reach_in_stack(point, address));
    else
        state_forget_outside_stack(&point->state);
}

static struct pointee call_result(struct point *point)
{
    struct tracker *tracker = point->tracker;
    Dwarf_Die callee;
    const struct type *type = point_callee_die(point, &callee)
                                  ? type_of_die(tracker->binary->types, &callee, tracker->language)
                                  : NULL;
    if (!type || !(type = type_pointee(type)))
        return (struct pointee){ 0 };
    struct origin *origin = &tracker->origins[point_index(point) * ISA_MAX_MEMORY + 1];
    *origin = (struct origin){ ORIGIN_RESULT, REACH_POINTER, .die = callee };
    return (struct pointee){ type, 0, 0, origin };
}

/* gcc keeps values in any register that it knows a local callee leaves alone. No code reads one that the
 * callee did change, but for the two that hold the result. */
static uint32_t changed_by_call(struct point *point)
{
    const struct isa *isa = point->tracker->isa;
    enum language language = point->tracker->language;
    const char *dynamic_name;
    if (language == LANGUAGE_GO)
        return ~(register_bit(isa->stack_pointer) | register_bit(isa->frame_pointer));
    if ((language == LANGUAGE_C || language == LANGUAGE_CPP) && point_callee(point, &dynamic_name) &&
        !dynamic_name)
        return register_bit(isa->result_register) | register_bit(isa->result_register + 1);
    return isa->call_clobbers;
}

static uint32_t make_call(struct point *point)
{
    const struct isa *isa = point->tracker->isa;
    struct state *state = &point->state;
    uint32_t clobbers = changed_by_call(point);
    struct pointee result = call_result(point);
    for (unsigned number = 0; number < isa->register_count; number++)
        if ((clobbers | isa->call_clobbers) & register_bit(number))
            note_escape(point, &state->registers[number]);
    TABLE_EACH(struct escape, escape, &point->tracker->escapes)
        state_forget(state, (uint32_t)escape->key.base, escape->key.constant, escape->size);
    state_forget_outside_stack(state);
    for (unsigned number = 0; number < isa->register_count; number++)
        if (clobbers & register_bit(number))
            state->registers[number] = (struct value){ point_unknown(point, number) };
    state->registers[isa->result_register].pointee = result;
    return clobbers;
}

static void store(struct point *point, struct term target, const struct value *address, struct value value)
{
    if (target.size != 8)
        return;
    note_escape(point, &value);
    state_store(&point->state, address, value);
    state_learn(&point->state, value, declared_content(point, address, origin_for(point, target)));
}

static uint32_t make_choice(struct point *point)
{
    const struct instruction *instruction = point->instruction;
    struct value *registers = point->state.registers;
    uint32_t fresh = point_unknown(point, FIRST_EFFECT_UNKNOWN);
    registers[__builtin_ctz(instruction->written)] =
        instruction->chooses
            ? value_join(&registers[instruction->choices[0]], &registers[instruction->choices[1]], fresh)
            : (struct value){ 0, fresh | UNKNOWN_BOOLEAN, 1 };
    return instruction->written;
}

uint32_t point_execute(struct point *point)
{
    const struct instruction *instruction = point->instruction;
    if (instruction->flow == FLOW_CALL)
        return make_call(point);
    if ((instruction->chooses || instruction->sets_boolean) && instruction->written)
        return make_choice(point);
    struct value results[ISA_MAX_EFFECTS], targets[ISA_MAX_EFFECTS];
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        results[i] = evaluate(point, &instruction->effects[i]);
        if (instruction->effects[i].target.kind == TERM_MEMORY)
            targets[i] = term_address(point, instruction->effects[i].target,
                                      point_unknown(point, FIRST_OPERAND_UNKNOWN));
    }
    for (const struct memory_operand *memory = instruction->memory;
         memory < instruction->memory + instruction->memory_count; memory++) {
        if (memory->use & MEMORY_WRITE) {
            struct value address = point_address(point, memory);
            forget_written(point, memory, &address);
        }
    }
    for (unsigned i = 0; i < instruction->effect_count; i++)
        if (instruction->effects[i].target.kind == TERM_MEMORY)
            store(point, instruction->effects[i].target, &targets[i], results[i]);
    for (unsigned number = 0; number < ISA_REGISTER_LIMIT; number++)
        if (instruction->written & register_bit(number))
            point->state.registers[number] = (struct value){ point_unknown(point, number) };
    for (unsigned i = 0; i < instruction->effect_count; i++)
        if (instruction->effects[i].target.kind == TERM_REGISTER)
            point->state.registers[instruction->effects[i].target.number] = results[i];
    return instruction->written;
}

void point_apply_locations(struct point *point, uint32_t changed)
{
    struct state *state = &point->state;
    uint32_t learnt = 0;
    EACH_LIVE_LOCATION(location, point) {
        bool begins = location->start == point->instruction->address || changed == UINT32_MAX;
        if (location->kind == LOCATION_ENTRY_VALUE && begins)
            state_learn(state,
                        (struct value){ UNKNOWN_ENTRY + location->number,
                                        .constant = (uint64_t)location->displacement },
                        (struct pointee){ location->type, 0, 0, location->origin });
        struct pointee stated = begins || changed & register_bit(location->number)
                                    ? point_stated_by(point, location)
                                    : (struct pointee){ 0 };
        if (!stated.type || location->number == point->tracker->isa->stack_pointer ||
            value_is_constant(&state->registers[location->number]))
            continue;
        state_learn(state, state->registers[location->number], stated);
        pointee_learn(&state->registers[location->number].pointee, stated);
        learnt |= register_bit(location->number);
    }
    /* Code that casts one pointer to several types, and picks one later, leaves no way to tell which. */
    if (learnt)
        EACH_LIVE_LOCATION(location, point) {
            struct pointee stated = learnt & register_bit(location->number) ? point_stated_by(point, location)
                                                                            : (struct pointee){ 0 };
            if (stated.type && pointee_contradicts(&state->registers[location->number].pointee, &stated))
                state->registers[location->number].pointee = (struct pointee){ 0 };
        }
}
