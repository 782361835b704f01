#include "report/listing.h"

#include "decode/source.h"
#include "isa/isa.h"

#define UNDECODED "(cannot be decoded)"

enum {
    REACH_WITHOUT_BOUNDS = 64 /* bytes after a place that lies in no known function */
};

struct listing_counter {
    const struct listing *listing;
    struct instruction_counts *counts; /* by worker, and then by instruction */
};

bool listing_make(struct listing *listing, const struct trace *trace, struct place place)
{
    struct code code;
    struct symbol symbol;
    if (!place.image || !symbols_code(trace->symbols, place, &code))
        return false;
    if (symbols_function(trace->symbols, place, &symbol))
        listing->function = symbol.name;
    listing->image = place.image;

    const struct isa *isa = isa_for(target_arch(trace->target));
    size_t end = MIN(code.size, code.at + (!isa ? 1 : code.is_function ? code.size : REACH_WITHOUT_BOUNDS));
    for (size_t at = isa && code.is_function ? 0 : code.at, length; at < end; at += length) {
        char text[ISA_TEXT_SIZE];
        length = isa ? isa->format(code.bytes + at, code.size - at, code.address + at, text) : 0;
        if (!length) {
            memcpy(text, UNDECODED, sizeof UNDECODED);
            length = isa ? isa->alignment : 1;
        }
        struct place here = { place.image, place.offset + at - code.at };
        struct listed_instruction instruction = { code.address + at, here.offset, length,
                                                  arena_strdup(&listing->arena, text) };
        if (!symbols_source_line(trace->symbols, here, &instruction.source))
            instruction.source = (struct frame){ 0 };
        listing->marked += at + length <= code.at;
        VEC_PUSH(&listing->instructions, instruction);
    }
    return listing->marked < listing->instructions.count;
}

static int compare_with_instruction(const void *key, const void *element)
{
    const struct listed_instruction *instruction = element;
    uint64_t offset = *(const uint64_t *)key;
    return offset < instruction->offset ? -1 : offset - instruction->offset >= instruction->length;
}

static void add_counts(struct instruction_counts *sum, struct instruction_counts part)
{
    sum->samples += part.samples;
    sum->snoops += part.snoops;
    sum->cost += part.cost;
}

static bool count_batch(void *context, unsigned worker, struct resolver *resolver,
                        const struct access *accesses, size_t count)
{
    const struct listing_counter *counter = context;
    const struct listed_instruction *first = counter->listing->instructions.items;
    size_t listed = counter->listing->instructions.count;
    for (const struct access *access = accesses; access < accesses + count; access++) {
        struct place place = resolver_place(resolver, access->pid, access->ip, access->time);
        if (access->nearby || place.image != counter->listing->image)
            continue;
        const struct listed_instruction *instruction =
            bsearch(&place.offset, first, listed, sizeof *first, compare_with_instruction);
        if (instruction)
            add_counts(&counter->counts[worker * listed + (size_t)(instruction - first)],
                       (struct instruction_counts){ 1, source_is_snoop(access->data_src), access->cost });
    }
    return true;
}

bool listing_count(struct listing *listing, struct trace *trace, struct error *error)
{
    size_t listed = listing->instructions.count;
    AUTO_FREE struct instruction_counts *counts = xcalloc(trace->jobs * listed, sizeof *counts);
    if (!trace_scan(trace,
                    &(struct scan){ "counting", count_batch, &(struct listing_counter){ listing, counts } },
                    error))
        return false;
    for (size_t i = 0; i < trace->jobs * listed; i++) {
        add_counts(&listing->instructions.items[i % listed].counts, counts[i]);
        add_counts(&listing->total, counts[i]);
    }
    return true;
}

void listing_free(struct listing *listing)
{
    VEC_FREE(&listing->instructions);
    arena_free(&listing->arena);
}
