#include "names/dwarf/dataflow.h"

#include "names/btf/prototypes.h"

enum {
    MAX_ROUNDS = 64,
    MAX_CACHED_BLOCKS = 8192,   /* at 4 kB each */
    MAX_LIVE_ENTRIES = 1 << 24, /* pairs of a block and a location in it */
};

struct dataflow_slot {
    struct {
        uint64_t image, entry;
    } key;
    struct dataflow *dataflow;
};

static uint32_t block_unknowns(const struct dataflow *dataflow, size_t block)
{
    return (uint32_t)(UNKNOWN_FIRST_FREE + dataflow->function->instruction_count * UNKNOWNS_PER_INSTRUCTION +
                      block * UNKNOWNS_PER_STATE);
}

/* Runs a block from its start, up to the instruction `end` or past its last. */
static void run_block(struct dataflow *dataflow, size_t index, size_t end, struct evaluator *evaluator)
{
    const struct block *block = &dataflow->function->blocks[index];
    const struct block_facts *facts = &dataflow->blocks[index];
    evaluator->dataflow = dataflow;
    evaluator->binary = dataflow->binary;
    evaluator->function = dataflow->function;
    evaluator->block = index;
    evaluator->state = facts->state;
    if (facts->has_frame_rule)
        evaluator->state.registers[facts->frame_register] =
            (struct value){ UNKNOWN_FRAME, .constant = 0 - (uint64_t)facts->frame_displacement };
    uint32_t changed = UINT32_MAX;
    for (size_t i = block->first; i <= block->last; i++) {
        evaluator->index = i;
        evaluator->instruction = function_instruction(dataflow->function, i);
        evaluator_apply_locations(evaluator, changed);
        if (i == end)
            return;
        changed = evaluator_execute(evaluator);
    }
}

static bool is_entry(const struct dataflow *dataflow, size_t block)
{
    const struct function *function = dataflow->function;
    return function->addresses[function->blocks[block].first] == function->entry;
}

/* For a block that no known path reaches: the entry, an exception handler, a case of an unread jump table. */
static void seed_block(struct dataflow *dataflow, size_t index)
{
    struct block_facts *facts = &dataflow->blocks[index];
    facts->state = (struct state){ 0 };
    for (uint32_t i = 0; i < ISA_REGISTER_LIMIT; i++)
        facts->state.registers[i].base =
            is_entry(dataflow, index) ? UNKNOWN_ENTRY + i : block_unknowns(dataflow, index) + 2 * i;
    facts->state.registers[dataflow->isa->stack_pointer].base |= UNKNOWN_STACK;
    facts->is_reached = facts->is_pending = true;
}

static void pass_on(struct dataflow *dataflow, struct state *state, size_t index)
{
    struct block_facts *facts = &dataflow->blocks[index];
    bool is_meeting = facts->ways_in > 1 || is_entry(dataflow, index);
    if (facts->is_reached && is_meeting) {
        facts->is_pending |= state_join(&facts->state, state, block_unknowns(dataflow, index));
    } else if (!facts->is_reached || !state_equal(&facts->state, state)) {
        facts->state = *state;
        facts->is_reached = facts->is_pending = true;
    }
}

static void pass_on_all(struct dataflow *dataflow, struct state *state, size_t index)
{
    const struct function *function = dataflow->function;
    const struct block *block = &function->blocks[index];
    for (size_t i = dataflow->blocks[index].first_case;
         i < function->case_count && function->cases[i].from == index; i++)
        pass_on(dataflow, state, function->cases[i].to);
    for (int way = 0; way < 2 && block->order; way++)
        if (block->successors[way] != NO_BLOCK)
            pass_on(dataflow, state, block->successors[way]);
}

/* False if the states were still changing when the rounds ran out. */
static bool settle(struct dataflow *dataflow, struct evaluator *evaluator)
{
    for (unsigned round = 0; round < MAX_ROUNDS; round++) {
        bool ran = false;
        for (size_t i = 0; i < dataflow->function->block_count; i++) {
            if (!dataflow->blocks[i].is_pending)
                continue;
            dataflow->blocks[i].is_pending = false;
            ran = true;
            run_block(dataflow, i, SIZE_MAX, evaluator);
            pass_on_all(dataflow, &evaluator->state, i);
        }
        if (!ran)
            return true;
    }
    return false;
}

