#include "decode/locks/stacks.h"

enum {
    MAX_FRAMES = 24,
    LOCK_FRAMES = 5,       /* a lock's function is at most this far from the kernel, */
    RUNTIME_FRAMES = 10,   /* or this far through Go's runtime */
    SEARCHED_BLOCKS = 64,  /* for an atomic instruction */
    SYSTEM_CALL_BYTES = 2, /* on x86-64 */
};

struct addresses {
    uint64_t items[MAX_FRAMES];
    size_t count;
};

void stacks_free(struct stacks *stacks)
{
    unwinder_free(&stacks->unwinder);
    program_free(&stacks->program);
    table_free(&stacks->places);
    table_free(&stacks->known);
}

static bool follows_system_call(const struct stacks *stacks, struct place place)
{
    size_t length = MAX(stacks->isa->alignment, SYSTEM_CALL_BYTES);
    struct code code;
    struct instruction instruction;
    return symbols_code(stacks->trace->symbols, (struct place){ place.image, place.offset - length },
                        &code) &&
           stacks->isa->decode(code.bytes + code.at, MIN(code.size - code.at, length), 0, &instruction) &&
           instruction.flow == FLOW_SYSTEM && instruction.length == length;
}

struct place_facts stacks_place(struct stacks *stacks, struct place place)
{
    if (!place.image || place.image->kind != IMAGE_FILE)
        return (struct place_facts){ 0 };
    uint64_t key[] = { place.image->index, place.offset };
    size_t known = stacks->places.count;
    struct place_facts *facts = TABLE_GET(&stacks->places, struct place_facts, key);
    if (stacks->places.count == known)
        return *facts;
    struct symbol symbol;
    facts->is_named = symbols_function(stacks->trace->symbols, place, &symbol);
    facts->role = facts->is_named ? lock_function_role(symbol.name) : FUNCTION_OTHER;
    facts->releases = facts->role && lock_function_releases(symbol.name);
    facts->awaits_condition = facts->is_named && lock_function_awaits_condition(symbol.name);
    facts->is_system_wrapper = facts->is_named && strcmp(symbol.name, "syscall") == 0;
    facts->follows_system_call = follows_system_call(stacks, place);
    return *facts;
}

static uint64_t perf_register(const struct event *event, const struct sample *sample, unsigned bit)
{
    uint64_t mask = event->attr.sample_regs_user;
    if (!sample->user_regs || sample->user_regs_abi != PERF_SAMPLE_REGS_ABI_64 || bit >= 64 ||
        !(mask >> bit & 1))
        return 0;
    uint64_t value =
        isa_load(sample->user_regs + 8 * (size_t)__builtin_popcountll(mask & ((UINT64_C(1) << bit) - 1)), 8);
    return value == REDACTED_WORD ? 0 : value;
}

uint64_t stacks_register(const struct stacks *stacks, const struct event *event, const struct sample *sample,
                         unsigned number)
{
    return number < ISA_REGISTER_LIMIT ? perf_register(event, sample, stacks->isa->perf_registers[number])
                                       : 0;
}

uint64_t stacks_user_pc(const struct stacks *stacks, const struct event *event, const struct sample *sample)
{
    return resolver_is_kernel(stacks->resolver, sample->ip)
               ? perf_register(event, sample, stacks->isa->perf_pc)
               : sample->ip;
}

/* The place of a frame's instruction: for a caller, one within the call. */
static struct place inside(struct call_stack stack, size_t frame)
{
    return (struct place){ stack.frames[frame].image, stack.frames[frame].offset - (frame > 0) };
}

/* The function around a place, and the instruction that holds the place. */
static struct function *function_around(struct stacks *stacks, struct place place, uint32_t *index)
{
    struct code code;
    stacks->program.reader.isa = stacks->isa;
    stacks->program.reader.store = &stacks->trace->code;
    if (!place.image || place.image->kind != IMAGE_FILE ||
        !symbols_code(stacks->trace->symbols, place, &code))
        return NULL;
    struct function *function =
        program_function(&stacks->program, (struct place){ place.image, place.offset - code.at }, index);
    if (function && !function_find(function, code.address + code.at, index))
        --*index;
    return function;
}

