/* Findings in the code that .NET generates. Its objects are not read, so a field goes by its offset. */
#include "base/text.h"
#include "code/program.h"
#include "decode/locks/functions.h"
#include "findings/runtimes/namers.h"

#include <inttypes.h>

enum {
    MAX_FIELD_OFFSET = 1 << 16,
    MAX_LOOK_BACK = 4, /* instructions, for the one that took a field's address */
};

/* A field's offset is in the instruction, or in one just before that took its address:
 *
 *     lea  rax, [rbx+8]
 *     lock inc dword [rax] */
static uint64_t field_offset(struct program *program, struct place place)
{
    uint32_t index;
    struct function *function = place.image ? program_function(program, place, &index) : NULL;
    const struct instruction *use = function ? function_instruction(function, index) : NULL;
    if (!use || !use->memory_count || use->memory[0].index.kind || use->memory[0].base == ISA_NO_REGISTER)
        return 0;
    if (use->memory[0].displacement)
        return (uint64_t)use->memory[0].displacement;
    for (uint32_t back = 1; back <= MIN(index, (uint32_t)MAX_LOOK_BACK); back++) {
        const struct instruction *earlier = function_instruction(function, index - back);
        const struct effect *effect = &earlier->effects[0];
        if (earlier->written & register_bit(use->memory[0].base))
            return earlier->effect_count && effect->operation == OPERATION_ADD &&
                           effect->right.kind == TERM_CONSTANT
                       ? (uint64_t)(effect->right.value + effect->addend.value)
                       : 0;
    }
    return 0;
}

static void name_by_offsets(const struct naming *naming)
{
    const struct trace *trace = naming->evidence->trace;
    CLEANUP(program_free) struct program program = { { isa_for(target_arch(trace->target)), &trace->code } };
    for (const struct memory_ref *ref = naming->refs;
         program.reader.isa && ref < naming->refs + naming->count; ref++) {
        uint64_t offset = field_offset(&program, ref->code);
        if (offset && offset < MAX_FIELD_OFFSET && (ref->address - offset) % 8 == 0)
            naming_access(naming, ref)->field = naming_access(naming, ref)->label =
                arena_printf(naming->arena, "+%" PRIu64, offset);
    }
}

static bool enters_monitor(const struct location *frames, size_t count)
{
    for (const struct location *frame = frames; frame < frames + count; frame++)
        if (frame->function && text_starts_with(frame->binary, "libcoreclr") &&
            function_role_is_lock(lock_function_role(frame->function)))
            return true;
    return false;
}

static bool is_monitor(const struct naming *naming)
{
    const struct finding_stack *stack = naming->heaviest->access->stacks;
    const struct lock_parties *waiters = &naming->finding->lock.waiters;
    return waiters->count ? enters_monitor(waiters->items->frames, waiters->items->frame_count)
                          : enters_monitor(stack->frames, stack->frame_count);
}

/* Each waiter sleeps on a word of its own, and the only thread that is awake may just be waking one. */
static void name_monitor(const struct naming *naming)
{
    struct finding *finding = naming->finding;
    struct lock_parties *holders = &finding->lock.holders;
    runtimes_set_object(naming, "a monitor (.NET)");
    finding->lock.kind = ".NET monitor";
    for (struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++)
        naming_access(naming, ref)->field = naming_access(naming, ref)->label = NULL;
    if (holders->count && holders->items->code.role == FRAME_LIBRARY)
        holders->count = 0;
}

bool dotnet_name(const struct naming *naming, struct managed *managed)
{
    if (is_monitor(naming)) {
        name_monitor(naming);
        managed->kind = MANAGED_DOTNET;
        return true;
    }
    if (managed->generator != MANAGED_DOTNET)
        return false;
    name_by_offsets(naming);
    runtimes_set_object(naming,
                        arena_printf(naming->arena, "0x%" PRIx64 " (.NET)", naming->finding->address));
    managed->kind = MANAGED_DOTNET;
    return true;
}
