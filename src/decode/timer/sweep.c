#include "decode/timer/sweep.h"

enum {
    MAX_TABLE_ENTRIES = 4096,
    MAX_BYTE_ENTRIES = 256, /* nearly any byte leads to an instruction, so such a table shows no end */
    MAX_TABLE_MISSES = 8,   /* cases in a row that lie outside the function, in its cold part */
};

void sweep_free(struct sweep *sweep)
{
    VEC_FREE(&sweep->outlines);
    VEC_FREE(&sweep->tables);
}

static bool is_register(struct term term, unsigned number)
{
    return term.kind == TERM_REGISTER && term.number == number;
}

static void watch_frame_pointer(struct sweep *sweep, const struct isa *isa,
                                const struct instruction *instruction)
{
    if (!(instruction->written & register_bit(isa->frame_pointer)))
        return;
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if (!is_register(effect->target, isa->frame_pointer))
            continue;
        if (is_register(effect->left, isa->stack_pointer) && effect->right.kind != TERM_REGISTER) {
            sweep->sets_frame_pointer = true;
            return;
        }
        bool from_stack = instruction->memory[0].base == isa->stack_pointer ||
                          instruction->written & register_bit(isa->stack_pointer);
        if (effect->operation == OPERATION_MOVE && effect->left.kind == TERM_MEMORY && from_stack)
            return;
    }
    sweep->reuses_frame_pointer = true;
}

static void watch_copies(struct sweep *sweep, const struct isa *isa, const struct effect *effect)
{
    if (is_register(effect->target, isa->stack_pointer) || is_register(effect->target, isa->frame_pointer))
        return;
    sweep->copies_stack_pointer |= is_register(effect->left, isa->stack_pointer);
    /* A prologue stores the caller's frame pointer. */
    sweep->copies_frame_pointer |=
        effect->target.kind == TERM_REGISTER &&
        (is_register(effect->left, isa->frame_pointer) || is_register(effect->right, isa->frame_pointer));
}

/* Tables of whole addresses, or of distances from the table. */
static void add_plain_tables(struct sweep *sweep, uint64_t address)
{
    VEC_PUSH(&sweep->tables, (struct case_table){ address, 0, 8 });
    VEC_PUSH(&sweep->tables, (struct case_table){ address, address, 4, .is_signed = true });
}

/* AArch64's tables count instructions from a label. */
static void watch_short_tables(struct sweep *sweep, const struct isa *isa, const struct code *code,
                               const struct effect *effect)
{
    if (effect->operation != OPERATION_ADD || effect->left.kind != TERM_REGISTER)
        return;
    uint64_t left = sweep->addresses[effect->left.number];
    if (effect->right.kind == TERM_CONSTANT && left) {
        sweep->addresses[effect->target.number] = left + effect->right.value;
    } else if (effect->right.shift > 0 && 1U << effect->right.shift == isa->alignment &&
               left - code->address < code->size && sweep->last_load.address) {
        VEC_PUSH(&sweep->tables,
                 (struct case_table){ sweep->last_load.address, left, sweep->last_load.entry_size,
                                      effect->right.shift, effect->right.is_signed });
    }
}

static void watch_tables(struct sweep *sweep, const struct isa *isa, const struct code *code,
                         const struct instruction *instruction)
{
    const struct memory_operand *memory = &instruction->memory[0];
    bool is_indexed = instruction->memory_count && memory->index.kind;
    if (is_indexed && memory->base == ISA_NO_REGISTER)
        add_plain_tables(sweep, memory->displacement);
    else if (is_indexed && memory->size && memory->size <= 4)
        sweep->last_load = (struct case_table){ sweep->addresses[memory->base], .entry_size = memory->size };

    const struct effect *effect = &instruction->effects[0];
    if (!instruction->effect_count || effect->target.kind != TERM_REGISTER)
        return;
    if (effect->left.kind == TERM_ADDRESS && instruction->flow == FLOW_NEXT) {
        sweep->addresses[effect->target.number] = effect->left.value;
        add_plain_tables(sweep, effect->left.value);
    }
    watch_short_tables(sweep, isa, code, effect);
}

void sweep_code(struct sweep *sweep, const struct isa *isa, const struct code *code)
{
    struct instruction instruction;
    for (size_t at = 0; at < MIN(code->size, UINT32_MAX); at += instruction.length) {
        if (!isa->decode(code->bytes + at, code->size - at, code->address + at, &instruction))
            break;
        uint32_t clobbers = instruction.flow == FLOW_CALL ? isa->call_clobbers : 0;
        VEC_PUSH(&sweep->outlines,
                 (struct outline){ instruction.target, at, instruction.written | clobbers, instruction.flow,
                                   instruction.has_target, instruction.is_padding });
        sweep->has_indirect_jump |= instruction_is_indirect_jump(&instruction);
        watch_frame_pointer(sweep, isa, &instruction);
        for (unsigned i = 0; i < instruction.effect_count; i++)
            watch_copies(sweep, isa, &instruction.effects[i]);
        watch_tables(sweep, isa, code, &instruction);
    }
}

static bool mark_entry(struct sweep *sweep, const struct function *function, uint64_t address)
{
    uint32_t index;
    bool found = function_find(function, address, &index);
    if (found)
        sweep->outlines.items[index].is_root = true;
    return found;
}

static void mark_cases(struct sweep *sweep, const struct program *program, const struct function *function,
                       const struct case_table *table)
{
    size_t size;
    const uint8_t *bytes =
        code_constants(program->store, function->place.image, table->address, program->time, &size);
    size_t limit = table->entry_size == 1 ? MAX_BYTE_ENTRIES : MAX_TABLE_ENTRIES;
    size_t count = bytes ? MIN(size / table->entry_size, limit) : 0;
    for (size_t i = 0, misses = 0; i < count && misses < MAX_TABLE_MISSES; i++) {
        uint64_t entry = isa_load(bytes + i * table->entry_size, table->entry_size);
        uint64_t target =
            table->origin + (isa_extend(entry, table->entry_size, table->is_signed) << table->shift);
        misses = mark_entry(sweep, function, target) ? 0 : misses + 1;
    }
}

static void mark_jumps_from(struct sweep *sweep, const struct isa *isa, const struct function *function,
                            const struct code *part)
{
    CLEANUP(sweep_free) struct sweep other = { 0 };
    sweep_code(&other, isa, part);
    VEC_EACH(outline, &other.outlines)
        if (outline->has_target)
            mark_entry(sweep, function, outline->target);
}

/* A compiler may split a function into a hot and a cold part, which jump into each other. A plain jump to the
 * start of other code is a call. */
static void mark_other_part(struct sweep *sweep, const struct program *program,
                            const struct function *function)
{
    CLEANUP(table_free) struct table swept = { 0 };
    VEC_EACH(outline, &sweep->outlines) {
        struct code part;
        if (!outline->has_target || outline->flow == FLOW_CALL ||
            outline->target - function->code.address < function->code.size ||
            !code_at(program->store, function_place(function, outline->target), program->time, &part) ||
            !part.is_function || (!part.at && outline->flow != FLOW_BRANCH) ||
            TABLE_FIND(&swept, struct table_word, &part.address))
            continue;
        table_add_word(&swept, part.address);
        mark_jumps_from(sweep, program->isa, function, &part);
    }
}

void sweep_mark_entries(struct sweep *sweep, const struct program *program, const struct function *function)
{
    for (size_t i = 0; sweep->has_indirect_jump && i < sweep->tables.count; i++)
        mark_cases(sweep, program, function, &sweep->tables.items[i]);
    mark_other_part(sweep, program, function);
}
