#include "decode/locks/shapes.h"

enum {
    SEARCHED_BLOCKS = 64,
    FUNCTION_ALIGNMENT = 16,
    NEAR_INSTRUCTIONS = 64,
    HELPER_INSTRUCTIONS = 16, /* of a function that stands for one atomic instruction, as on AArch64 */
};

/* The blocks that a search has reached, in that order. */
struct frontier {
    struct frontier_block {
        uint32_t block;
        uint32_t derived; /* the registers that depend on memory, when it is entered */
    } items[SEARCHED_BLOCKS];
    size_t count;
};

static void reach(struct frontier *frontier, uint32_t block, uint32_t derived)
{
    for (size_t i = 1; i < frontier->count; i++)
        if (frontier->items[i].block == block && frontier->items[i].derived == derived)
            return;
    if (block != NO_BLOCK && frontier->count < SEARCHED_BLOCKS)
        frontier->items[frontier->count++] = (struct frontier_block){ block, derived };
}

static bool is_atomic(const struct instruction *instruction)
{
    return instruction->memory_count && instruction->memory[0].use & MEMORY_ATOMIC;
}

bool shape_atomic_before(struct function *function, uint32_t index, uint32_t *atomic)
{
    struct frontier frontier = { { { function->block_of[index] } }, 1 };
    for (size_t at = 0; at < frontier.count; at++) {
        const struct block *block = &function->blocks[frontier.items[at].block];
        for (*atomic = at ? block->last + 1 : index; (*atomic)-- > block->first;)
            if (is_atomic(function_instruction(function, *atomic)))
                return true;
        for (uint32_t i = 0; i < block->predecessor_count; i++)
            reach(&frontier, block->predecessors[i], 0);
    }
    return false;
}

static bool is_derived(struct term term, uint32_t derived)
{
    return term.kind == TERM_MEMORY || (term.kind == TERM_REGISTER && derived & register_bit(term.number));
}

static uint32_t derive(const struct isa *isa, const struct instruction *instruction, uint32_t derived)
{
    uint32_t after =
        derived | instruction->written | (instruction->flow == FLOW_CALL ? isa->call_clobbers : 0);
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if (effect->target.kind == TERM_REGISTER && !is_derived(effect->left, derived) &&
            !is_derived(effect->right, derived) && !is_derived(effect->addend, derived))
            after &= ~register_bit(effect->target.number);
    }
    return after;
}

static bool writes_shared_memory(const struct isa *isa, const struct instruction *instruction)
{
    const struct memory_operand *memory = instruction->memory;
    return instruction->memory_count && memory->use & MEMORY_WRITE && memory->base != isa->stack_pointer;
}

/* Whether the branch that ends the atomic's block goes by its result. */
static bool is_tested(struct function *function, uint32_t atomic)
{
    const struct instruction *instruction = function_instruction(function, atomic);
    uint32_t derived = instruction->written, last = function->blocks[function->block_of[atomic]].last;
    bool depends = instruction->writes_flags;
    for (uint32_t index = atomic + 1; index <= last; index++) {
        instruction = function_instruction(function, index);
        if (instruction->writes_flags || instruction->comparison.size)
            depends = is_derived(instruction->comparison.left, derived) ||
                      is_derived(instruction->comparison.right, derived);
        derived = derive(function->reader->isa, instruction, derived);
    }
    return depends && instruction->flow == FLOW_BRANCH;
}

/* The register that equals a constant when a block is left by its successor `way`, as a bit; or none. */
static uint32_t known_on_way(struct function *function, const struct block *block, size_t way)
{
    const struct instruction *branch = function_instruction(function, block->last);
    struct flag_comparison test = branch->comparison.size || block->last == block->first
                                      ? branch->comparison
                                      : function_instruction(function, block->last - 1)->comparison;
    bool is_equal =
        branch->flow == FLOW_BRANCH && branch->condition == (way ? CONDITION_EQUAL : CONDITION_NOT_EQUAL);
    bool is_constant = test.operation == OPERATION_SUBTRACT
                           ? test.right.kind == TERM_CONSTANT
                           : test.right.kind == TERM_REGISTER && test.right.number == test.left.number;
    return is_equal && is_constant && test.size && test.left.kind == TERM_REGISTER
               ? register_bit(test.left.number)
               : 0;
}

