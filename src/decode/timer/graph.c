#include "decode/timer/graph.h"

#include "decode/timer/sweep.h"

enum {
    MAX_CALLEE_BYTES = 256
};

struct function_entry {
    struct {
        uint64_t image, offset, version;
    } key;
    struct function *function;
};

bool function_find(const struct function *function, uint64_t address, uint32_t *index)
{
    uint64_t offset = address - function->code.address;
    uint32_t low = 0, high = function->instruction_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (function->offsets[middle] < offset)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    return low < function->instruction_count && function->offsets[low] == offset;
}

static bool jump_target(const struct function *function, const struct outline *outline, uint32_t *index)
{
    return (outline->flow == FLOW_JUMP || outline->flow == FLOW_BRANCH) && outline->has_target &&
           function_find(function, outline->target, index);
}

static void mark_block_starts(struct function *function, struct outline *outlines)
{
    bool in_gap = false;
    outlines[0].is_root = true;
    for (uint32_t i = 0, target; i < function->instruction_count; i++) {
        struct outline *outline = &outlines[i];
        bool after_end = i && (outline[-1].flow == FLOW_BRANCH || !flow_falls_through(outline[-1].flow));
        outline->begins_block |= outline->is_root || after_end || (in_gap && !outline->is_padding);
        in_gap = !flow_falls_through(outline->flow) || (in_gap && outline->is_padding);
        if (jump_target(function, outline, &target))
            outlines[target].begins_block = true;
        else if (outline->flow == FLOW_JUMP || outline->flow == FLOW_BRANCH)
            function->jumps_away = true;
        function->is_leaf &= outline->flow != FLOW_CALL;
        function->return_count += outline->flow == FLOW_RETURN;
    }
}

static void cut_blocks(struct arena *arena, struct function *function, const struct outline *outlines)
{
    for (uint32_t i = 0; i < function->instruction_count; i++)
        function->block_count += outlines[i].begins_block;
    function->blocks = ARENA_NEW(arena, struct block, function->block_count);
    function->returns = ARENA_NEW(arena, uint32_t, function->return_count);
    for (uint32_t i = 0, blocks = 0, returns = 0; i < function->instruction_count; i++) {
        if (outlines[i].begins_block)
            function->blocks[blocks++] = (struct block){ .first = i, .is_root = outlines[i].is_root };
        function->blocks[blocks - 1].last = i;
        function->blocks[blocks - 1].written |= outlines[i].written;
        function->blocks[blocks - 1].calls |=
            outlines[i].flow == FLOW_CALL || outlines[i].flow == FLOW_SYSTEM;
        function->block_of[i] = blocks - 1;
        if (outlines[i].flow == FLOW_RETURN)
            function->returns[returns++] = i;
    }
    for (uint32_t i = 0, target; i < function->block_count; i++) {
        struct block *block = &function->blocks[i];
        const struct outline *last = &outlines[block->last];
        block->dominator = NO_BLOCK;
        block->successors[0] =
            flow_falls_through(last->flow) && i + 1 < function->block_count ? i + 1 : NO_BLOCK;
        block->successors[1] = jump_target(function, last, &target) ? function->block_of[target] : NO_BLOCK;
    }
}

/* Numbers the blocks that `root` leads to and that have no number yet, downwards from `*next`. */
static void number_from(struct function *function, uint32_t root, uint32_t *next, uint32_t *stack)
{
    size_t depth = 0;
    stack[depth++] = root;
    function->blocks[root].order = NO_BLOCK;
    while (depth) {
        struct block *block = &function->blocks[stack[depth - 1]];
        uint32_t fresh = NO_BLOCK;
        for (int i = 0; i < 2; i++)
            if (block->successors[i] != NO_BLOCK && !function->blocks[block->successors[i]].order)
                fresh = block->successors[i];
        if (fresh == NO_BLOCK) {
            block->order = (*next)--;
            depth--;
        } else {
            function->blocks[fresh].order = NO_BLOCK;
            stack[depth++] = fresh;
        }
    }
}

/* Code that nothing leads to is entered in some other way, unless it is padding. */
static void order_blocks(struct function *function, const struct outline *outlines)
{
    AUTO_FREE uint32_t *stack = xcalloc(function->block_count, sizeof *stack);
    uint32_t next = function->block_count;
    for (uint32_t i = 0; i < function->block_count; i++)
        if (function->blocks[i].is_root && !function->blocks[i].order)
            number_from(function, i, &next, stack);
    for (uint32_t i = 0; i < function->block_count; i++) {
        struct block *block = &function->blocks[i];
        if (!block->order && !outlines[block->first].is_padding) {
            block->is_root = true;
            number_from(function, i, &next, stack);
        }
    }
}

static void link_predecessors(struct arena *arena, struct function *function)
{
    struct block *blocks = function->blocks;
    for (uint32_t i = 0; i < function->block_count; i++)
        for (int way = 0; way < 2 && blocks[i].order; way++)
            if (blocks[i].successors[way] != NO_BLOCK)
                blocks[blocks[i].successors[way]].predecessor_count++;
    for (uint32_t i = 0; i < function->block_count; i++) {
        blocks[i].predecessors = ARENA_NEW(arena, uint32_t, blocks[i].predecessor_count);
        blocks[i].predecessor_count = 0;
    }
    for (uint32_t i = 0; i < function->block_count; i++) {
        for (int way = 0; way < 2 && blocks[i].order; way++) {
            if (blocks[i].successors[way] == NO_BLOCK)
                continue;
            struct block *successor = &blocks[blocks[i].successors[way]];
            successor->predecessors[successor->predecessor_count++] = i;
        }
    }
}