/* By how much an instruction lowers the stack pointer. False if that is no constant. */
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

/* A poll has no frame pointer. It is the stack pointer, plus what the function has pushed since it set it:
 *
 *     mov  %rsp,%rbp
 *     push %rbx            8
 *     sub  $0x18,%rsp     32
 *     call lock */
static uint64_t recover_frame_pointer(struct stacks *stacks, struct place place, uint64_t stack_pointer)
{
    uint32_t index;
    struct function *function = function_around(stacks, place, &index);
    if (!function || !function->has_frame_pointer)
        return 0;
    int64_t growth = 0;
    for (uint32_t block = function->block_of[index];;) {
        while (index-- > function->blocks[block].first) {
            const struct instruction *instruction = function_instruction(function, index);
            if (instruction->written & register_bit(stacks->isa->frame_pointer))
                return stack_pointer + (uint64_t)growth;
            if (!add_stack_growth(stacks->isa, instruction, &growth))
                return 0;
        }
        block = function->blocks[block].dominator;
        if (block == NO_BLOCK)
            return 0;
        index = function->blocks[block].last + 1;
    }
}

static struct addresses unwind(struct stacks *stacks, struct unwinding walk)
{
    walk.unwinder = &stacks->unwinder;
    walk.symbols = stacks->trace->symbols;
    walk.resolver = stacks->resolver;
    walk.isa = stacks->isa;
    walk.stack_address = walk.state.stack_pointer;
    struct addresses found = { { walk.state.pc }, 1 };
    while (walk.stack_size && found.count < MAX_FRAMES) {
        if (!unwinding_step(&walk)) {
            if (walk.state.frame_pointer)
                break;
            struct place place =
                resolver_place(walk.resolver, walk.pid, walk.state.pc - (found.count > 1), walk.time);
            walk.state.frame_pointer = recover_frame_pointer(stacks, place, walk.state.stack_pointer);
            walk.rule = NULL;
            if (!walk.state.frame_pointer || !unwinding_step(&walk))
                break;
        }
        found.items[found.count++] = walk.state.pc;
    }
    return found;
}

static void classify(struct stacks *stacks, struct classified_stack *known)
{
    struct call_stack stack = known->stack;
    for (size_t i = 0, limit = LOCK_FRAMES; i < MIN(stack.count, limit); i++) {
        struct place_facts facts = stacks_place(stacks, inside(stack, i));
        known->awaits_condition |= facts.awaits_condition;
        if (facts.role == FUNCTION_RUNTIME)
            limit = RUNTIME_FRAMES;
        if (facts.role > FUNCTION_RUNTIME) {
            known->role = facts.role;
            known->releases = facts.releases;
            known->lock_frame = i;
        } else if (known->role) {
            break;
        }
    }
    size_t call = stacks_place(stacks, stack.frames[0]).is_system_wrapper;
    if (call < stack.count && stack.frames[call].image && !stacks_place(stacks, inside(stack, call)).is_named)
        known->nameless_call = hash_mix(stack.frames[call].image->index + 1, stack.frames[call].offset << 16);
}

static uint32_t add_stack(struct stacks *stacks, int32_t pid, uint64_t time,
                          const struct addresses *addresses)
{
    struct place frames[MAX_FRAMES];
    uint64_t key = 0;
    size_t count = 0;
    for (; count < addresses->count; count++) {
        const struct mapping *mapping =
            resolver_mapping(stacks->resolver, pid, addresses->items[count], time);
        if (count && (!mapping || !mapping->executable))
            break;
        frames[count] = mapping_place(mapping, addresses->items[count]);
        key = hash_mix(hash_mix(key + 1, mapping ? mapping->image->index : UINT64_MAX), frames[count].offset);
    }
    struct classified_stack *known = TABLE_GET(&stacks->known, struct classified_stack, &key);
    if (!known->stack.frames) {
        known->stack =
            (struct call_stack){ arena_copy(stacks->arena, frames, count * sizeof *frames), count };
        classify(stacks, known);
    }
    return (uint32_t)TABLE_INDEX(&stacks->known, known);
}

