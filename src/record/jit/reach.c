#include "record/jit/reach.h"

#include "code/copied.h"

enum mark {
    MARK_CODE = 1,
    MARK_FOLLOWED = 2, /* an instruction begins here, and all that it leads to is marked */
    MARK_LOOKED_BEHIND = 4,
};

enum {
    /* Text decodes as x86. A prologue's pushes read as up to 11 letters. */
    LETTERS_AHEAD = 16,
    LETTERS_BEHIND = 6,
    /* Of what runs into a sample. Random bytes pass for 16 bytes of code once in 35 times, and so hardly ever
     * for 64. Of a shorter run, only the end is taken. */
    LEAD_BYTES = 128,
    SURE_BYTES = 64,
    UNSURE_BYTES = 15,
    FIELD_OFFSET_BITS = 24,
    X86_TRAP = 0xcc,
};

static bool is_letter(uint8_t byte)
{
    return byte >= ' ' && byte <= '~';
}

static bool lies_in_text(const struct reach *reach, size_t at, size_t letters)
{
    size_t first = at, end = at;
    while (end < reach->size && end - first < letters && is_letter(reach->bytes[end]))
        end++;
    while (end > at && first && end - first < letters && is_letter(reach->bytes[first - 1]))
        first--;
    return end - first == letters;
}

static bool decode(const struct reach *reach, size_t at, struct instruction *instruction)
{
    return reach->isa->decode(reach->bytes + at, reach->size - at, reach->address + at, instruction);
}

static bool may_be_code(const struct reach *reach, const struct instruction *instruction, size_t letters)
{
    size_t at = instruction->address - reach->address;
    bool is_zeros = instruction->length > 1 && !reach->bytes[at] && !reach->bytes[at + 1];
    return spans_hold(reach->executable, instruction->address) &&
           spans_hold(reach->executable, instruction->address + instruction->length - 1) &&
           (reach->isa->alignment > 1 || !is_zeros) && !lies_in_text(reach, at, letters);
}

static bool mark_bytes(const struct reach *reach, size_t first, size_t end)
{
    bool is_new = false;
    for (size_t at = first; at < end; at++) {
        is_new |= !(reach->marks[at] & MARK_CODE);
        reach->marks[at] |= MARK_CODE;
    }
    return is_new;
}

/* `first` becomes the earliest instruction that is newly followed. */
static bool mark_ahead(const struct reach *reach, size_t start, size_t *first)
{
    bool is_new = false;
    VEC(size_t) waiting = { 0 };
    VEC_PUSH(&waiting, start);
    while (waiting.count) {
        size_t at = waiting.items[--waiting.count];
        struct instruction instruction;
        if (reach->marks[at] & MARK_FOLLOWED || !decode(reach, at, &instruction) ||
            !may_be_code(reach, &instruction, LETTERS_AHEAD))
            continue;
        is_new |= mark_bytes(reach, at, at + instruction.length);
        reach->marks[at] |= MARK_FOLLOWED;
        *first = MIN(*first, at);
        const uint64_t next[] = { flow_falls_through(instruction.flow) ? at + instruction.length : UINT64_MAX,
                                  instruction.has_target ? instruction.target - reach->address : UINT64_MAX };
        for (size_t i = 0; i < ARRAY_SIZE(next); i++)
            if (next[i] < reach->size)
                VEC_PUSH(&waiting, next[i]);
    }
    VEC_FREE(&waiting);
    return is_new;
}

/* Nothing proves that the bytes before a sample ran, so they must look like what compilers write. Random
 * bytes soon give an instruction that does not. */
static bool leads_on(const struct reach *reach, const struct instruction *instruction)
{
    const struct memory_operand *memory = instruction->memory;
    int64_t far = instruction->memory_count && memory->base != ISA_NO_REGISTER && !memory->pc_relative
                      ? memory->displacement >> FIELD_OFFSET_BITS
                      : 0;
    bool jumps_nearby = instruction->has_target && instruction->target - reach->address < reach->size;
    bool stays_in_code =
        instruction->flow != FLOW_BRANCH || spans_hold(reach->executable, instruction->target);
    /* Most of x86's shortest instructions are relics, or work on single bytes. */
    bool is_modelled = instruction->effect_count || instruction->comparison.size ||
                       instruction->flow != FLOW_NEXT || instruction->is_padding || instruction->pauses;
    bool is_ordinary =
        instruction->length > 2 || (is_modelled && !(instruction->memory_count && memory->size == 1) &&
                                    (instruction->length == 2 || !instruction->memory_count ||
                                     memory->base == reach->isa->stack_pointer));
    return (flow_falls_through(instruction->flow) || jumps_nearby) && stays_in_code && is_ordinary &&
           (!far || far == -1) && may_be_code(reach, instruction, LETTERS_BEHIND);
}

static bool mark_behind(const struct reach *reach, size_t end)
{
    struct code code = { reach->bytes, reach->size, end, reach->address };
    bool is_open = end && (reach->marks[end] & (MARK_FOLLOWED | MARK_LOOKED_BEHIND)) == MARK_FOLLOWED &&
                   !(reach->marks[end - 1] & MARK_CODE);
    reach->marks[end] |= MARK_LOOKED_BEHIND;
    if (!is_open || !copied_find_stretch(reach->isa, &code))
        return false;
    size_t first = end - code.at, unpadded_end = first;
    struct instruction instruction;
    for (size_t at = first; at < end && decode(reach, at, &instruction); at += instruction.length) {
        if (end - at > LEAD_BYTES || !leads_on(reach, &instruction))
            first = at + instruction.length;
        if (!instruction.is_padding)
            unpadded_end = at + instruction.length;
    }
    if (end - first < SURE_BYTES)
        while (first + UNSURE_BYTES < unpadded_end && decode(reach, first, &instruction))
            first += instruction.length;
    return mark_bytes(reach, first, end);
}

bool reach_mark(const struct reach *reach, uint64_t pc)
{
    size_t at = pc - reach->address;
    if (!reach->isa || at >= reach->size)
        return false;
    size_t loop_head = at;
    bool is_new = mark_ahead(reach, at, &loop_head);
    is_new |= mark_behind(reach, at);
    return mark_behind(reach, loop_head) || is_new;
}

bool reach_is_code(const struct reach *reach, size_t at)
{
    return reach->marks[at] & MARK_CODE;
}

void reach_copy_code(const struct reach *reach, uint8_t *out)
{
    for (size_t at = 0; at < reach->size; at++)
        out[at] = reach_is_code(reach, at) ? reach->bytes[at] : reach->isa == &isa_x86_64 ? X86_TRAP : 0;
}