/* A way from after `from` to `to` on which nothing is written. With `same_try`, one on which the operands of
 * `to` stay as they were. */
static bool leads_to(struct function *function, uint32_t from, uint32_t to, bool same_try)
{
    const struct isa *isa = function->reader->isa;
    const struct instruction *goal = function_instruction(function, to);
    struct frontier frontier = { { { function->block_of[from], same_try ? goal->written : 0 } }, 1 };
    for (size_t at = 0; at < frontier.count; at++) {
        const struct block *block = &function->blocks[frontier.items[at].block];
        uint32_t derived = frontier.items[at].derived, index = at ? block->first : from + 1;
        for (; index <= block->last && index != to; index++) {
            const struct instruction *instruction = function_instruction(function, index);
            bool moves_on = same_try && instruction->written & memory_registers(goal->memory);
            if (moves_on || writes_shared_memory(isa, instruction))
                break;
            derived = same_try ? derive(isa, instruction, derived) : 0;
        }
        if (index <= block->last && index == to && !(derived & goal->written))
            return true;
        for (size_t i = 0; index > block->last && i < ARRAY_SIZE(block->successors); i++)
            reach(&frontier, block->successors[i], derived & ~known_on_way(function, block, i));
    }
    return false;
}

static bool is_tested_swap(struct function *function, uint32_t index)
{
    return function_instruction(function, index)->swaps && is_tested(function, index);
}

/* A compiler may put the first try before the loop, and the loop anywhere near. */
bool shape_takes_lock(struct function *function, uint32_t index)
{
    if (!is_tested_swap(function, index))
        return false;
    uint32_t end = MIN(index + NEAR_INSTRUCTIONS, function->instruction_count);
    for (uint32_t retry = index - MIN(index, (uint32_t)NEAR_INSTRUCTIONS); retry < end; retry++)
        if (is_tested_swap(function, retry) && leads_to(function, retry, retry, true) &&
            (retry == index || leads_to(function, index, retry, true)))
            return true;
    return false;
}

static bool calls_swap(struct program *program, struct function *function, uint32_t index)
{
    const struct instruction *call = function_instruction(function, index);
    struct function *helper = call->flow == FLOW_CALL ? program_callee(program, function, call) : NULL;
    if (!helper || !helper->is_leaf || helper->instruction_count > HELPER_INSTRUCTIONS)
        return false;
    for (uint32_t i = 0; i < helper->instruction_count; i++)
        if (function_instruction(helper, i)->swaps)
            return true;
    return false;
}

bool shape_waits_for_lock(struct program *program, struct function *function, uint32_t call)
{
    struct frontier frontier = { { { function->block_of[call] } }, 1 };
    for (size_t at = 0; at < frontier.count; at++) {
        const struct block *block = &function->blocks[frontier.items[at].block];
        uint32_t index = at ? block->first : call + 1;
        for (; index <= block->last; index++) {
            const struct instruction *instruction = function_instruction(function, index);
            if ((shape_takes_lock(function, index) || calls_swap(program, function, index)) &&
                leads_to(function, index, call, false))
                return true;
            if (instruction->flow == FLOW_CALL || writes_shared_memory(function->reader->isa, instruction))
                break;
        }
        for (size_t i = 0; index > block->last && i < ARRAY_SIZE(block->successors); i++)
            reach(&frontier, block->successors[i], 0);
    }
    return false;
}

bool shape_swap_around(struct function *function, uint32_t call, uint32_t *swap)
{
    struct frontier frontier = { { { function->block_of[call] } }, 1 };
    for (size_t at = 0; at < frontier.count; at++) {
        const struct block *block = &function->blocks[frontier.items[at].block];
        for (*swap = at ? block->first : call + 1; *swap <= block->last; ++*swap) {
            const struct instruction *instruction = function_instruction(function, *swap);
            uint32_t registers = memory_registers(instruction->memory);
            if (instruction->swaps && registers == register_bit(instruction->memory->base) &&
                registers & ~function->reader->isa->call_clobbers && leads_to(function, *swap, call, false))
                return true;
            if (instruction->flow == FLOW_CALL)
                break;
        }
        for (size_t i = 0; *swap > block->last && i < ARRAY_SIZE(block->successors); i++)
            reach(&frontier, block->successors[i], 0);
    }
    return false;
}

