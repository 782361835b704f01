#include "code/sweep.h"

enum {
    MAX_TABLE_ENTRIES = 4096,
    MAX_BYTE_ENTRIES = 256,  /* nearly any byte leads to an instruction, so such a table shows no end */
    MAX_TABLE_MISSES = 8,    /* cases in a row that lie outside the function, in its cold part */
    MAX_TABLE_DISTANCE = 12, /* instructions from the mention of a table to its jump */
    MAX_CASES = 1 << 16,
    FUNCTION_ALIGNMENT = 16,
};

void sweep_free(struct linear_sweep *sweep)
{
    VEC_FREE(&sweep->outlines);
    VEC_FREE(&sweep->tables);
    VEC_FREE(&sweep->cases);
}

static bool is_register(struct term term, unsigned number)
{
    return term.kind == TERM_REGISTER && term.number == number;
}

static void watch_frame_pointer(struct linear_sweep *sweep, const struct isa *isa,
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

static void watch_copies(struct linear_sweep *sweep, const struct isa *isa, const struct effect *effect)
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
static void add_plain_tables(struct linear_sweep *sweep, uint64_t address)
{
    VEC_PUSH(&sweep->tables, (struct jump_table){ address, 0, 8, .mention = sweep->outlines.count });
    VEC_PUSH(&sweep->tables, (struct jump_table){ address, address, 4, 0, true, sweep->outlines.count });
}

/* AArch64's tables count instructions from a label. */
static void watch_short_tables(struct linear_sweep *sweep, const struct isa *isa, const struct code *code,
                               const struct effect *effect)
{
    if (effect->operation != OPERATION_ADD || effect->left.kind != TERM_REGISTER)
        return;
    uint64_t left = sweep->addresses[effect->left.number];
    if (effect->right.kind == TERM_CONSTANT && left) {
        sweep->addresses[effect->target.number] = left + effect->right.value;
    } else if (effect->right.shift > 0 && UINT64_C(1) << effect->right.shift == isa->alignment &&
               left - code->address < code->size && sweep->last_load.address) {
        VEC_PUSH(&sweep->tables,
                 (struct jump_table){ sweep->last_load.address, left, sweep->last_load.entry_size,
                                      effect->right.shift, effect->right.is_signed, sweep->outlines.count });
    }
}

static void watch_tables(struct linear_sweep *sweep, const struct isa *isa, const struct code *code,
                         const struct instruction *instruction)
{
    const struct memory_operand *memory = &instruction->memory[0];
    bool is_indexed = instruction->memory_count && memory->index.kind;
    if (is_indexed && memory->base == ISA_NO_REGISTER)
        add_plain_tables(sweep, memory->displacement);
    else if (is_indexed && memory->size && memory->size <= 4)
        sweep->last_load = (struct jump_table){ sweep->addresses[memory->base], .entry_size = memory->size };

    const struct effect *effect = &instruction->effects[0];
    if (!instruction->effect_count || effect->target.kind != TERM_REGISTER)
        return;
    if (effect->left.kind == TERM_ADDRESS && instruction->flow == FLOW_NEXT) {
        sweep->addresses[effect->target.number] = effect->left.value;
        add_plain_tables(sweep, effect->left.value);
    }
    watch_short_tables(sweep, isa, code, effect);
}

void sweep_code(struct linear_sweep *sweep, const struct function_reader *reader, const struct code *code)
{
    const struct isa *isa = reader->isa;
    struct instruction instruction;
    for (size_t at = 0; at < MIN(code->size, UINT32_MAX); at += instruction.length) {
        if (!isa->decode(code->bytes + at, code->size - at, code->address + at, &instruction)) {
            if (!code->is_between_functions)
                break;
            instruction.length = isa->alignment; /* data among the code */
            continue;
        }
        if (instruction.is_padding && instruction.flow == FLOW_STOP && !sweep->end && sweep->outlines.count &&
            sweep->outlines.items[sweep->outlines.count - 1].is_padding)
            continue; /* one trap stands for a run of them */
        bool is_call = instruction.flow == FLOW_CALL;
        bool never_returns =
            is_call && reader->call_returns && !reader->call_returns(reader->context, &instruction);
        if (sweep->end && sweep->end == instruction.address)
            sweep->outlines.items[sweep->outlines.count - 1].falls_through = true;
        sweep->end = flow_falls_through(instruction.flow) && !never_returns
                         ? instruction.address + instruction.length
                         : 0;
        if (instruction_is_indirect_jump(&instruction)) {
            sweep->indirect_jumps++;
            sweep->last_indirect_jump = sweep->outlines.count;
        }
        watch_frame_pointer(sweep, isa, &instruction);
        for (unsigned i = 0; i < instruction.effect_count; i++)
            watch_copies(sweep, isa, &instruction.effects[i]);
        watch_tables(sweep, isa, code, &instruction);
        VEC_PUSH(&sweep->outlines,
                 (struct outline){ instruction.address, instruction.target,
                                   instruction.written | (is_call ? isa->call_clobbers : 0), instruction.flow,
                                   instruction.has_target, .is_padding = instruction.is_padding });
    }
}

static void mark_entry(struct linear_sweep *sweep, const struct function *function, uint64_t address)
{
    uint32_t index;
    if (function_find(function, address, &index))
        sweep->outlines.items[index].is_root = true;
}

/* The jump that follows soon, or else the only one: a table's address may be loaded before a loop. */
static bool find_table_jump(const struct linear_sweep *sweep, const struct jump_table *table, uint32_t *jump)
{
    for (*jump = table->mention; *jump < MIN(table->mention + MAX_TABLE_DISTANCE, sweep->outlines.count);
         ++*jump) {
        const struct outline *outline = &sweep->outlines.items[*jump];
        if (outline->flow == FLOW_JUMP && !outline->has_target)
            return true;
        if (outline->flow != FLOW_NEXT && outline->flow != FLOW_BRANCH)
            break;
    }
    *jump = sweep->last_indirect_jump;
    return sweep->indirect_jumps == 1;
}

/* A table ends before `end`. Its entries are likely cases up to the first that leads to no instruction of the
 * function, and possible ones for a little longer, since that one may lead to a cold part. */
static void read_table(struct linear_sweep *sweep, const struct function *function,
                       const struct jump_table *table, uint64_t end)
{
    const struct function_reader *reader = function->reader;
    size_t size;
    const uint8_t *bytes = code_constants(reader->store, function->place.image, table->address, &size);
    size_t limit = table->entry_size == 1 ? MAX_BYTE_ENTRIES : MAX_TABLE_ENTRIES;
    size_t count = bytes ? MIN(MIN(size, end - table->address) / table->entry_size, limit) : 0;
    struct case_edge edge;
    bool is_likely = find_table_jump(sweep, table, &edge.from);
    for (size_t i = 0, misses = 0; i < count && misses < MAX_TABLE_MISSES; i++) {
        uint64_t entry = isa_load(bytes + i * table->entry_size, table->entry_size);
        uint64_t target =
            table->origin + (isa_extend(entry, table->entry_size, table->is_signed) << table->shift);
        misses = function_find(function, target, &edge.to) ? 0 : misses + 1;
        is_likely &= !misses && sweep->cases.count < MAX_CASES;
        if (!misses)
            sweep->outlines.items[edge.to].is_root = true;
        if (is_likely)
            VEC_PUSH(&sweep->cases, edge);
    }
}

static void mark_jumps_from(struct linear_sweep *sweep, const struct function *function,
                            const struct code *part)
{
    CLEANUP(sweep_free) struct linear_sweep other = { 0 };
    sweep_code(&other, &(struct function_reader){ function->reader->isa }, part);
    VEC_EACH(outline, &other.outlines)
        if (outline->has_target)
            mark_entry(sweep, function, outline->target);
}

/* A compiler may split a function into a hot and a cold part, which jump into each other. A plain jump to the
 * start of other code is a call. */
static void mark_other_part(struct linear_sweep *sweep, const struct function *function)
{
    const struct function_reader *reader = function->reader;
    CLEANUP(table_free) struct table swept = { 0 };
    VEC_EACH(outline, &sweep->outlines) {
        struct code part;
        if (!outline->has_target || outline->flow == FLOW_CALL || function_part(function, outline->target) ||
            !code_at(reader->store, function_place(function, outline->target), &part) || !part.is_function ||
            (!part.at && outline->flow != FLOW_BRANCH) ||
            TABLE_FIND(&swept, struct table_word, &part.address))
            continue;
        table_add_word(&swept, part.address);
        mark_jumps_from(sweep, function, &part);
    }
}

/* Without bounds, a function may begin wherever a call leads, and at aligned code that nothing runs into. */
static void mark_unbounded_functions(struct linear_sweep *sweep, const struct function *function)
{
    bool in_gap = true;
    VEC_EACH(outline, &sweep->outlines) {
        if (outline->flow == FLOW_CALL && outline->has_target)
            mark_entry(sweep, function, outline->target);
        outline->is_root |= in_gap && !outline->is_padding && outline->address % FUNCTION_ALIGNMENT == 0;
        in_gap = !outline->falls_through || (in_gap && outline->is_padding);
    }
}

static int compare_tables(const void *left, const void *right)
{
    return COMPARE(((const struct jump_table *)left)->address, ((const struct jump_table *)right)->address);
}

static int compare_cases(const void *left, const void *right)
{
    const struct case_edge *a = left, *b = right;
    return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

void sweep_mark_entries(struct linear_sweep *sweep, const struct function *function)
{
    if (function->part_count && function->parts->is_between_functions)
        mark_unbounded_functions(sweep, function);
    else
        mark_entry(sweep, function, function->entry);
    VEC_SORT(&sweep->tables, compare_tables);
    for (size_t i = 0, next = 0; sweep->indirect_jumps && i < sweep->tables.count; i++) {
        const struct jump_table *tables = sweep->tables.items;
        while (next < sweep->tables.count && tables[next].address <= tables[i].address)
            next++;
        read_table(sweep, function, &tables[i],
                   next < sweep->tables.count ? tables[next].address : UINT64_MAX);
    }
    VEC_SORT(&sweep->cases, compare_cases);
    mark_other_part(sweep, function);
}
