#include "decode/locks/stacks.h"

#include "decode/locks/shapes.h"
#include "symbols/ownership.h"
#include "target/jit.h"
#include "target/scripts.h"

enum {
    MAX_FRAMES = 40,
    LOCK_FRAMES = 5,       /* a lock's function is at most this far from the kernel, */
    RUNTIME_FRAMES = 16,   /* or this far through a scheduler or a queue of threads */
    RETRY_FRAMES = 2,      /* a loop that tries a lock makes the system call, or calls a function that does */
    ADDRESS_REACH = 256,   /* instructions between the taking of a function's address and its call */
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
    table_free(&stacks->holds);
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

static bool may_be_lock(const struct stacks *stacks, struct place place)
{
    return place.image &&
           (place.image->kind == IMAGE_FILE || symbols_kernel_function(stacks->trace->symbols, place));
}

struct place_facts stacks_place(struct stacks *stacks, struct place place)
{
    if (!may_be_lock(stacks, place))
        return (struct place_facts){ 0 };
    uint64_t key[] = { place.image->index, place.offset };
    size_t known = stacks->places.count;
    struct place_facts *facts = TABLE_GET(&stacks->places, struct place_facts, key);
    if (stacks->places.count == known)
        return *facts;
    struct symbol symbol;
    const struct kernel_function *kept = symbols_kernel_function(stacks->trace->symbols, place);
    symbol.name = kept ? kept->name : NULL;
    facts->is_named = kept || symbols_function(stacks->trace->symbols, place, &symbol);
    facts->role = facts->is_named ? lock_function_role_in(place.image, symbol.name) : FUNCTION_OTHER;
    facts->sounds_like_lock = facts->is_named && lock_function_sounds_like_one(symbol.name);
    facts->releases = (facts->role || facts->sounds_like_lock) && lock_function_releases(symbol.name);
    facts->awaits_condition = facts->is_named && lock_function_awaits_condition(symbol.name);
    facts->is_system_wrapper = facts->is_named && strcmp(symbol.name, "syscall") == 0;
    facts->follows_system_call = follows_system_call(stacks, place);
    return *facts;
}

static uint64_t perf_register(const struct event *event, const struct sample *sample, unsigned bit)
{
    uint64_t value =
        sample->user_regs_abi == PERF_SAMPLE_REGS_ABI_64 ? event_user_register(event, sample, bit) : 0;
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
    if (!may_be_lock(stacks, place) || !symbols_code(stacks->trace->symbols, place, &code))
        return NULL;
    struct function *function =
        program_function(&stacks->program, (struct place){ place.image, place.offset - code.at }, index);
    if (function && !function_find(function, code.address + code.at, index))
        --*index;
    return function;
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
    int64_t growth;
    struct function *function = function_around(stacks, place, &index);
    return function && function->has_frame_pointer && shape_stack_growth(function, index, true, &growth)
               ? stack_pointer + (uint64_t)growth
               : 0;
}

/* Where there are no unwind tables, as in musl, the instructions tell how large the frame is. The word above
 * it is believed only if it follows a call. */
static bool step_by_code(struct stacks *stacks, struct unwinding *walk, struct place place)
{
    uint32_t index;
    int64_t growth;
    struct function *function = function_around(stacks, place, &index);
    if (stacks->isa->link_register != ISA_NO_REGISTER || !function ||
        !shape_stack_growth(function, index, false, &growth))
        return false;
    uint64_t slot = walk->state.stack_pointer + (uint64_t)growth, at = slot - walk->stack_address;
    if (growth < 0 || at >= walk->stack_size || walk->stack_size - at < 8)
        return false;
    uint64_t pc = isa_load(walk->stack + at, 8);
    function = function_around(stacks, resolver_place(walk->resolver, walk->pid, pc - 1, walk->time), &index);
    if (!function || function_instruction(function, index)->flow != FLOW_CALL)
        return false;
    walk->state = (struct frame_state){ pc, slot + 8 };
    return true;
}

static bool step(struct stacks *stacks, struct unwinding *walk, bool is_caller)
{
    if (unwinding_step(walk))
        return true;
    if (unwinding_lacked_stack(walk))
        return false;
    struct place place = resolver_place(walk->resolver, walk->pid, walk->state.pc - is_caller, walk->time);
    walk->rule = NULL;
    if (!walk->state.frame_pointer) {
        walk->state.frame_pointer = recover_frame_pointer(stacks, place, walk->state.stack_pointer);
        if (walk->state.frame_pointer && unwinding_step(walk))
            return true;
        walk->rule = NULL;
    }
    return step_by_code(stacks, walk, place);
}

static struct addresses unwind(struct stacks *stacks, struct unwinding walk)
{
    walk.unwinder = &stacks->unwinder;
    walk.symbols = stacks->trace->symbols;
    walk.resolver = stacks->resolver;
    walk.isa = stacks->isa;
    walk.stack_address = walk.state.stack_pointer;
    struct addresses found = { { walk.state.pc }, 1 };
    while (walk.stack_size && found.count < MAX_FRAMES && step(stacks, &walk, found.count > 1))
        found.items[found.count++] = walk.state.pc;
    return found;
}

static bool find_atomic(struct stacks *stacks, struct place *place)
{
    uint32_t index;
    struct function *function = function_around(stacks, *place, &index);
    if (!function || !shape_atomic_before(function, index, &index))
        return false;
    *place = function_place(function, function->addresses[index]);
    return true;
}

static void take_role(struct classified_stack *known, size_t frame, enum function_role role, bool releases)
{
    known->role = role;
    known->releases = releases;
    known->lock_frame = frame;
}

/* Returns whether the stack begins in a runtime. */
static bool classify_by_names(struct stacks *stacks, struct classified_stack *known)
{
    bool in_runtime = false, is_past = false;
    for (size_t i = 0; i < MIN(known->stack.count, RUNTIME_FRAMES); i++) {
        struct place_facts facts = stacks_place(stacks, inside(known->stack, i));
        known->awaits_condition |= facts.awaits_condition;
        in_runtime |= facts.role == FUNCTION_RUNTIME && i < LOCK_FRAMES;
        bool is_near = i < LOCK_FRAMES || in_runtime || facts.role == FUNCTION_QUEUE;
        if (!function_role_is_lock(facts.role) || !is_near || is_past) {
            is_past = known->role;
            continue;
        }
        take_role(known, i, facts.role, facts.releases);
        /* A queue may park each waiter on a condition of that thread's own. */
        known->awaits_condition &= facts.role != FUNCTION_QUEUE;
    }
    return in_runtime;
}

/* The frame in which a loop waits between two tries at a lock, from `first` on; or none. */
static bool find_retry(struct stacks *stacks, struct call_stack stack, size_t first, size_t *frame)
{
    for (*frame = first; *frame < MIN(stack.count, first + RETRY_FRAMES); ++*frame) {
        uint32_t index;
        struct place call = { stack.frames[*frame].image, stack.frames[*frame].offset - 1 };
        struct function *function = function_around(stacks, call, &index);
        if (function && shape_waits_for_lock(&stacks->program, function, index))
            return true;
    }
    return false;
}

/* An interpreter yields only for its locks, however their loops look, and keeps the lock's address in a
 * register meanwhile. */
static bool classify_interpreters_yield(struct stacks *stacks, struct classified_stack *known)
{
    struct place call = known->stack.count > 1 ? inside(known->stack, 1) : (struct place){ 0 };
    uint32_t index;
    struct function *function = call.image && ownership_is_interpreter(call.image->path)
                                    ? function_around(stacks, call, &index)
                                    : NULL;
    if (!function || !shape_swap_around(function, index, &index))
        return false;
    take_role(known, 1, FUNCTION_LOCK, false);
    known->word = function_instruction(function, index)->memory[0];
    return known->has_word = true;
}

/* A lock of the program's own: it yields between its tries, or is named as one and sleeps after an atomic. */
static void classify_by_code(struct stacks *stacks, struct classified_stack *known)
{
    struct call_stack stack = known->stack;
    struct place_facts top = stacks_place(stacks, stack.frames[0]);
    size_t frame;
    if (top.role == FUNCTION_YIELD && classify_interpreters_yield(stacks, known))
        return;
    if (top.role == FUNCTION_YIELD && find_retry(stacks, stack, 1, &frame)) {
        take_role(known, frame, FUNCTION_LOCK, false);
        return;
    }
    if (top.follows_system_call && find_retry(stacks, stack, top.is_system_wrapper, &frame))
        known->retried_call =
            hash_mix(stack.frames[frame].image->index + 1, stack.frames[frame].offset << 16);
    for (frame = 1; top.follows_system_call && frame < MIN(stack.count, LOCK_FRAMES); frame++) {
        struct place place = inside(stack, frame);
        struct place_facts facts = stacks_place(stacks, place);
        if (facts.sounds_like_lock && !known->retried_call && find_atomic(stacks, &place)) {
            take_role(known, frame, FUNCTION_QUEUE, facts.releases);
            return;
        }
    }
}

/* A compiler that runs in the process may have inlined the wait. */
static bool awaits_in_generated_code(const struct stacks *stacks, struct place place)
{
    const struct frame *frames;
    size_t count =
        place.image && place.image->copy ? symbols_frames(stacks->trace->symbols, place, &frames) : 0;
    for (size_t i = 0; i < count; i++)
        if (frames[i].function && lock_function_awaits_condition(frames[i].function))
            return true;
    return false;
}

/* Whether a call goes through a register, in a function that takes the address of a wait for a condition. */
static bool may_call_wait(struct stacks *stacks, struct place call)
{
    uint32_t index;
    struct function *function = function_around(stacks, call, &index);
    const struct instruction *instruction = function ? function_instruction(function, index) : NULL;
    if (!instruction || instruction->has_target || instruction->memory[0].pc_relative)
        return false;
    for (uint32_t first = index - MIN(index, (uint32_t)ADDRESS_REACH); index-- > first;) {
        instruction = function_instruction(function, index);
        struct term value = instruction->effects[0].left;
        if (instruction->effect_count && value.kind == TERM_ADDRESS &&
            stacks_place(stacks, function_place(function, (uint64_t)value.value)).awaits_condition)
            return true;
    }
    return false;
}

/* A wait for a condition that ends in a jump to the mutex leaves no frame, but its caller's call shows it. */
static bool follows_wait(struct stacks *stacks, const struct classified_stack *known)
{
    size_t frame = known->lock_frame + 1;
    struct place caller = frame < known->stack.count ? known->stack.frames[frame] : (struct place){ 0 };
    if (known->role != FUNCTION_SLOW_PATH || !stacks->callee || !caller.image ||
        ownership_is_system_image(caller.image))
        return false;
    return stacks_place(stacks, stacks->callee(stacks->trace->symbols, caller)).awaits_condition ||
           may_call_wait(stacks, inside(known->stack, frame));
}

/* Where the recorder could not read an interpreter, its code still shows this: the only condition on which it
 * waits itself is that of its global lock. */
static void classify_interpreters_wait(struct stacks *stacks, struct classified_stack *known)
{
    struct call_stack stack = known->stack;
    size_t caller = call_stack_leave_binary(stack);
    if (caller < stack.count && stack.frames[caller].image &&
        !place_is_script(stack.frames[stack.count - 1]) &&
        ownership_is_interpreter(stack.frames[caller].image->path) &&
        stacks_place(stacks, inside(stack, caller - 1)).awaits_condition) {
        take_role(known, caller - 1, FUNCTION_LOCK, false);
        known->awaits_condition = false;
    }
}

static void classify(struct stacks *stacks, struct classified_stack *known)
{
    struct call_stack stack = known->stack;
    if (!classify_by_names(stacks, known) && !known->role && !known->awaits_condition)
        classify_by_code(stacks, known);
    known->awaits_condition |=
        awaits_in_generated_code(stacks, stack.frames[0]) || follows_wait(stacks, known);
    if (known->awaits_condition)
        classify_interpreters_wait(stacks, known);
    known->may_be_parking = true;
    for (const struct place *frame = stack.frames;
         known->may_be_parking && frame < stack.frames + stack.count; frame++)
        known->may_be_parking = !frame->image || frame->image->kind != IMAGE_FILE ||
                                lock_binary_parks_threads(frame->image->name);
}

static uint32_t add_places(struct stacks *stacks, const struct place *frames, size_t count)
{
    uint64_t key = 0;
    for (size_t i = 0; i < count; i++)
        key = hash_mix(hash_mix(key + 1, frames[i].image ? frames[i].image->index : UINT64_MAX),
                       frames[i].offset);
    struct classified_stack *known = TABLE_GET(&stacks->known, struct classified_stack, &key);
    if (!known->stack.frames) {
        known->stack =
            (struct call_stack){ arena_copy(stacks->arena, frames, count * sizeof *frames), count };
        classify(stacks, known);
    }
    return (uint32_t)TABLE_INDEX(&stacks->known, known);
}

static uint32_t add_stack(struct stacks *stacks, int32_t pid, int32_t tid, uint64_t time,
                          const struct addresses *addresses)
{
    struct place frames[MAX_FRAMES + 1];
    size_t count = 0;
    for (; count < addresses->count; count++) {
        const struct mapping *mapping =
            resolver_mapping(stacks->resolver, pid, addresses->items[count], time);
        if (count && (!mapping || !mapping->executable))
            break;
        frames[count] = mapping_place(mapping, addresses->items[count]);
    }
    frames[count] = scripts_place(stacks->trace->target, tid, time);
    return add_places(stacks, frames, count + place_is_script(frames[count]));
}

uint32_t stacks_with_script(struct stacks *stacks, uint32_t index, struct place script)
{
    struct call_stack stack = stacks_at(stacks, index)->stack;
    AUTO_FREE struct place *frames = xcalloc(stack.count, sizeof *frames);
    memcpy(frames, stack.frames, stack.count * sizeof *frames);
    frames[stack.count - 1] = script;
    return add_places(stacks, frames, stack.count);
}

uint32_t stacks_of_answer(struct stacks *stacks, const struct lock_answer *answer)
{
    struct place frames[ANSWER_MAX_FRAMES] = { 0 };
    for (size_t i = 0; i < answer->frame_count; i++) {
        uint64_t frame = answer->frames[i];
        frames[i] =
            frame & ANSWER_BYTECODE ? jit_bytecode_place(stacks->trace->target, frame & ~ANSWER_BYTECODE)
            : frame & ANSWER_SCRIPT ? scripts_frame(stacks->trace->target, frame & ~ANSWER_SCRIPT)
                                    : resolver_place(stacks->resolver, answer->pid, frame, answer->time);
    }
    frames[0].offset -= frames[0].image && frames[0].image->kind == IMAGE_GENERATED; /* into its call */
    return add_places(stacks, frames, answer->frame_count);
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
    return add_stack(stacks, sample->pid, sample->tid, sample->time, &found);
}

uint32_t stacks_of_kernel(struct stacks *stacks, struct kernel_chain chain, uint32_t user_stack,
                          uint64_t time)
{
    struct place frames[2 * MAX_FRAMES];
    size_t count = 0;
    for (; count < MIN(chain.count, (uint32_t)MAX_FRAMES); count++)
        frames[count] = resolver_place(stacks->resolver, -1, kernel_chain_at(chain, (uint32_t)count), time);
    struct call_stack user = stacks_at(stacks, user_stack)->stack;
    for (size_t i = 0; i < MIN(user.count, (size_t)MAX_FRAMES) && !image_is_kernels(user.frames[i].image);
         i++)
        frames[count++] = user.frames[i];
    return add_places(stacks, frames, count);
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
    return add_stack(stacks, poll->pid, poll->tid, poll->asleep_since, &found);
}

struct held_place {
    struct place key;
    bool is_known, holds;
};

static enum call_effect effect_of_call(void *context, struct place callee)
{
    struct place_facts facts = stacks_place(context, callee);
    return !function_role_is_lock(facts.role) ? CALL_OTHER : facts.releases ? CALL_RELEASES : CALL_ACQUIRES;
}

bool stacks_holds_lock(struct stacks *stacks, struct call_stack stack, size_t frame, struct place *function)
{
    uint32_t index;
    struct place place = inside(stack, frame);
    struct function *around = function_around(stacks, place, &index);
    if (!around || stacks_place(stacks, place).role)
        return false;
    *function = around->place;
    struct held_place *held = TABLE_GET(&stacks->holds, struct held_place, &place);
    if (!held->is_known)
        *held = (struct held_place){ place, true, shape_holds_lock(around, index, effect_of_call, stacks) };
    return held->holds;
}

bool stacks_has_function(struct stacks *stacks, struct call_stack stack, struct place function)
{
    uint32_t index;
    for (size_t frame = 0; frame < stack.count; frame++) {
        const struct function *around = function_around(stacks, inside(stack, frame), &index);
        if (around && around->place.image == function.image && around->place.offset == function.offset)
            return true;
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
