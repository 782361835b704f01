#include "names/dwarf/dataflow.h"

#include "base/text.h"
#include "decode/locks/functions.h"
#include "symbols/ownership.h"

enum {
    MAX_CALLERS = 16
};

/* An address in terms of what a function was called with. */
struct argument {
    struct binary *binary;
    uint64_t entry;  /* of the function */
    unsigned number; /* of the register */
    uint64_t offset, stride;
};

static bool as_argument(const struct evaluator *evaluator, const struct value *address,
                        struct argument *argument)
{
    *argument = (struct argument){ evaluator->binary, evaluator->function->entry,
                                   address->base - UNKNOWN_ENTRY, address->constant, value_stride(address) };
    return argument->number < ISA_REGISTER_LIMIT;
}

static bool is_kernel_lock_function(const struct symbols *symbols, uint64_t address)
{
    const struct kernel_function *function = kernel_copy_find(symbols->kernel_copy, address);
    return function && lock_function_role_in(symbols->kernel, function->name);
}

static bool calls(struct evaluator *evaluator, const struct argument *callee)
{
    if (evaluator->instruction->flow != FLOW_CALL)
        return false;
    const char *name;
    uint64_t target = evaluator_callee(evaluator, &name);
    if (name)
        return symtab_has_alias(binary_symtab(callee->binary), callee->entry, name);
    /* The functions of the kernel's locks jump to each other, with the lock as their first argument. */
    if (evaluator->dataflow->kept && callee->number == evaluator->dataflow->isa->arguments[0] &&
        is_kernel_lock_function(evaluator->binary->symbols, target) &&
        is_kernel_lock_function(evaluator->binary->symbols, callee->entry))
        return true;
    return evaluator->binary == callee->binary && target == callee->entry;
}

/* A caller's answer is better if it has the callee's inside it; for a mere lock or counter, also if it only
 * has the caller's name for it. */
static bool improves(const struct typed_access *outer, const struct typed_access *inner)
{
    if (!inner->type)
        return true;
    if (type_equal(outer->type, inner->type))
        return outer->offset == inner->offset &&
               (inner->type->kind == TYPE_LEAF || outer->is_element || outer->reach != REACH_POINTER);
    return outer->offset >= inner->offset &&
           type_contains(outer->type, outer->offset - inner->offset, inner->type);
}

/* Rust keeps what an Arc or an Rc holds after its counts, in a struct that no program mentions. */
static void leave_out_counts(struct typed_access *access)
{
    const struct member *member = access->path.count ? access->path.steps[0].member : NULL;
    const char *name = access->type->name;
    if (!member || member->offset < 16 ||
        (!text_starts_with(name, "alloc::sync::ArcInner<") && !text_starts_with(name, "alloc::rc::Rc")))
        return;
    access->type = member->type;
    access->offset -= member->offset;
    memmove(access->path.steps, access->path.steps + 1, --access->path.count * sizeof *access->path.steps);
}

static void consider(struct evaluator *evaluator, const struct value *address, uint64_t size,
                     size_t callers_used, struct typed_access *best)
{
    struct typed_access found = { .callers_used = callers_used };
    struct pointee object;
    if (!evaluator_object(evaluator, address, size, &object, &found))
        return;
    leave_out_counts(&found);
    pointee_name(&object, evaluator->binary, &found);
    if (improves(&found, best))
        *best = found;
}

static const struct memory_operand *choose_operand(const struct instruction *instruction, bool is_write)
{
    for (unsigned i = 0; i < instruction->memory_count; i++)
        if (instruction->memory[i].use & (is_write ? MEMORY_WRITE : MEMORY_READ))
            return &instruction->memory[i];
    return instruction->memory_count ? instruction->memory : NULL;
}

/* A push or a call writes to what is no variable yet. */
static bool is_stack_traffic(const struct evaluator *evaluator, const struct memory_operand *memory)
{
    unsigned stack_pointer = evaluator->dataflow->isa->stack_pointer;
    return memory->base == stack_pointer && evaluator->instruction->written & register_bit(stack_pointer);
}

/* An unoptimised guard keeps its lock's address in memory, where it is lost. But the code that calls the
 * guard has it in a register:
 *
 *     lea 0x80(%rax),%rsi
 *     call Guard::Guard
 */
