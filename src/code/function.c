#include "code/function.h"

#include "base/cursor.h"

enum {
    MAX_TABLE_DISTANCE = 12, /* instructions from the mention of a jump table to its jump */
    MAX_CASES = 1 << 16,
    /* A question runs its block from the start, and each instruction looks at all the block's variables. */
    MAX_BLOCK_INSTRUCTIONS = 128,
};

/* A way through a jump table, between the indexes of two instructions. */
struct table_edge {
    size_t jump, target;
};

typedef VEC(struct table_edge) table_edges;

const struct isa *binary_isa(const struct binary *binary)
{
    const struct elf_file *file = binary->file;
    if (!file || file->header.e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    unsigned machine = file->header.e_machine;
    return isa_for(machine == EM_X86_64 ? ARCH_X86_64 : machine == EM_AARCH64 ? ARCH_AARCH64 : ARCH_OTHER);
}

bool function_locate(struct binary *binary, uint64_t address, struct function *function)
{
    struct code code;
    struct debug_info *info = binary_debug_info(binary);
    *function = (struct function){ 0 };
    if (!binary_code(binary, address, &code))
        return false;
    function->entry = code.address;
    if (!info || !units_function_at(info, address, &function->die))
        return code.is_function;
    Dwarf_Addr base, end;
    return dwarf_ranges(&function->die, 0, &base, &function->entry, &end) > 0;
}

static void decode_range(struct binary *binary, const struct isa *isa, struct function *function,
                         uint64_t start, uint64_t end)
{
    struct loaded_bytes loaded;
    if (!elf_file_bytes(binary->file, start, &loaded) || end - loaded.address > loaded.size ||
        end - start > MAX_FUNCTION_BYTES || function->instructions.count > MAX_FUNCTION_BYTES)
        return;
    struct instruction instruction;
    for (uint64_t at = start;
         at < end && isa->decode(loaded.bytes + (at - loaded.address), end - at, at, &instruction);
         at += instruction.length)
        VEC_PUSH(&function->instructions, instruction);
}

static int compare_instructions(const void *left, const void *right)
{
    return COMPARE(((const struct instruction *)left)->address, ((const struct instruction *)right)->address);
}

size_t function_instruction_at(const struct function *function, uint64_t address)
{
    size_t low = 0, high = function->instructions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct instruction *instruction = &function->instructions.items[middle];
        if (instruction->address + instruction->length <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t function_block_of(const struct function *function, size_t instruction)
{
    size_t low = 0, high = function->blocks.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (function->blocks.items[middle].first <= instruction)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static bool find_instruction(const struct function *function, uint64_t address, size_t *index)
{
    *index = function_instruction_at(function, address);
    return *index < function->instructions.count && function->instructions.items[*index].address == address;
}

static bool find_target(const struct function *function, const struct instruction *instruction, size_t *index)
{
    return instruction->has_target && instruction->flow != FLOW_CALL &&
           find_instruction(function, instruction->target, index);
}

static bool falls_through(const struct function *function, size_t index)
{
    const struct instruction *instruction = &function->instructions.items[index];
    return flow_falls_through(instruction->flow) && index + 1 < function->instructions.count &&
           instruction[1].address == instruction->address + instruction->length;
}

/* A fixed address that the instruction takes or indexes, or 0. */
static uint64_t mentioned_address(const struct instruction *instruction)
{
    if (instruction->effect_count && instruction->effects[0].left.kind == TERM_ADDRESS)
        return (uint64_t)instruction->effects[0].left.value;
    const struct memory_operand *memory = &instruction->memory[0];
    return instruction->memory_count && memory->base == ISA_NO_REGISTER && memory->index.kind
               ? (uint64_t)memory->displacement
               : 0;
}

/* The jump that follows soon, or else the only one: a table's address may be loaded before a loop. */
static bool find_table_jump(const struct function *function, size_t mention, size_t only_jump, size_t *jump)
{
    for (*jump = mention; *jump < MIN(mention + MAX_TABLE_DISTANCE, function->instructions.count); ++*jump)
        if (function->instructions.items[*jump].flow != FLOW_NEXT &&
            function->instructions.items[*jump].flow != FLOW_BRANCH)
            break;
    if (*jump == function->instructions.count ||
        !instruction_is_indirect_jump(&function->instructions.items[*jump]))
        *jump = only_jump;
    return *jump != SIZE_MAX;
}

/* x86-64 has tables of addresses, and of 32-bit distances from the table. One ends where its entries stop
 * leading to instructions. */
static void read_table(struct binary *binary, const struct function *function, size_t mention, size_t jump,
                       table_edges *edges)
{
    uint64_t table = mentioned_address(&function->instructions.items[mention]);
    bool is_absolute = function->instructions.items[mention].memory_count;
    struct loaded_bytes loaded;
    if (!elf_file_bytes(binary->file, table, &loaded) || loaded.executable)
        return;
    struct cursor entries = cursor_over(loaded.bytes, loaded.size, elf_file_is_swapped(binary->file));
    cursor_take(&entries, table - loaded.address, 1);
    for (size_t target; edges->count < MAX_CASES;) {
        uint64_t address =
            is_absolute ? cursor_u64(&entries) : table + (uint64_t)(int32_t)cursor_u32(&entries);
        if (entries.overrun || !find_instruction(function, address, &target))
            return;
        VEC_PUSH(edges, (struct table_edge){ jump, target });
    }
}

static table_edges read_jump_tables(struct binary *binary, const struct function *function)
{
    table_edges edges = { 0 };
    size_t jumps = 0, last_jump = 0, jump;
    for (size_t i = 0; i < function->instructions.count; i++) {
        if (instruction_is_indirect_jump(&function->instructions.items[i])) {
            jumps++;
            last_jump = i;
        }
    }
    for (size_t i = 0; jumps && i < function->instructions.count; i++)
        if (mentioned_address(&function->instructions.items[i]) &&
            find_table_jump(function, i, jumps == 1 ? last_jump : SIZE_MAX, &jump))
            read_table(binary, function, i, jump, &edges);
    return edges;
}

static void cut_blocks(struct function *function, const table_edges *edges)
{
    size_t count = function->instructions.count, target;
    AUTO_FREE bool *begins = xcalloc(count + 1, sizeof *begins);
    VEC_EACH(edge, edges)
        begins[edge->target] = true;
    for (size_t i = 0; i < count; i++) {
        const struct instruction *instruction = &function->instructions.items[i];
        if (find_target(function, instruction, &target))
            begins[target] = true;
        begins[i] |= !i || instruction->address == function->entry;
        begins[i + 1] |= !falls_through(function, i) || instruction->flow == FLOW_BRANCH;
    }
    for (size_t i = 0; i < count; i++) {
        if (begins[i] || function->blocks.items[function->blocks.count - 1].count == MAX_BLOCK_INSTRUCTIONS)
            VEC_PUSH(&function->blocks, (struct block){ i });
        function->blocks.items[function->blocks.count - 1].count++;
    }
}

static void link_block(struct function *function, struct block *from, size_t instruction)
{
    size_t to = function_block_of(function, instruction);
    if (from->successors.count && from->successors.items[from->successors.count - 1] == to)
        return;
    VEC_PUSH(&from->successors, to);
    function->blocks.items[to].predecessor_count++;
}

/* The padding before a label is never run, so it must not count as a way to that label. */
static bool is_gap(const struct function *function, const struct block *block)
{
    for (size_t i = block->first; i < block->first + block->count; i++)
        if (!function->instructions.items[i].is_padding)
            return false;
    return block->first && !falls_through(function, block->first - 1) && !block->predecessor_count &&
           function->instructions.items[block->first].address != function->entry;
}

void function_find_blocks(struct binary *binary, struct function *function)
{
    table_edges edges = read_jump_tables(binary, function);
    cut_blocks(function, &edges);
    VEC_EACH(edge, &edges)
        link_block(function, &function->blocks.items[function_block_of(function, edge->jump)], edge->target);
    VEC_FREE(&edges);
    VEC_EACH(block, &function->blocks) {
        size_t last = block->first + block->count - 1, target;
        if (falls_through(function, last) && !is_gap(function, block))
            link_block(function, block, last + 1);
        if (find_target(function, &function->instructions.items[last], &target))
            link_block(function, block, target);
    }
}

void function_decode(struct binary *binary, const struct isa *isa, struct function *function)
{
    Dwarf_Addr base, start, end;
    struct code code;
    unsigned parts = 0;
    for (ptrdiff_t at = 0;
         function->die.addr && (at = dwarf_ranges(&function->die, at, &base, &start, &end)) > 0; parts++)
        decode_range(binary, isa, function, start, end);
    if (!function->die.addr && binary_code(binary, function->entry, &code))
        decode_range(binary, isa, function, code.address, code.address + code.size);
    if (parts > 1)
        VEC_SORT(&function->instructions, compare_instructions);
}

void function_free(struct function *function)
{
    VEC_FREE(&function->instructions);
    VEC_EACH(block, &function->blocks)
        VEC_FREE(&block->successors);
    VEC_FREE(&function->blocks);
}