/* In the kernel, what no jump leads to is behind a branch that has been patched out, as tracepoints are. It
 * does not run, and must not spoil what is known where it joins the rest. */
static bool may_have_hidden_ways(struct dataflow *dataflow)
{
    bool may = !image_is_kernels(dataflow->binary->image);
    for (size_t i = 0; i < dataflow->function->block_count && !may; i++)
        may = instruction_is_indirect_jump(
            function_instruction(dataflow->function, dataflow->function->blocks[i].last));
    return may;
}

static void analyse(struct dataflow *dataflow, struct evaluator *evaluator)
{
    size_t count = dataflow->function->block_count;
    bool has_hidden_ways = may_have_hidden_ways(dataflow);
    for (size_t i = 0; i < count; i++)
        if (is_entry(dataflow, i) || (has_hidden_ways && !dataflow->blocks[i].ways_in))
            seed_block(dataflow, i);
    bool is_settled = settle(dataflow, evaluator);
    for (size_t i = 0; i < count; i++)
        if (!is_settled || !dataflow->blocks[i].is_reached)
            seed_block(dataflow, i);
}

/* The index of the first instruction that ends after `address`, or their count. */
static uint32_t instruction_around(struct function *function, uint64_t address)
{
    uint32_t index;
    if (function_find(function, address, &index) || !index)
        return index;
    return index -
           (address - function->addresses[index - 1] < function_instruction(function, index - 1)->length);
}

static void prepare_blocks(struct dataflow *dataflow)
{
    struct function *function = dataflow->function;
    dataflow->blocks = xcalloc(function->block_count + 1, sizeof *dataflow->blocks);
    dataflow->origins = xcalloc(function->instruction_count * ISA_MAX_MEMORY + 1, sizeof *dataflow->origins);
    for (size_t i = 0; i < function->block_count; i++) {
        struct block_facts *facts = &dataflow->blocks[i];
        facts->ways_in = function->blocks[i].predecessor_count;
        facts->has_frame_rule =
            frame_address_rule(dataflow->binary, function->addresses[function->blocks[i].first],
                               &facts->frame_register, &facts->frame_displacement);
    }
    for (size_t i = function->case_count; i--;) {
        dataflow->blocks[function->cases[i].from].first_case = i;
        dataflow->blocks[function->cases[i].to].ways_in++;
    }
    size_t entries = 0;
    VEC_EACH(location, &dataflow->locations.list) {
        size_t first = instruction_around(function, location->start);
        size_t end = MAX(instruction_around(function, location->end) + 1, first + 1);
        for (size_t i = first < function->instruction_count ? function->block_of[first] : SIZE_MAX;
             i < function->block_count && function->blocks[i].first < end && entries++ < MAX_LIVE_ENTRIES;
             i++)
            VEC_PUSH(&dataflow->blocks[i].locations, location);
    }
}

/* What follows a call that does not belongs to some other path, and must not inherit this one's registers. */
static bool call_returns(void *context, const struct instruction *call)
{
    struct evaluator *evaluator = context;
    evaluator->instruction = call;
    return evaluator_call_returns(evaluator);
}

static int compare_parts(const void *left, const void *right)
{
    return COMPARE(((const struct code *)left)->address, ((const struct code *)right)->address);
}

/* With its cold parts. One of more than MAX_FUNCTION_BYTES has no instructions. */
static struct function *read_function(struct dataflow *dataflow, struct place place, uint64_t entry)
{
    VEC(struct code) parts = { 0 };
    struct code code;
    struct loaded_bytes loaded;
    Dwarf_Addr base, start, end, total = 0;
    for (ptrdiff_t at = 0;
         dataflow->die.addr && (at = dwarf_ranges(&dataflow->die, at, &base, &start, &end)) > 0;)
        if (start < end && elf_file_bytes(dataflow->binary->file, start, &loaded) &&
            end - loaded.address <= loaded.size && (total += end - start) <= MAX_FUNCTION_BYTES)
            VEC_PUSH(&parts, (struct code){ loaded.bytes + (start - loaded.address), end - start, 0, start });
    if (!dataflow->die.addr && code_at(&dataflow->store, place, &code) && code.size <= MAX_FUNCTION_BYTES)
        VEC_PUSH(&parts, code);
    VEC_SORT(&parts, compare_parts);
    size_t count = 0; /* of those before the first that overlaps another */
    while (count < parts.count && (!count || parts.items[count].address - parts.items[count - 1].address >=
                                                 parts.items[count - 1].size))
        count++;
    struct function *function = function_read(&dataflow->reader, place, entry, parts.items, count);
    VEC_FREE(&parts);
    return function;
}

