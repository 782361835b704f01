#include "decode/timer/path.h"

static const struct instruction *instruction_at(const struct position *position)
{
    return function_instruction(position->function, position->index);
}

/* From a call to the first instruction of its function. */
static bool enter_call(struct program *program, struct position *position)
{
    if (position->depth == MAX_CALL_DEPTH)
        return false;
    struct function *callee = program_callee(program, position->function, instruction_at(position));
    if (!callee)
        return false;
    position->calls[position->depth].function = position->function;
    position->calls[position->depth].entry = 0;
    position->calls[position->depth++].index = position->index;
    position->function = callee;
    position->index = 0;
    return true;
}

/* From anywhere in a function to the call that led there. */
static void leave_call(struct position *position)
{
    position->function = position->calls[--position->depth].function;
    position->index = position->calls[position->depth].index;
}

static void add_way(struct ways *ways, const struct position *position, bool loops)
{
    if (ways->count == MAX_WAYS) {
        ways->is_open = true;
        return;
    }
    ways->loops[ways->count] = loops;
    ways->list[ways->count++] = *position;
}

/* After a call, what ran last is a return of the called function. */
static void add_way_from(struct program *program, struct ways *ways, struct position from, bool loops)
{
    if (instruction_at(&from)->flow != FLOW_CALL) {
        add_way(ways, &from, loops);
        return;
    }
    if (!enter_call(program, &from)) {
        ways->is_open = true;
        return;
    }
    ways->is_open |= from.function->jumps_away;
    for (uint32_t i = 0; i < from.function->return_count; i++) {
        from.index = from.function->returns[i];
        add_way(ways, &from, loops);
    }
}

void path_ways(struct program *program, const struct position *position, struct ways *ways)
{
    const struct function *function = position->function;
    uint32_t number = function->block_of[position->index];
    const struct block *block = &function->blocks[number];
    struct position from = *position;
    ways->count = 0;
    ways->is_open = false;
    if (position->index != block->first) {
        from.index--;
        add_way_from(program, ways, from, false);
        return;
    }
    for (uint32_t i = 0; i < block->predecessor_count && !(ways->is_open && ways->count == MAX_WAYS); i++) {
        from.index = function->blocks[block->predecessors[i]].last;
        add_way_from(program, ways, from, function_dominates(function, number, block->predecessors[i]));
    }
    if (position->depth && position->index == position->calls[position->depth - 1].entry) {
        leave_call(&from);
        add_way(ways, &from, false);
    } else {
        ways->is_open |= block->is_root;
    }
}

void path_add_before(struct path *path, const struct position *position)
{
    path->before[path->before_count++] = (struct path_step){ instruction_at(position), position->function };
}

static bool may_be_entry(const struct position *position)
{
    const struct function *function = position->function;
    const struct block *block = &function->blocks[function->block_of[position->index]];
    return function->parts->is_between_functions ? block->is_root && position->index == block->first
                                                 : position->index == 0;
}

void path_go_back(struct program *program, struct path *path, struct position *position)
{
    struct ways ways;
    while (path->before_count < PATH_BEFORE) {
        path_ways(program, position, &ways);
        if (ways.is_open || ways.count != 1) {
            path->reaches_entry = !position->depth && may_be_entry(position);
            return;
        }
        *position = ways.list[0];
        path_add_before(path, position);
    }
}

static bool gap_add(const struct function *function, struct block_set *gap, uint32_t block)
{
    for (uint32_t i = 0; i < gap->count; i++)
        if (gap->blocks[i] == block)
            return true;
    if (gap->count == MAX_GAP_BLOCKS)
        return false;
    gap->blocks[gap->count++] = block;
    gap->written |= function->blocks[block].written;
    gap->calls |= function->blocks[block].calls;
    return true;
}

/* Adds all that leads to the gap's blocks without passing `bound`. */
static bool gap_close(const struct function *function, struct block_set *gap, uint32_t bound)
{
    for (uint32_t i = 0; i < gap->count; i++) {
        const struct block *block = &function->blocks[gap->blocks[i]];
        for (uint32_t j = 0; j < block->predecessor_count; j++)
            if (block->predecessors[j] != bound && !gap_add(function, gap, block->predecessors[j]))
                return false;
    }
    return true;
}

/* From a join's dominator to the join. False if it has none, or the gap is too large. */
static bool gap_before(const struct function *function, uint32_t join, struct block_set *gap)
{
    const struct block *block = &function->blocks[join];
    *gap = (struct block_set){ 0 };
    if (block->dominator == NO_BLOCK)
        return false;
    for (uint32_t i = 0; i < block->predecessor_count; i++)
        if (block->predecessors[i] != block->dominator && !gap_add(function, gap, block->predecessors[i]))
            return false;
    return gap_close(function, gap, block->dominator);
}

