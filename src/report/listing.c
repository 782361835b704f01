#include "report/listing.h"

#include "isa/isa.h"

#define UNDECODED "(cannot be decoded)"

enum {
    REACH = 4096,             /* bytes on each side of the place, within its function */
    REACH_WITHOUT_BOUNDS = 64 /* after it */
};

bool listing_make(struct listing *listing, const struct trace *trace, struct place place)
{
    struct code code;
    struct symbol symbol;
    if (!place.image || !symbols_code(trace->symbols, place, &code))
        return false;
    if (symbols_function(trace->symbols, place, &symbol))
        listing->function = symbol.name;

    const struct isa *isa = isa_for(target_arch(trace->target));
    size_t end = MIN(code.size, code.at + (!isa ? 1 : code.is_function ? REACH : REACH_WITHOUT_BOUNDS));
    for (size_t at = isa && code.is_function ? 0 : code.at, length; at < end; at += length) {
        char text[ISA_TEXT_SIZE];
        length = isa ? isa->format(code.bytes + at, code.size - at, code.address + at, text) : 0;
        if (!length) {
            memcpy(text, UNDECODED, sizeof UNDECODED);
            length = isa ? isa->alignment : 1;
        }
        if (at + REACH < code.at)
            continue;
        struct listed_instruction instruction = { code.address + at, arena_strdup(&listing->arena, text) };
        struct place here = { place.image, place.offset + at - code.at };
        if (!symbols_source_line(trace->symbols, here, &instruction.source))
            instruction.source = (struct frame){ 0 };
        listing->marked += at + length <= code.at;
        VEC_PUSH(&listing->instructions, instruction);
    }
    return listing->marked < listing->instructions.count;
}

void listing_free(struct listing *listing)
{
    VEC_FREE(&listing->instructions);
    arena_free(&listing->arena);
}
