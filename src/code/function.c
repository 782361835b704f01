#include "code/function.h"

#include "code/copied.h"
#include "code/sweep.h"

enum {
    MAX_BLOCK_INSTRUCTIONS = 128 /* since a question about one instruction may run its block from the start */
};

static bool jump_target(const struct function *function, const struct outline *outline, uint32_t *index)
{
    return (outline->flow == FLOW_JUMP || outline->flow == FLOW_BRANCH) && outline->has_target &&
           function_find(function, outline->target, index);
}

static void mark_block_starts(struct function *function, struct outline *outlines)
{
    bool in_gap = false;
    for (uint32_t i = 0, target; i < function->instruction_count; i++) {
        struct outline *outline = &outlines[i];
        bool after_end = !i || outline[-1].flow == FLOW_BRANCH || !outline[-1].falls_through;
        outline->begins_block |= outline->is_root || after_end || (in_gap && !outline->is_padding);
        in_gap = !outline->falls_through || (in_gap && outline->is_padding);
        if (jump_target(function, outline, &target))
            outlines[target].begins_block = true;
        else if (outline->flow == FLOW_JUMP || outline->flow == FLOW_BRANCH)
            function->jumps_away = true;
        function->is_leaf &= outline->flow != FLOW_CALL;
        function->return_count += outline->flow == FLOW_RETURN;
    }
}

static void cut_blocks(struct arena *arena, struct function *function, struct outline *outlines)
{
    for (uint32_t i = 0, first = 0; i < function->instruction_count; i++) {
        outlines[i].begins_block |= i - first == MAX_BLOCK_INSTRUCTIONS;
        first = outlines[i].begins_block ? i : first;
        function->block_count += outlines[i].begins_block;
    }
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
        block->successors[0] = last->falls_through ? i + 1 : NO_BLOCK;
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
    AUTO_FREE uint32_t *stack = xcalloc(function->block_count + 1, sizeof *stack);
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

static void keep_cases(struct arena *arena, struct function *function, const struct linear_sweep *sweep)
{
    function->cases = ARENA_NEW(arena, struct case_edge, sweep->cases.count);
    VEC_EACH(edge, &sweep->cases)
        if (edge == sweep->cases.items || memcmp(edge, edge - 1, sizeof *edge) != 0)
            function->cases[function->case_count++] =
                (struct case_edge){ function->block_of[edge->from], function->block_of[edge->to] };
}

struct function *function_read(struct function_reader *reader, struct place place, uint64_t entry,
                               const struct code *parts, size_t part_count)
{
    CLEANUP(sweep_free) struct linear_sweep sweep = { 0 };
    for (size_t i = 0; i < part_count; i++)
        sweep_code(&sweep, reader, &parts[i]);
    uint32_t count = sweep.outlines.count;
    struct arena *arena = &reader->arena;
    struct function *function = ARENA_NEW(arena, struct function, 1);
    *function = (struct function){
        .reader = reader,
        .place = place,
        .entry = entry,
        .parts = arena_copy(arena, parts, part_count * sizeof *parts),
        .part_count = part_count,
        .addresses = ARENA_NEW(arena, uint64_t, count),
        .block_of = ARENA_NEW(arena, uint32_t, count),
        .decoded = ARENA_NEW(arena, const struct instruction *, count),
        .instruction_count = count,
        .is_leaf = true,
        .has_frame_pointer = sweep.sets_frame_pointer && !sweep.reuses_frame_pointer,
        .exposes_frame =
            sweep.copies_stack_pointer || (sweep.sets_frame_pointer && sweep.copies_frame_pointer),
    };
    for (uint32_t i = 0; i < count; i++)
        function->addresses[i] = sweep.outlines.items[i].address;
    sweep_mark_entries(&sweep, function);
    mark_block_starts(function, sweep.outlines.items);
    cut_blocks(arena, function, sweep.outlines.items);
    keep_cases(arena, function, &sweep);
    order_blocks(function, sweep.outlines.items);
    link_predecessors(arena, function);
    find_dominators(function);
    return function;
}

const struct instruction *function_instruction(struct function *function, uint32_t index)
{
    if (!function->decoded[index]) {
        struct instruction *instruction = ARENA_NEW(&function->reader->arena, struct instruction, 1);
        const struct code *part = function_part(function, function->addresses[index]);
        size_t at = function->addresses[index] - part->address;
        function->reader->isa->decode(part->bytes + at, part->size - at, part->address + at, instruction);
        copied_forget_references(function->place.image, instruction);
        function->decoded[index] = instruction;
    }
    return function->decoded[index];
}