static struct dataflow *dataflow_new(struct binary *binary, struct place place, uint64_t entry, Dwarf_Die die,
                                     struct evaluator *evaluator)
{
    struct dataflow *dataflow = xcalloc(1, sizeof *dataflow);
    *dataflow = (struct dataflow){ binary, binary_isa(binary), .die = die, .store = { binary->symbols } };
    dataflow->reader =
        (struct function_reader){ dataflow->isa, &dataflow->store, .call_returns = call_returns, evaluator };
    if (die.addr) {
        dataflow->language = die_language(&dataflow->die);
        locations_read(&dataflow->locations, binary, &dataflow->die);
    } else if ((dataflow->kept = symbols_kernel_function(binary->symbols, place))) {
        dataflow->language = LANGUAGE_C;
        prototypes_locate_arguments(&dataflow->locations, binary->symbols, dataflow->isa, dataflow->kept);
    }
    evaluator->dataflow = dataflow;
    evaluator->binary = binary;
    dataflow->function = read_function(dataflow, place, entry);
    prepare_blocks(dataflow);
    analyse(dataflow, evaluator);
    return dataflow;
}

static void forget_analyses(struct symbols *symbols)
{
    TABLE_EACH(struct dataflow_slot, slot, &symbols->analyses) {
        struct dataflow *dataflow = slot->dataflow;
        for (size_t i = 0; i < dataflow->function->block_count; i++)
            VEC_FREE(&dataflow->blocks[i].locations);
        free(dataflow->blocks);
        free(dataflow->origins);
        table_free(&dataflow->escapes);
        table_free(&dataflow->globals);
        locations_free(&dataflow->locations);
        arena_free(&dataflow->reader.arena);
        free(dataflow);
    }
    table_free(&symbols->analyses);
    symbols->analysed_blocks = 0;
}

const struct isa *binary_isa(const struct binary *binary)
{
    const struct elf_file *file = binary->file;
    if (image_is_kernels(binary->image) && !file)
        return isa_for(binary->symbols->arch);
    if (!file || file->header.e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    unsigned machine = file->header.e_machine;
    return isa_for(machine == EM_X86_64 ? ARCH_X86_64 : machine == EM_AARCH64 ? ARCH_AARCH64 : ARCH_OTHER);
}

bool dataflow_seek(struct symbols *symbols, struct place place, struct evaluator *evaluator)
{
    uint64_t address, entry;
    Dwarf_Die die = { 0 };
    struct binary *binary = binary_at(symbols, place, &address);
    const struct kernel_function *kept = symbols_kernel_function(symbols, place);
    if (kept && kept->code && !(binary && binary_debug_info(binary))) {
        /* One binary stands for all modules, since they call each other. */
        binary = binary_of(symbols, symbols->kernel);
        address = kernel_address_of(place);
        entry = kept->address;
    } else if (!binary || !locate_function(binary, address, &entry, &die)) {
        return false;
    }
    if (!binary || !binary_isa(binary))
        return false;
    const uint64_t key[] = { binary->image->index, entry };
    struct dataflow_slot *slot = TABLE_FIND(&symbols->analyses, struct dataflow_slot, key);
    if (!slot) {
        symbols->forget_analyses = forget_analyses;
        if (symbols->analysed_blocks > MAX_CACHED_BLOCKS)
            forget_analyses(symbols);
        slot = TABLE_GET(&symbols->analyses, struct dataflow_slot, key);
        place.offset += entry - address;
        slot->dataflow = dataflow_new(binary, place, entry, die, evaluator);
        symbols->analysed_blocks += slot->dataflow->function->block_count + 1;
    }
    struct function *function = slot->dataflow->function;
    uint32_t index = instruction_around(function, address);
    if (index == function->instruction_count || function->addresses[index] > address)
        return false;
    run_block(slot->dataflow, function->block_of[index], index, evaluator);
    return true;
}
