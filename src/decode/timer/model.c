#include "decode/timer/model.h"

struct symbolic_machine {
    struct model *model;
    struct program *program;
    const struct isa *isa;
    const struct path *path;
    const struct instruction *instruction; /* the current one */
    const struct function *function;       /* of the current step, or NULL */
    struct symbolic registers[ISA_REGISTER_LIMIT];
    struct symbolic addresses[ISA_MAX_MEMORY]; /* of the current instruction's operands */
    struct decision flags;                     /* what they were last set from */
    bool past_sample;
    bool frame_is_exposed; /* by a function on the path */
};

static struct symbolic constant(uint64_t number)
{
    return (struct symbolic){ NODE_ZERO, number };
}

static struct symbolic plus(struct symbolic value, uint64_t offset)
{
    return (struct symbolic){ value.node, value.offset + offset };
}

static uint64_t shift(const struct symbolic_machine *machine)
{
    return path_shift(machine->path, machine->function);
}

static struct symbolic add_node(struct symbolic_machine *machine, struct node node)
{
    VEC_PUSH(&machine->model->nodes, node);
    return (struct symbolic){ machine->model->nodes.count - 1 };
}

static struct symbolic unknown(struct symbolic_machine *machine)
{
    return add_node(machine, (struct node){ OPERATION_UNKNOWN });
}

static struct symbolic extend(struct symbolic_machine *machine, struct symbolic value, unsigned size,
                              bool is_signed)
{
    if (size == 8)
        return value;
    if (value.node == NODE_ZERO)
        return constant(isa_extend(value.offset, size, is_signed));
    unsigned operation = is_signed ? OPERATION_SIGN_EXTEND : OPERATION_ZERO_EXTEND;
    const struct node *node = &machine->model->nodes.items[value.node];
    if (!value.offset && node->operation == operation && node->size <= size)
        return value;
    return add_node(machine, (struct node){ operation, size, .left = value });
}

static struct symbolic operate(struct symbolic_machine *machine, enum operation operation,
                               struct symbolic left, struct symbolic right)
{
    if (operation == OPERATION_MOVE)
        return left;
    if (left.node == NODE_ZERO && right.node == NODE_ZERO)
        return constant(isa_operate(operation, left.offset, right.offset, 8));
    if (operation == OPERATION_ADD && left.node == NODE_ZERO)
        return plus(right, left.offset);
    if (operation == OPERATION_ADD && right.node == NODE_ZERO)
        return plus(left, right.offset);
    if (operation == OPERATION_SUBTRACT && right.node == NODE_ZERO)
        return plus(left, -right.offset);
    return add_node(machine, (struct node){ operation, .left = left, .right = right });
}

static bool is_frame(const struct symbolic_machine *machine, struct symbolic address)
{
    return machine->model->nodes.items[address.node].is_frame;
}

static bool is_frame_register(const struct symbolic_machine *machine, unsigned number)
{
    return number == machine->isa->stack_pointer ||
           (number == machine->isa->frame_pointer && machine->function &&
            machine->function->has_frame_pointer);
}

static bool slot_overlaps(const struct stack_slot *slot, struct symbolic address, uint32_t size)
{
    return !slot->size ||
           (slot->address.node == address.node && (address.offset - slot->address.offset < slot->size ||
                                                   slot->address.offset - address.offset < size));
}

