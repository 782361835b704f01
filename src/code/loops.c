#include "code/loops.h"

#include "base/vec.h"

/* The outermost loop known so far around a block, or the block itself. */
static uint32_t outermost(struct loops loops, uint32_t block)
{
    if (loops.innermost[block] != NO_BLOCK)
        block = loops.innermost[block];
    while (loops.outer[block] != NO_BLOCK)
        block = loops.outer[block];
    return block;
}

/* Walks backwards from each jump back to the header. Inner loops are known by now, and are taken whole. */
static void collect_body(const struct function *function, struct loops loops, uint32_t header)
{
    VEC(uint32_t) pending = { 0 };
    const struct block *block = &function->blocks[header];
    for (uint32_t i = 0; i < block->predecessor_count; i++)
        if (function_dominates(function, header, block->predecessors[i]))
            VEC_PUSH(&pending, block->predecessors[i]);
    if (pending.count)
        loops.innermost[header] = header;
    while (pending.count) {
        uint32_t member = outermost(loops, pending.items[--pending.count]);
        if (member == header)
            continue;
        (loops.innermost[member] == NO_BLOCK ? loops.innermost : loops.outer)[member] = header;
        block = &function->blocks[member];
        for (uint32_t i = 0; i < block->predecessor_count; i++)
            VEC_PUSH(&pending, block->predecessors[i]);
    }
    VEC_FREE(&pending);
}

struct loops loops_find(struct function *function)
{
    uint32_t count = function->block_count;
    struct arena *arena = &function->reader->arena;
    struct loops loops = { ARENA_NEW(arena, uint32_t, count), ARENA_NEW(arena, uint32_t, count) };
    AUTO_FREE uint32_t *by_order = xcalloc(count + 1, sizeof *by_order);
    for (uint32_t block = 0; block < count; block++) {
        loops.innermost[block] = loops.outer[block] = NO_BLOCK;
        by_order[function->blocks[block].order] = block + 1;
    }
    for (uint32_t order = count; order; order--)
        if (by_order[order])
            collect_body(function, loops, by_order[order] - 1);
    return loops;
}

static bool stores_plainly(const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->memory_count; i++)
        if ((instruction->memory[i].use & (MEMORY_WRITE | MEMORY_ATOMIC)) == MEMORY_WRITE)
            return true;
    return false;
}

bool loop_may_spin(struct function *function, struct loops loops, uint32_t header)
{
    for (uint32_t number = 0; number < function->block_count; number++) {
        const struct block *block = &function->blocks[number];
        if (loops.innermost[number] != header)
            continue;
        for (uint32_t index = block->first; index <= block->last; index++)
            if (block->calls || stores_plainly(function_instruction(function, index)))
                return false;
    }
    return true;
}