static uint32_t common_dominator(const struct block *blocks, uint32_t a, uint32_t b)
{
    while (a != b && a != NO_BLOCK && b != NO_BLOCK) {
        if (blocks[a].order > blocks[b].order)
            a = blocks[a].dominator;
        else
            b = blocks[b].dominator;
    }
    return a == b ? a : NO_BLOCK;
}

/* Over the predecessors whose order is below `known`. From the last, since a run of branches to one label
 * then costs a step each, and not a walk back to the first. */
static uint32_t nearest_dominator(const struct block *blocks, const struct block *block, uint32_t known)
{
    uint32_t dominator = NO_BLOCK;
    for (uint32_t i = block->predecessor_count, seen = 0; i--;) {
        uint32_t from = block->predecessors[i];
        if (blocks[from].order < known)
            dominator = seen++ ? common_dominator(blocks, dominator, from) : from;
    }
    return dominator;
}

/* The iteration of Cooper, Harvey and Kennedy. */
static void find_dominators(struct function *function)
{
    struct block *blocks = function->blocks;
    AUTO_FREE struct block **ordered = xcalloc(function->block_count + 1, sizeof *ordered);
    for (uint32_t i = 0; i < function->block_count; i++)
        ordered[blocks[i].order] = blocks[i].is_root ? NULL : &blocks[i];
    for (bool changed = true, first_round = true; changed; first_round = false) {
        changed = first_round;
        for (uint32_t order = 1; order <= function->block_count; order++) {
            if (!ordered[order])
                continue;
            uint32_t dominator = nearest_dominator(blocks, ordered[order], first_round ? order : NO_BLOCK);
            changed |= dominator != ordered[order]->dominator;
            ordered[order]->dominator = dominator;
        }
    }
}

bool function_dominates(const struct function *function, uint32_t dominator, uint32_t block)
{
    while (block != NO_BLOCK && function->blocks[block].order > function->blocks[dominator].order)
        block = function->blocks[block].dominator;
    return block == dominator;
}

static struct function *read_function(struct program *program, struct place start, const struct code *code)
{
    CLEANUP(sweep_free) struct sweep sweep = { 0 };
    sweep_code(&sweep, program->isa, code);
    uint32_t count = sweep.outlines.count;
    struct arena *arena = &program->arena;
    struct function *function = ARENA_NEW(arena, struct function, 1);
    *function = (struct function){
        .place = start,
        .code = *code,
        .offsets = ARENA_NEW(arena, uint32_t, count),
        .block_of = ARENA_NEW(arena, uint32_t, count),
        .decoded = ARENA_NEW(arena, const struct instruction *, count),
        .instruction_count = count,
        .is_leaf = true,
        .has_frame_pointer = sweep.sets_frame_pointer && !sweep.reuses_frame_pointer,
        .exposes_frame =
            sweep.copies_stack_pointer || (sweep.sets_frame_pointer && sweep.copies_frame_pointer),
    };
    if (!count)
        return function;
    for (uint32_t i = 0; i < count; i++)
        function->offsets[i] = sweep.outlines.items[i].offset;
    sweep_mark_entries(&sweep, program, function);
    mark_block_starts(function, sweep.outlines.items);
    cut_blocks(arena, function, sweep.outlines.items);
    order_blocks(function, sweep.outlines.items);
    link_predecessors(arena, function);
    find_dominators(function);
    return function;
}

struct function *program_function(struct program *program, struct place place, uint32_t *index)
{
    struct code code;
    if (!code_at(program->store, place, program->time, &code) || !code.is_function)
        return NULL;
    struct place start = { place.image, place.offset - code.at };
    uint64_t key[] = { place.image->index, start.offset, code_version(program->store, place, program->time) };
    struct function_entry *entry = TABLE_GET(&program->functions, struct function_entry, key);
    if (!entry->function)
        entry->function = read_function(program, start, &code);
    return function_find(entry->function, code.address + code.at, index) ? entry->function : NULL;
}

struct function *program_callee(struct program *program, const struct function *caller,
                                const struct instruction *call)
{
    if (!call->has_target)
        return NULL;
    struct place place = function_place(caller, call->target);
    uint64_t key[] = { place.image->index, place.offset, code_version(program->store, place, program->time) };
    struct function_entry *entry = TABLE_FIND(&program->callees, struct function_entry, key);
    if (!entry) {
        struct code code;
        uint32_t index;
        entry = TABLE_GET(&program->callees, struct function_entry, key);
        if (code_at(program->store, place, program->time, &code) && code.address == call->target &&
            code.size <= MAX_CALLEE_BYTES)
            entry->function = program_function(program, place, &index);
    }
    return entry->function;
}

const struct instruction *program_instruction(struct program *program, struct function *function,
                                              uint32_t index)
{
    if (!function->decoded[index]) {
        struct instruction *instruction = ARENA_NEW(&program->arena, struct instruction, 1);
        const struct code *code = &function->code;
        uint32_t at = function->offsets[index];
        program->isa->decode(code->bytes + at, code->size - at, code->address + at, instruction);
        function->decoded[index] = instruction;
    }
    return function->decoded[index];
}

void program_free(struct program *program)
{
    table_free(&program->functions);
    table_free(&program->callees);
    arena_free(&program->arena);
}
