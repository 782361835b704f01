#include "symbols/generated.h"

enum {
    MAX_EPILOGUE_INSTRUCTIONS = 5
};

const struct code_copy *generated_copy_at(struct place place)
{
    const struct code_copy *copy = place.image ? place.image->copy : NULL;
    return copy && place.offset - copy->head->address < copy->head->size ? copy : NULL;
}

bool generated_function(const struct code_copy *copy, uint64_t address, struct symbol *symbol)
{
    *symbol =
        (struct symbol){ copy->names[copy->head->name], address - copy->head->address, copy->head->size };
    return symbol->name;
}

static uint32_t scope_at(const struct code_copy *copy, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = copy->head->position_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (copy->positions[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < copy->head->position_count ? copy->positions[low].scope : 0;
}

size_t generated_frames(const struct code_copy *copy, uint64_t address, struct frame frames[JIT_MAX_INLINING])
{
    size_t count = 0;
    for (uint32_t number = scope_at(copy, address - copy->head->address);
         number && count < JIT_MAX_INLINING;) {
        const struct jit_scope *scope = &copy->scopes[number - 1];
        frames[count++] =
            (struct frame){ copy->names[scope->function], copy->names[scope->file], scope->line };
        number = scope->parent;
    }
    if (!count && copy->head->name)
        frames[count++] = (struct frame){ copy->names[copy->head->name], copy->names[copy->head->file] };
    return count;
}

struct code generated_code(const struct code_copy *copy, uint64_t address, const struct symbol *known)
{
    const struct jit_code *head = copy->head;
    size_t at = address - head->address;
    if (known && !(head->flags & JIT_CODE_FUNCTION) && known->offset <= at &&
        known->size <= head->size - (at - known->offset))
        return (struct code){ copy->bytes + (at - known->offset), known->size, known->offset,
                              address - known->offset, true };
    /* What lies before the second entry is a function of its own, since most calls do not pass through it. */
    size_t start = at < head->entry ? 0 : head->entry, end = at < head->entry ? head->entry : head->size;
    return (struct code){ copy->bytes + start, end - start, at - start, head->address + start,
                          head->flags & JIT_CODE_FUNCTION };
}

/* Whether the frame has been taken down, wholly or in part:
 *
 *     add rsp, 0x30
 *     pop rbp              <- from here on
 *     cmp rsp, [r15+0x340]
 *     ja  safepoint
 *     ret */
static bool is_past_frame(const struct code_copy *copy, const struct isa *isa, size_t at)
{
    struct instruction next;
    for (unsigned i = 0; i < MAX_EPILOGUE_INSTRUCTIONS && at < copy->head->size; i++, at += next.length) {
        if (!isa->decode(copy->bytes + at, copy->head->size - at, copy->head->address + at, &next) ||
            next.flow == FLOW_RETURN)
            return true;
        if (next.flow == FLOW_CALL || next.flow == FLOW_JUMP ||
            (next.written & register_bit(isa->stack_pointer) && !next.memory_count))
            break;
    }
    return false;
}

/* HotSpot's frames have a fixed size, and end in the return address. */
bool generated_unwind_rule(const struct code_copy *copy, const struct isa *isa, uint64_t address,
                           struct unwind_rule *rule)
{
    size_t at = address - copy->head->address;
    if (!isa || !copy->head->frame_size || at < copy->head->frame_from || is_past_frame(copy, isa, at))
        return false;
    *rule = (struct unwind_rule){ isa->stack_pointer, copy->head->frame_size, { SAVED_IN_FRAME, -8 } };
    return true;
}