static void look_past_wrappers(struct symbols *symbols, const struct place *callers, size_t caller_count,
                               struct typed_access *access)
{
    size_t next = access->callers_used ? access->callers_used - 1 : 0;
    bool passed = false;
    for (; next < caller_count; next++) {
        struct place call = { callers[next].image, callers[next].offset - 1 };
        const struct frame *frames;
        size_t count = call.image ? symbols_frames(symbols, call, &frames) : 0;
        bool wraps = count && names_is_wrapper(symbols, call, count - 1);
        if (!wraps && !(count && ownership_is_library(call.image, frames->function, frames[count - 1].file)))
            break;
        passed |= wraps;
    }
    struct evaluator evaluator;
    if (!passed || next == caller_count ||
        !dataflow_seek(symbols, (struct place){ callers[next].image, callers[next].offset - 1 }, &evaluator))
        return;
    struct typed_access agreed = *access;
    for (unsigned number = 0; number < evaluator.dataflow->isa->register_count; number++) {
        if (!(evaluator.dataflow->isa->call_clobbers & register_bit(number)))
            continue;
        struct typed_access found = *access;
        struct value address = evaluator_register_plus(&evaluator, number, access->offset, 0);
        consider(&evaluator, &address, access->size, next + 1, &found);
        if (found.type->size <= access->type->size)
            continue;
        if (agreed.type != access->type &&
            (!type_equal(agreed.type, found.type) || agreed.offset != found.offset))
            return;
        agreed = found;
    }
    *access = agreed;
}

/* For as long as the address is an argument. */
static void ask_callers(struct symbols *symbols, struct evaluator *evaluator, struct value address,
                        uint64_t size, const struct place *callers, size_t caller_count,
                        struct typed_access *access)
{
    struct argument argument;
    for (size_t i = 0;
         i < MIN(caller_count, (size_t)MAX_CALLERS) && as_argument(evaluator, &address, &argument); i++) {
        if (!dataflow_seek(symbols, (struct place){ callers[i].image, callers[i].offset - 1 }, evaluator) ||
            !calls(evaluator, &argument))
            break;
        address = evaluator_register_plus(evaluator, argument.number, argument.offset, argument.stride);
        consider(evaluator, &address, size, i + 1, access);
    }
}

bool names_kernel_lock(struct symbols *symbols, const struct place *callers, size_t caller_count,
                       struct typed_access *access)
{
    SYMBOLS_LOCK(symbols);
    struct evaluator evaluator;
    *access = (struct typed_access){ 0 };
    size_t user = 0;
    while (user < caller_count && is_kernel_lock_function(symbols, kernel_address_of(callers[user]) - 1))
        user++;
    if (user == caller_count ||
        !dataflow_seek(symbols, (struct place){ callers[user].image, callers[user].offset - 1 }, &evaluator))
        return false;
    struct value address = evaluator_register_plus(&evaluator, evaluator.dataflow->isa->arguments[0], 0, 0);
    consider(&evaluator, &address, 1, 0, access);
    ask_callers(symbols, &evaluator, address, 1, callers + user + 1, caller_count - user - 1, access);
    return access->type && access->path.type->class == CLASS_LOCK;
}

bool names_typed_access(struct symbols *symbols, struct place code, bool is_write,
                        const struct place *callers, size_t caller_count, struct typed_access *access)
{
    SYMBOLS_LOCK(symbols);
    struct evaluator evaluator;
    *access = (struct typed_access){ 0 };
    const struct memory_operand *memory =
        dataflow_seek(symbols, code, &evaluator) ? choose_operand(evaluator.instruction, is_write) : NULL;
    if (!memory)
        return false;
    uint64_t size = memory->size;
    struct value address = evaluator_address(&evaluator, memory);
    if (is_stack_traffic(&evaluator, memory))
        return false;
    consider(&evaluator, &address, size, 0, access);
    ask_callers(symbols, &evaluator, address, size, callers, caller_count, access);
    if (access->type && access->path.type->class == CLASS_LOCK &&
        access->type->size == access->path.type->size)
        look_past_wrappers(symbols, callers, caller_count, access);
    return access->type;
}