static bool is_word(uint32_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

static void forget_stack(struct symbolic_machine *machine)
{
    VEC_PUSH(&machine->model->history, (struct stack_slot){ 0 });
}

static struct symbolic load_stack(struct symbolic_machine *machine, struct symbolic address, unsigned size)
{
    struct model *model = machine->model;
    bool overwritten = false;
    for (size_t i = model->history.count; i-- && !overwritten;) {
        const struct stack_slot *slot = &model->history.items[i];
        overwritten = slot_overlaps(slot, address, size);
        if (overwritten && slot->address.offset == address.offset && slot->size >= size &&
            is_word(slot->size))
            return slot->value;
    }
    struct stack_slot slot = { address, unknown(machine), size };
    VEC_PUSH(&model->history, slot);
    if (machine->past_sample && !overwritten)
        VEC_PUSH(&model->stack, slot);
    return slot.value;
}

static bool load_constant(const struct symbolic_machine *machine, struct symbolic address, unsigned size,
                          uint64_t *number)
{
    size_t available;
    const uint8_t *bytes =
        address.node != NODE_BIAS || !machine->function
            ? NULL
            : code_constants(machine->program->reader.store, machine->function->place.image,
                             address.offset - shift(machine), &available);
    if (!bytes || available < size)
        return false;
    *number = isa_load(bytes, size);
    return true;
}

/* Other memory can change at any time, so each load of it gives a value of its own. */
static struct symbolic load(struct symbolic_machine *machine, struct symbolic address, unsigned size)
{
    uint64_t number;
    /* The first word of a thread's descriptor is its own address. */
    if (machine->instruction->memory[0].thread_relative)
        return address.node == NODE_ZERO && !address.offset && size == 8 ? machine->model->thread_pointer
                                                                         : unknown(machine);
    if (is_frame(machine, address))
        return load_stack(machine, address, size);
    return load_constant(machine, address, size, &number) ? constant(number) : unknown(machine);
}

/* Only the low `needed` bytes of the result are right. */
static struct symbolic read_term(struct symbolic_machine *machine, struct term term, unsigned needed)
{
    struct symbolic value;
    if (term.kind == TERM_REGISTER)
        value = machine->registers[term.number];
    else if (term.kind == TERM_MEMORY)
        value = load(machine, plus(machine->addresses[term.number], term.value), term.size);
    else
        return term.kind == TERM_ADDRESS ? (struct symbolic){ NODE_BIAS, term.value + shift(machine) }
                                         : constant(term.value);
    if (term.size < needed || term.shift < 0)
        value = extend(machine, value, term.size, term.is_signed);
    if (!term.shift)
        return value;
    return operate(machine, term.shift > 0 ? OPERATION_SHIFT_LEFT : OPERATION_SHIFT_RIGHT, value,
                   constant(abs(term.shift)));
}

static struct symbolic compute(struct symbolic_machine *machine, const struct effect *effect)
{
    unsigned size = effect->target.size;
    struct symbolic left = read_term(machine, effect->left, size),
                    right = read_term(machine, effect->right, size);
    if (effect->operation >= OPERATION_SHIFT_LEFT)
        right = operate(machine, OPERATION_AND, right, constant(size == 8 ? 63 : 31));
    if (effect->operation >= OPERATION_SHIFT_RIGHT)
        left = extend(machine, left, size, effect->operation == OPERATION_SHIFT_RIGHT_SIGNED);
    struct symbolic result = operate(machine, effect->operation, left, right);
    result = operate(machine, OPERATION_ADD, result, read_term(machine, effect->addend, size));
    return effect->target.kind == TERM_REGISTER ? extend(machine, result, size, false) : result;
}

static struct symbolic address_of(struct symbolic_machine *machine, const struct memory_operand *memory)
{
    if (memory->unknowable && !memory->thread_relative)
        return unknown(machine);
    struct symbolic base = memory->pc_relative ? (struct symbolic){ NODE_BIAS, shift(machine) } : constant(0);
    if (memory->base != ISA_NO_REGISTER)
        base = machine->registers[memory->base];
    if (is_frame_register(machine, memory->base) && base.node > NODE_BIAS)
        machine->model->nodes.items[base.node].is_frame = true;
    return plus(operate(machine, OPERATION_ADD, base, read_term(machine, memory->index, 8)),
                memory->displacement);
}

static bool is_based_on_frame(const struct symbolic_machine *machine, const struct memory_operand *memory)
{
    return memory->base != ISA_NO_REGISTER && is_frame(machine, machine->registers[memory->base]);
}

static void spoil(struct symbolic_machine *machine, const struct instruction *instruction, unsigned operand)
{
    const struct memory_operand *memory = &instruction->memory[operand];
    struct symbolic address = machine->addresses[operand];
    if (!(memory->use & MEMORY_WRITE))
        return;
    if (is_frame(machine, address) && memory->size && !instruction->repeats)
        VEC_PUSH(&machine->model->history, (struct stack_slot){ address, unknown(machine), memory->size });
    else if (is_based_on_frame(machine, memory) || (machine->frame_is_exposed && address.node > NODE_BIAS))
        forget_stack(machine);
}

static void spoil_registers(struct symbolic_machine *machine, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        machine->registers[__builtin_ctz(registers)] = unknown(machine);
}

static struct decision compare(struct symbolic_machine *machine, const struct flag_comparison *comparison)
{
    unsigned size = comparison->size;
    if (!size || machine->past_sample)
        return (struct decision){ 0 };
    struct symbolic left = read_term(machine, comparison->left, size),
                    right = read_term(machine, comparison->right, size);
    if (comparison->operation == OPERATION_SUBTRACT)
        return (struct decision){ left, right, size };
    bool with_itself = left.node == right.node && left.offset == right.offset;
    return (struct decision){ with_itself ? left : operate(machine, OPERATION_AND, left, right), constant(0),
                              size };
}

static void take_branch(struct symbolic_machine *machine, const struct instruction *branch, uint64_t to,
                        int distance)
{
    if (branch->condition == CONDITION_OTHER || branch->target == branch->address + branch->length)
        return;
    struct decision decision =
        branch->comparison.size ? compare(machine, &branch->comparison) : machine->flags;
    decision.condition = branch->condition ^ (to != branch->target);
    decision.distance = distance;
    if (decision.size)
        VEC_PUSH(&machine->model->decisions, decision);
    if (!branch->comparison.size)
        machine->model->conditions |= 1U << decision.condition;
}

static void set_flags(struct symbolic_machine *machine, const struct flag_comparison *comparison)
{
    machine->flags = compare(machine, comparison);
    if (!machine->past_sample)
        machine->model->conditions = 0;
}

static bool link_is_return_address(const struct symbolic_machine *machine)
{
    struct symbolic link = machine->registers[machine->isa->link_register];
    return link.node == machine->model->return_address.node &&
           link.offset == machine->model->return_address.offset;
}

static void execute(struct symbolic_machine *machine, const struct instruction *instruction, int distance)
{
    struct model *model = machine->model;
    machine->instruction = instruction;
    for (unsigned i = 0; i < instruction->memory_count; i++) {
        machine->addresses[i] = address_of(machine, &instruction->memory[i]);
        VEC_PUSH(&model->visits,
                 (struct symbolic_use){ instruction, machine->addresses[i], i, distance,
                                        is_frame_register(machine, instruction->memory[i].base) });
    }
    if (instruction->writes_flags || instruction->flow == FLOW_SYSTEM)
        set_flags(machine, &instruction->comparison);
    struct symbolic results[ISA_MAX_EFFECTS];
    for (unsigned i = 0; i < instruction->effect_count; i++)
        results[i] = compute(machine, &instruction->effects[i]);
    for (unsigned i = 0; i < instruction->memory_count; i++)
        spoil(machine, instruction, i);
    if (instruction->flow == FLOW_SYSTEM)
        forget_stack(machine);

    uint32_t unexplained = instruction->written;
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        struct term target = instruction->effects[i].target;
        if (target.kind == TERM_REGISTER) {
            machine->registers[target.number] = results[i];
            unexplained &= ~register_bit(target.number);
        } else if (is_frame(machine, machine->addresses[target.number])) {
            struct symbolic address = plus(machine->addresses[target.number], target.value);
            VEC_PUSH(&model->history, (struct stack_slot){ address, results[i], target.size });
        }
    }
    bool signs_return = instruction->signs_link && !machine->past_sample && link_is_return_address(machine);
    spoil_registers(machine, unexplained);
    if (signs_return)
        model->return_address = machine->registers[machine->isa->link_register];
}