/* The chain that -g records goes on where the copy of the stack ends. */
static void continue_with_chain(const struct stacks *stacks, const struct sample *sample,
                                struct addresses *found)
{
    bool in_user = false, follows = false;
    for (uint32_t i = 0; i < sample->chain_length && found->count < MAX_FRAMES; i++) {
        uint64_t address = load_u64(sample->chain + 8 * (size_t)i, stacks->trace->recording->swap);
        if (follows)
            found->items[found->count++] = address;
        follows |= in_user && (found->count == 1 || address == found->items[found->count - 1]);
        in_user |= address == (uint64_t)PERF_CONTEXT_USER;
    }
}

uint32_t stacks_of_sample(struct stacks *stacks, const struct event *event, const struct sample *sample)
{
    const struct isa *isa = stacks->isa;
    struct addresses found =
        unwind(stacks, (struct unwinding){
                           .pid = sample->pid,
                           .time = sample->time,
                           .stack = sample->user_stack,
                           .stack_size = sample->user_stack ? sample->user_stack_size : 0,
                           .state = { stacks_user_pc(stacks, event, sample) ?: sample->ip,
                                      stacks_register(stacks, event, sample, isa->stack_pointer),
                                      stacks_register(stacks, event, sample, isa->frame_pointer),
                                      stacks_register(stacks, event, sample, isa->link_register) },
                       });
    continue_with_chain(stacks, sample, &found);
    return add_stack(stacks, sample->pid, sample->time, &found);
}

uint32_t stacks_of_poll(struct stacks *stacks, const struct sleep_poll *poll)
{
    struct addresses found = unwind(stacks, (struct unwinding){
                                                .pid = poll->pid,
                                                .time = poll->asleep_since,
                                                .stack = poll->stack,
                                                .stack_size = poll->stack_size,
                                                .state = { poll->pc, poll->stack_pointer },
                                            });
    return add_stack(stacks, poll->pid, poll->asleep_since, &found);
}

static bool is_atomic(const struct instruction *instruction)
{
    return instruction->memory_count && instruction->memory[0].use & MEMORY_ATOMIC;
}

/* The nearest that can have run before a place, breadth first. */
static bool find_atomic(struct stacks *stacks, struct place *place)
{
    uint32_t start;
    struct function *function = function_around(stacks, *place, &start);
    if (!function)
        return false;
    uint32_t blocks[SEARCHED_BLOCKS] = { function->block_of[start] };
    for (size_t at = 0, count = 1; at < count; at++) {
        const struct block *block = &function->blocks[blocks[at]];
        for (uint32_t index = at ? block->last + 1 : start; index-- > block->first;) {
            if (is_atomic(function_instruction(function, index))) {
                *place = function_place(function, function->addresses[index]);
                return true;
            }
        }
        for (uint32_t i = 0; i < block->predecessor_count && count < SEARCHED_BLOCKS; i++) {
            size_t known = 0;
            while (known < count && blocks[known] != block->predecessors[i])
                known++;
            if (known == count)
                blocks[count++] = block->predecessors[i];
        }
    }
    return false;
}

struct call_stack stacks_from_atomic(struct stacks *stacks, uint32_t index)
{
    struct classified_stack *known = stacks_at(stacks, index);
    struct call_stack stack = known->stack;
    if (known->from_atomic.frames)
        return known->from_atomic;
    bool tries_itself = known->role == FUNCTION_LOCK || known->role == FUNCTION_PARKING_LOCK;
    size_t outermost = known->role ? known->lock_frame + !tries_itself : 1;
    known->from_atomic = stack;
    for (size_t frame = MIN(outermost + 1, stack.count); frame-- > 0;) {
        struct place place = inside(stack, frame);
        if (!find_atomic(stacks, &place))
            continue;
        struct place *frames =
            arena_copy(stacks->arena, stack.frames + frame, (stack.count - frame) * sizeof *frames);
        frames[0] = place;
        known->from_atomic = (struct call_stack){ frames, stack.count - frame };
        break;
    }
    return known->from_atomic;
}
