#include "names/btf/prototypes.h"
#include "names/dwarf/state.h"

enum {
    UNDECLARED_OBJECT_BYTES = 64 /* what a callee is taken to change, of a temporary that it was given */
};

/* What the pointer at an address is declared to point to. */
static struct pointee content_of_object(struct evaluator *evaluator, const struct value *address,
                                        struct pointer_origin *origin)
{
    struct pointee from;
    struct typed_access access;
    const struct type *type = evaluator_object(evaluator, address, 8, &from, &access)
                                  ? type_pointee_at(access.type, access.offset)
                                  : NULL;
    if (!type)
        return (struct pointee){ 0 };
    bool is_variable = from.origin && from.origin->reach != REACH_POINTER && type_is_scalar(from.type);
    if (is_variable && from.origin->as_pointer)
        return (struct pointee){ type, 0, 0, from.origin->as_pointer };
    *origin = (struct pointer_origin){ ORIGIN_LOAD, REACH_POINTER, .from = from };
    return (struct pointee){ type, 0, 0, origin };
}

/* The same, also where DWARF says only that a variable lies at the other end. */
static struct pointee declared_content(struct evaluator *evaluator, const struct value *address,
                                       struct pointer_origin *origin)
{
    struct pointee content = content_of_object(evaluator, address, origin);
    int64_t distance;
    EACH_LIVE_LOCATION(location, evaluator)
        if (location->kind == LOCATION_INDIRECT &&
            evaluator_distance_in_stack(evaluator, location, address, &distance) && !distance)
            pointee_learn(&content, (struct pointee){ location->type, 0, 0, location->origin });
    return content;
}

static struct pointer_origin *origin_for(const struct evaluator *evaluator, struct term term)
{
    return &evaluator->dataflow->origins[evaluator->index * ISA_MAX_MEMORY + (term.number || term.value)];
}

static struct value term_address(struct evaluator *evaluator, struct term term, uint32_t fresh)
{
    return value_add(evaluator_address(evaluator, &evaluator->instruction->memory[term.number]),
                     (struct value){ .constant = (uint64_t)term.value }, fresh);
}

static struct value load(struct evaluator *evaluator, struct term term, uint32_t fresh)
{
    struct value address = term_address(evaluator, term, fresh), loaded = { fresh };
    if (term.size != 8)
        return loaded;
    const struct symtab_entry *got = address.base == UNKNOWN_IMAGE && !address.scale
                                         ? binary_got_slot(evaluator->binary, address.constant)
                                         : NULL;
    if (got)
        return got->value ? (struct value){ UNKNOWN_IMAGE, .constant = got->value } : loaded;
    const struct slot *slot =
        address.scale ? NULL : state_slot(&evaluator->state, address.base, address.constant);
    if (slot)
        loaded = slot->value;
    pointee_learn(&loaded.pointee, declared_content(evaluator, &address, origin_for(evaluator, term)));
    return loaded;
}

static struct value read_term(struct evaluator *evaluator, struct term term, uint32_t fresh)
{
    struct value value = { term.kind == TERM_ADDRESS ? UNKNOWN_IMAGE : 0, .constant = (uint64_t)term.value };
    if (term.kind == TERM_REGISTER)
        value = evaluator_register(evaluator, term, fresh);
    else if (term.kind == TERM_MEMORY)
        value = load(evaluator, term, fresh);
    return value_shift(value, term.shift, fresh);
}

static struct value evaluate(struct evaluator *evaluator, const struct effect *effect)
{
    uint32_t fresh = evaluator_unknown(
        evaluator,
        FIRST_EFFECT_UNKNOWN + UNKNOWNS_PER_EFFECT * (unsigned)(effect - evaluator->instruction->effects));
    struct value result = value_operate(effect->operation, read_term(evaluator, effect->left, fresh),
                                        read_term(evaluator, effect->right, fresh + 1), fresh + 2);
    if (effect->addend.kind)
        result = value_add(result, read_term(evaluator, effect->addend, fresh + 3), fresh + 2);
    if (effect->target.size < 8)
        result.pointee = (struct pointee){ 0 };
    return result;
}