static enum call_effect effect_at(struct function *function, uint32_t index, call_judge *judge, void *context)
{
    const struct instruction *call = function_instruction(function, index);
    return call->flow == FLOW_CALL && call->has_target
               ? judge(context, function_place(function, call->target))
               : CALL_OTHER;
}

static bool branches_to_release(struct function *function, uint32_t atomic, call_judge *judge, void *context)
{
    const struct block *block = &function->blocks[function->block_of[atomic]];
    for (size_t i = 0; i < ARRAY_SIZE(block->successors); i++) {
        const struct block *next =
            block->successors[i] == NO_BLOCK ? NULL : &function->blocks[block->successors[i]];
        for (uint32_t index = next ? next->first : 0; next && index <= next->last; index++)
            if (effect_at(function, index, judge, context) == CALL_RELEASES)
                return true;
    }
    return false;
}

bool shape_holds_lock(struct function *function, uint32_t index, call_judge *judge, void *context)
{
    struct frontier frontier = { { { function->block_of[index] } }, 1 };
    for (size_t at = 0; at < frontier.count; at++) {
        const struct block *block = &function->blocks[frontier.items[at].block];
        enum call_effect effect = CALL_OTHER;
        for (uint32_t earlier = at ? block->last + 1 : index; !effect && earlier-- > block->first;)
            effect = is_atomic(function_instruction(function, earlier)) &&
                             branches_to_release(function, earlier, judge, context)
                         ? CALL_RELEASES
                         : effect_at(function, earlier, judge, context);
        if (effect == CALL_ACQUIRES)
            return true;
        for (uint32_t i = 0; !effect && i < block->predecessor_count; i++)
            reach(&frontier, block->predecessors[i], 0);
    }
    return false;
}

static bool add_stack_growth(const struct isa *isa, const struct instruction *instruction, int64_t *growth)
{
    if (instruction->flow == FLOW_CALL || !(instruction->written & register_bit(isa->stack_pointer)))
        return true;
    for (const struct effect *effect = instruction->effects;
         effect < instruction->effects + instruction->effect_count; effect++) {
        if (effect->target.kind != TERM_REGISTER || effect->target.number != isa->stack_pointer ||
            effect->left.kind != TERM_REGISTER || effect->left.number != isa->stack_pointer ||
            effect->right.kind != TERM_CONSTANT ||
            (effect->operation != OPERATION_ADD && effect->operation != OPERATION_SUBTRACT))
            continue;
        *growth += effect->operation == OPERATION_ADD ? -effect->right.value : effect->right.value;
        return true;
    }
    return false;
}

/* Nameless functions are read as one, in which a call that never returns seems to lead into the next. */
static bool begins_next_function(struct function *function, uint32_t index)
{
    const struct instruction *first = function_instruction(function, index);
    if (function->parts->is_function || first->address % FUNCTION_ALIGNMENT || first->flow != FLOW_NEXT ||
        !(first->written & register_bit(function->reader->isa->stack_pointer)))
        return false;
    while (index && function_instruction(function, index - 1)->is_padding)
        index--;
    return index && function_instruction(function, index - 1)->flow == FLOW_CALL;
}

/* One step towards the entry. Among nameless functions any aligned block may be one, so none dominates. */
static uint32_t block_before(const struct function *function, uint32_t number)
{
    const struct block *block = &function->blocks[number];
    if (function->parts->is_function)
        return block->dominator;
    return block->predecessor_count ? block->predecessors[0] : NO_BLOCK;
}

bool shape_stack_growth(struct function *function, uint32_t index, bool since_frame_pointer, int64_t *growth)
{
    const struct isa *isa = function->reader->isa;
    *growth = 0;
    for (uint32_t block = function->block_of[index], left = function->block_count; left--;) {
        while (index-- > function->blocks[block].first) {
            const struct instruction *instruction = function_instruction(function, index);
            if (since_frame_pointer && instruction->written & register_bit(isa->frame_pointer))
                return true;
            if (!add_stack_growth(isa, instruction, growth))
                return false;
            if (begins_next_function(function, index))
                return !since_frame_pointer;
        }
        block = block_before(function, block);
        if (block == NO_BLOCK)
            return !since_frame_pointer;
        index = function->blocks[block].last + 1;
    }
    return false;
}