bool function_loop(const struct function *function, uint32_t head, struct block_set *loop)
{
    const struct block *block = &function->blocks[head];
    *loop = (struct block_set){ 0 };
    for (uint32_t i = 0; i < block->predecessor_count; i++) {
        uint32_t from = block->predecessors[i];
        if (from != head && function_dominates(function, head, from) && !gap_add(function, loop, from))
            return false;
    }
    return gap_close(function, loop, head) && gap_add(function, loop, head);
}

static struct path_step gap_step(struct program *program, struct function *function,
                                 const struct block_set *gap)
{
    return (struct path_step){ NULL, function, arena_copy(&program->reader.arena, gap, sizeof *gap) };
}

void path_cross_gaps(struct program *program, struct path *path, struct position *position)
{
    struct block_set gap;
    while (path->before_count + 2 <= PATH_BEFORE) {
        struct function *function = position->function;
        uint32_t join = function->block_of[position->index];
        if (position->index != function->blocks[join].first || !gap_before(function, join, &gap))
            return;
        uint32_t last = function->blocks[function->blocks[join].dominator].last;
        if ((gap.calls && !function->is_leaf) || function_instruction(function, last)->flow == FLOW_CALL)
            return;
        position->index = last;
        path->reaches_entry = false;
        path->before[path->before_count++] = gap_step(program, function, &gap);
        path_add_before(path, position);
        path_go_back(program, path, position);
    }
}

/* Adds a block's successors. False if it can loop or leave the function. */
static bool gap_add_successors(struct function *function, const struct block *block, struct block_set *gap)
{
    bool branches = function_instruction(function, block->last)->flow == FLOW_BRANCH;
    unsigned count = 0;
    for (int i = 0; i < 2; i++) {
        uint32_t next = block->successors[i];
        if (next != NO_BLOCK &&
            (function->blocks[next].order <= block->order || !gap_add(function, gap, next)))
            return false;
        count += next != NO_BLOCK;
    }
    return count == 1U + branches;
}

/* From a block that branches to the block where its ways soon meet again, which is returned; or NO_BLOCK. */
static uint32_t gap_after(struct function *function, uint32_t from, struct block_set *gap)
{
    struct block_set reached = { 0 };
    *gap = (struct block_set){ 0 };
    for (const struct block *block = &function->blocks[from];
         gap_add_successors(function, block, &reached);) {
        uint32_t earliest = NO_BLOCK, passed = block->order;
        for (uint32_t i = 0; i < reached.count; i++) {
            uint32_t order = function->blocks[reached.blocks[i]].order;
            if (order > passed && (earliest == NO_BLOCK || order < function->blocks[earliest].order))
                earliest = reached.blocks[i];
        }
        if (reached.count == gap->count + 1)
            return earliest;
        block = &function->blocks[earliest];
        if (block->calls || !gap_add(function, gap, earliest))
            break;
    }
    return NO_BLOCK;
}

static bool pass_branch(struct program *program, struct path *path, struct position *position)
{
    struct function *function = position->function;
    struct block_set gap;
    uint32_t join = gap_after(function, function->block_of[position->index], &gap);
    if (join == NO_BLOCK || path->after_count + 2 > PATH_AFTER)
        return false;
    path->after[path->after_count++] = gap_step(program, function, &gap);
    position->index = function->blocks[join].first;
    return true;
}

static bool advance(struct program *program, struct path *path, struct position *position)
{
    const struct instruction *instruction = instruction_at(position);
    switch (instruction->flow) {
    case FLOW_BRANCH:
        return pass_branch(program, path, position);
    case FLOW_JUMP:
        return instruction->has_target &&
               function_find(position->function, instruction->target, &position->index);
    case FLOW_CALL:
        return enter_call(program, position);
    case FLOW_RETURN:
        if (!position->depth)
            return false;
        leave_call(position);
        /* fall through */
    case FLOW_NEXT:
        return ++position->index < position->function->instruction_count;
    default:
        return false;
    }
}

void path_go_forward(struct program *program, struct path *path, struct position position)
{
    do
        path->after[path->after_count++] = (struct path_step){ instruction_at(&position), position.function };
    while (path->after_count < PATH_AFTER && advance(program, path, &position));
}

void path_read_forward(struct program *program, struct path *path, const struct code *code)
{
    for (size_t at = code->at; path->after_count < PATH_AFTER;) {
        struct instruction *instruction = ARENA_NEW(&program->reader.arena, struct instruction, 1);
        if (!program->reader.isa->decode(code->bytes + at, code->size - at, code->address + at, instruction))
            return;
        path->after[path->after_count++] = (struct path_step){ instruction };
        if (instruction->flow != FLOW_NEXT)
            return;
        at += instruction->length;
    }
}