static uint64_t reach_in_stack(const struct evaluator *evaluator, const struct value *address)
{
    uint64_t bytes_left;
    return evaluator_local(evaluator, address, &bytes_left).type ? bytes_left : UNDECLARED_OBJECT_BYTES;
}

static void note_escape(struct evaluator *evaluator, const struct value *value)
{
    const uint64_t key[] = { value->base, value->constant };
    if (value_is_in_stack(value))
        TABLE_GET(&evaluator->dataflow->escapes, struct escape, key)->size = reach_in_stack(evaluator, value);
}

static void forget_written(struct evaluator *evaluator, const struct memory_operand *memory,
                           const struct value *address)
{
    bool is_exact = !address->scale && memory->size && !evaluator->instruction->repeats;
    if (value_is_in_stack(address))
        state_forget(&evaluator->state, address->base, address->constant,
                     is_exact ? memory->size : reach_in_stack(evaluator, address));
    else
        state_forget_outside_stack(&evaluator->state);
}

static struct pointee call_result(struct evaluator *evaluator)
{
    struct dataflow *dataflow = evaluator->dataflow;
    if (dataflow->kept)
        return (
            struct pointee){ prototypes_pointee_after(dataflow->binary->symbols, evaluator->instruction) };
    Dwarf_Die callee;
    const struct type *type = evaluator_callee_die(evaluator, &callee)
                                  ? type_of_die(dataflow->binary->types, &callee, dataflow->language)
                                  : NULL;
    if (!type || !(type = type_pointee(type)))
        return (struct pointee){ 0 };
    struct pointer_origin *origin = &dataflow->origins[evaluator->index * ISA_MAX_MEMORY + 1];
    *origin = (struct pointer_origin){ ORIGIN_RESULT, REACH_POINTER, .die = callee };
    return (struct pointee){ type, 0, 0, origin };
}

/* gcc keeps values in any register that it knows a local callee leaves alone. No code reads one that the
 * callee did change, but for the two that hold the result. */
static uint32_t changed_by_call(struct evaluator *evaluator)
{
    const struct isa *isa = evaluator->dataflow->isa;
    enum language language = evaluator->dataflow->language;
    const char *dynamic_name;
    if (language == LANGUAGE_GO)
        return ~(register_bit(isa->stack_pointer) | register_bit(isa->frame_pointer));
    if ((language == LANGUAGE_C || language == LANGUAGE_CPP) && evaluator_callee(evaluator, &dynamic_name) &&
        !dynamic_name)
        return register_bit(isa->result_register) | register_bit(isa->result_register + 1);
    return isa->call_clobbers;
}

static uint32_t make_call(struct evaluator *evaluator)
{
    const struct isa *isa = evaluator->dataflow->isa;
    struct state *state = &evaluator->state;
    uint32_t clobbers = changed_by_call(evaluator);
    struct pointee result = call_result(evaluator);
    for (unsigned number = 0; number < isa->register_count; number++)
        if ((clobbers | isa->call_clobbers) & register_bit(number))
            note_escape(evaluator, &state->registers[number]);
    TABLE_EACH(struct escape, escape, &evaluator->dataflow->escapes)
        state_forget(state, (uint32_t)escape->key.base, escape->key.constant, escape->size);
    state_forget_outside_stack(state);
    for (unsigned number = 0; number < isa->register_count; number++)
        if (clobbers & register_bit(number))
            state->registers[number] = (struct value){ evaluator_unknown(evaluator, number) };
    state->registers[isa->result_register].pointee = result;
    return clobbers;
}

static void store(struct evaluator *evaluator, struct term target, const struct value *address,
                  struct value value)
{
    if (target.size != 8)
        return;
    note_escape(evaluator, &value);
    state_store(&evaluator->state, address, value);
    state_learn(&evaluator->state, value,
                declared_content(evaluator, address, origin_for(evaluator, target)));
}

