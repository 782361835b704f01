#include "decode/timer/lookahead.h"

enum {
    MAX_REACHED = 16, /* blocks */
};

/* The rest of the sample's block, and then whole blocks, the nearest first. */
struct reached_blocks {
    struct reached_block {
        uint32_t first, last;
        uint32_t written; /* on the way to `first` */
    } list[MAX_REACHED];
    unsigned count;
};

/* Not every language keeps any register over a call. */
static uint32_t written_by(const struct instruction *instruction)
{
    return instruction->flow == FLOW_CALL ? UINT32_MAX : instruction->written;
}

/* True if that is news. A way that comes round to the sample's own place ends there. */
static bool reach(struct reached_blocks *reached, const struct block *block, uint32_t written)
{
    uint32_t sampled = reached->list[0].first;
    if (block->first == sampled)
        return false;
    for (struct reached_block *known = reached->list; known < reached->list + reached->count; known++) {
        if (known->first != block->first)
            continue;
        bool is_news = written & ~known->written;
        known->written |= written;
        return is_news;
    }
    if (reached->count == MAX_REACHED)
        return false;
    reached->list[reached->count++] =
        (struct reached_block){ block->first,
                                block->last == reached->list[0].last ? sampled - 1 : block->last, written };
    return true;
}

static bool reach_successors(struct function *function, struct reached_blocks *reached,
                             struct reached_block from)
{
    const struct block *block = &function->blocks[function->block_of[from.first]];
    if (from.last != block->last)
        return false;
    if (from.first == block->first)
        from.written |= block->calls ? UINT32_MAX : block->written;
    else
        for (uint32_t i = from.first; i <= from.last && from.written != UINT32_MAX; i++)
            from.written |= written_by(function_instruction(function, i));
    bool is_news = false;
    for (int way = 0; way < 2; way++)
        if (block->successors[way] != NO_BLOCK)
            is_news |= reach(reached, &function->blocks[block->successors[way]], from.written);
    return is_news;
}

static bool is_wanted(const struct function *function, const struct instruction *instruction)
{
    const struct isa *isa = function->reader->isa;
    const struct memory_operand *memory = instruction->memory;
    if (!instruction->memory_count || memory->unknowable || instruction->repeats ||
        memory->base == isa->stack_pointer ||
        (memory->base == isa->frame_pointer && function->has_frame_pointer))
        return false;
    return memory->use & MEMORY_WRITE || instruction_loses_address(isa, instruction);
}

static bool is_known(const struct path *path, const struct lookahead *ahead,
                     const struct instruction *instruction)
{
    for (unsigned i = 0; i < path->after_count; i++)
        if (path->after[i].instruction == instruction)
            return true;
    for (unsigned i = 0; i < ahead->count; i++)
        if (ahead->list[i] == instruction)
            return true;
    return false;
}

void lookahead_find(const struct position *position, const struct path *path, struct lookahead *ahead)
{
    struct function *function = position->function;
    struct reached_blocks reached = {
        { { position->index, function->blocks[function->block_of[position->index]].last } }, 1
    };
    for (bool is_news = true; is_news;) {
        is_news = false;
        for (unsigned i = 0; i < reached.count; i++)
            is_news |= reach_successors(function, &reached, reached.list[i]);
    }
    ahead->count = 0;
    for (struct reached_block *block = reached.list; block < reached.list + reached.count; block++) {
        for (uint32_t i = block->first;
             i <= block->last && block->written != UINT32_MAX && ahead->count < MAX_AHEAD; i++) {
            const struct instruction *instruction = function_instruction(function, i);
            if (is_wanted(function, instruction) &&
                !(memory_registers(instruction->memory) & block->written) &&
                !is_known(path, ahead, instruction))
                ahead->list[ahead->count++] = instruction;
            block->written |= written_by(instruction);
        }
    }
}