static void spoil_in_gap(struct symbolic_machine *machine, const struct instruction *instruction,
                         uint32_t written)
{
    if (instruction->flow == FLOW_SYSTEM)
        forget_stack(machine);
    for (unsigned i = 0; i < instruction->memory_count; i++) {
        const struct memory_operand *memory = &instruction->memory[i];
        if (!(memory->use & MEMORY_WRITE))
            continue;
        if (is_frame_register(machine, memory->base) && written & register_bit(memory->base))
            forget_stack(machine);
        machine->addresses[i] = address_of(machine, memory);
        spoil(machine, instruction, i);
    }
}

static void cross_gap(struct symbolic_machine *machine, const struct path_step *step)
{
    const struct block_set *gap = step->gap;
    spoil_registers(machine, gap->written);
    set_flags(machine, &(struct flag_comparison){ 0 });
    for (uint32_t i = 0; i < gap->count; i++) {
        const struct block *block = &step->function->blocks[gap->blocks[i]];
        for (uint32_t index = block->first; index <= block->last; index++)
            spoil_in_gap(machine, function_instruction(step->function, index), gap->written);
    }
    if (!machine->past_sample)
        VEC_EACH(visit, &machine->model->visits)
            visit->before_gap = true;
}

static void note_stack_at_sample(struct model *model)
{
    for (size_t i = model->history.count; i-- && model->history.items[i].size;) {
        const struct stack_slot *slot = &model->history.items[i];
        bool is_current = is_word(slot->size);
        for (size_t later = i + 1; is_current && later < model->history.count; later++)
            is_current = !slot_overlaps(&model->history.items[later], slot->address, slot->size);
        if (is_current)
            VEC_PUSH(&model->stack, *slot);
    }
}

