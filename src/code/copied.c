#include "code/copied.h"

#include "target/jit.h"

/* A sweep that begins inside an x86 instruction falls into step within a few. From 128 bytes back it found
 * the instruction before a sample every time, and from 32 bytes back 99.4% of the time. */
enum {
    LEAD_BYTES = 128,
    START_ALIGNMENT = 256, /* so that neighbouring samples share a stretch */
    STRETCH_BYTES = 1408,
};

/* Runtimes put a pointer to a function's header just before its entry, and fill gaps with zeros. Both would
 * decode as stores. Returns the offset after the last such word before the place, or `from`. */
static size_t after_data(const struct code *code, size_t from)
{
    for (size_t at = code->at - MIN(code->at, (code->address + code->at) % 8); at >= from + 8; at -= 8) {
        uint64_t word = isa_load(code->bytes + at - 8, 8);
        if (!word || word >> 44 == 0x7 || word >> 44 == 0xf)
            return at;
    }
    return from;
}

bool copied_find_stretch(const struct isa *isa, struct code *code)
{
    size_t base = (code->at - MIN(code->at, (size_t)LEAD_BYTES)) / START_ALIGNMENT * START_ALIGNMENT;
    size_t start = isa->alignment == 1 ? after_data(code, base) : base, at = start;
    for (struct instruction instruction; at < code->at;) {
        bool is_whole = isa->decode(code->bytes + at, code->at - at, code->address + at, &instruction);
        at += is_whole ? instruction.length : isa->alignment;
        start = is_whole ? start : at;
    }
    if (at != code->at)
        return false;
    *code = (struct code){ code->bytes + start, MIN(code->size, base + STRETCH_BYTES) - start,
                           code->at - start, code->address + start, true };
    return true;
}

static bool may_move(const struct jvm *jvm, struct term term)
{
    uint64_t value = (uint64_t)term.value;
    bool fits_32_bits = term.value == (int32_t)term.value;
    return term.kind == TERM_CONSTANT &&
           (jvm_may_move(&jvm->facts, value) || (fits_32_bits && jvm_may_move(&jvm->facts, (uint32_t)value)));
}

void copied_forget_references(const struct image *image, struct instruction *instruction)
{
    const struct jvm *jvm = image->copy ? image->copy->jvm : NULL;
    if (!jvm)
        return;
    const struct effect *effect = &instruction->effects[0];
    if (instruction->effect_count == 1 && effect->operation == OPERATION_MOVE && may_move(jvm, effect->left))
        instruction->effect_count = 0;
    if (may_move(jvm, instruction->comparison.right))
        instruction->comparison.size = 0;
}

bool copied_is_method_entry(struct place place)
{
    const struct code_copy *copy = place.image->copy;
    return copy && copy->jvm && copy->head->flags & JIT_CODE_FUNCTION &&
           (place.offset == copy->head->address || place.offset == copy->head->address + copy->head->entry);
}