static uint32_t make_choice(struct evaluator *evaluator)
{
    const struct instruction *instruction = evaluator->instruction;
    struct value *registers = evaluator->state.registers;
    uint32_t fresh = evaluator_unknown(evaluator, FIRST_EFFECT_UNKNOWN);
    registers[__builtin_ctz(instruction->written)] =
        instruction->chooses
            ? value_join(&registers[instruction->choices[0]], &registers[instruction->choices[1]], fresh)
            : (struct value){ 0, fresh | UNKNOWN_BOOLEAN, 1 };
    return instruction->written;
}

uint32_t evaluator_execute(struct evaluator *evaluator)
{
    const struct instruction *instruction = evaluator->instruction;
    if (instruction->flow == FLOW_CALL)
        return make_call(evaluator);
    if ((instruction->chooses || instruction->sets_boolean) && instruction->written)
        return make_choice(evaluator);
    struct value results[ISA_MAX_EFFECTS], targets[ISA_MAX_EFFECTS];
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        results[i] = evaluate(evaluator, &instruction->effects[i]);
        if (instruction->effects[i].target.kind == TERM_MEMORY)
            targets[i] = term_address(evaluator, instruction->effects[i].target,
                                      evaluator_unknown(evaluator, FIRST_OPERAND_UNKNOWN));
    }
    for (const struct memory_operand *memory = instruction->memory;
         memory < instruction->memory + instruction->memory_count; memory++) {
        if (memory->use & MEMORY_WRITE) {
            struct value address = evaluator_address(evaluator, memory);
            forget_written(evaluator, memory, &address);
        }
    }
    for (unsigned i = 0; i < instruction->effect_count; i++)
        if (instruction->effects[i].target.kind == TERM_MEMORY)
            store(evaluator, instruction->effects[i].target, &targets[i], results[i]);
    for (unsigned number = 0; number < ISA_REGISTER_LIMIT; number++)
        if (instruction->written & register_bit(number))
            evaluator->state.registers[number] = (struct value){ evaluator_unknown(evaluator, number) };
    for (unsigned i = 0; i < instruction->effect_count; i++)
        if (instruction->effects[i].target.kind == TERM_REGISTER)
            evaluator->state.registers[instruction->effects[i].target.number] = results[i];
    const struct type *task = evaluator->dataflow->kept && instruction->written
                                  ? prototypes_pointee_after(evaluator->binary->symbols, instruction)
                                  : NULL;
    if (task)
        evaluator->state.registers[__builtin_ctz(instruction->written)].pointee = (struct pointee){ task };
    return instruction->written;
}

void evaluator_apply_locations(struct evaluator *evaluator, uint32_t changed)
{
    struct state *state = &evaluator->state;
    uint32_t learnt = 0;
    EACH_LIVE_LOCATION(location, evaluator) {
        bool begins = location->start == evaluator->instruction->address || changed == UINT32_MAX;
        if (location->kind == LOCATION_ENTRY_VALUE && begins)
            state_learn(state,
                        (struct value){ UNKNOWN_ENTRY + location->number,
                                        .constant = (uint64_t)location->displacement },
                        (struct pointee){ location->type, 0, 0, location->origin });
        struct pointee stated = begins || changed & register_bit(location->number)
                                    ? evaluator_stated_by(evaluator, location)
                                    : (struct pointee){ 0 };
        if (!stated.type || location->number == evaluator->dataflow->isa->stack_pointer ||
            value_is_constant(&state->registers[location->number]))
            continue;
        state_learn(state, state->registers[location->number], stated);
        pointee_learn(&state->registers[location->number].pointee, stated);
        learnt |= register_bit(location->number);
    }
    /* Code that casts one pointer to several types, and picks one later, leaves no way to tell which. */
    if (learnt)
        EACH_LIVE_LOCATION(location, evaluator) {
            struct pointee stated = learnt & register_bit(location->number)
                                        ? evaluator_stated_by(evaluator, location)
                                        : (struct pointee){ 0 };
            if (stated.type && pointee_contradicts(&state->registers[location->number].pointee, &stated))
                state->registers[location->number].pointee = (struct pointee){ 0 };
        }
}