static bool exposes_frame(const struct path_step *steps, size_t count)
{
    for (const struct path_step *step = steps; step < steps + count; step++)
        if (!step->function || step->function->exposes_frame)
            return true;
    return false;
}

static void start(struct symbolic_machine *machine, const struct path *path)
{
    struct model *model = machine->model;
    const struct isa *isa = machine->isa;
    model->nodes.count = model->visits.count = model->stack.count = model->history.count = 0;
    model->decisions.count = model->conditions = 0;
    machine->frame_is_exposed =
        exposes_frame(path->before, path->before_count) || exposes_frame(path->after, path->after_count);
    unknown(machine); /* NODE_ZERO */
    unknown(machine); /* NODE_BIAS */
    model->thread_pointer = unknown(machine);
    for (unsigned i = 0; i < isa->register_count; i++)
        machine->registers[i] = unknown(machine);
    struct symbolic stack_pointer = machine->registers[isa->stack_pointer];
    model->nodes.items[stack_pointer.node].is_frame = true;
    if (path->reaches_entry)
        model->return_address = isa->link_register == ISA_NO_REGISTER
                                    ? load_stack(machine, stack_pointer, 8)
                                    : machine->registers[isa->link_register];
}

void model_build(struct model *model, struct program *program, const struct path *path)
{
    struct symbolic_machine machine = { model, program, program->reader.isa, path };
    start(&machine, path);
    for (unsigned i = path->before_count; i--;) {
        const struct path_step *step = &path->before[i];
        machine.function = step->function;
        if (step->instruction)
            execute(&machine, step->instruction, -(int)i);
        else
            cross_gap(&machine, step);
        const struct instruction *next = (i ? step - 1 : path->after)->instruction;
        if (step->instruction && step->instruction->flow == FLOW_BRANCH && next)
            take_branch(&machine, step->instruction, next->address, -(int)i);
    }
    memcpy(model->registers, machine.registers, sizeof model->registers);
    note_stack_at_sample(model);
    machine.past_sample = true;
    for (unsigned i = 0; i < path->after_count; i++) {
        machine.function = path->after[i].function;
        if (path->after[i].instruction)
            execute(&machine, path->after[i].instruction, (int)i + 1);
        else
            cross_gap(&machine, &path->after[i]);
    }
}

void model_free(struct model *model)
{
    VEC_FREE(&model->nodes);
    VEC_FREE(&model->visits);
    VEC_FREE(&model->decisions);
    VEC_FREE(&model->stack);
    VEC_FREE(&model->history);
}
