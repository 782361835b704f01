#include "decode/indexes.h"

#include "isa/isa.h"

struct index_search {
    const struct trace *trace;
    const struct isa *isa;
    struct resolver *resolver;
    struct index_query *queries;
    struct instruction *instructions; /* of each query; without an index if there is nothing to find */
    size_t count, open;
};

static uint64_t register_of(const struct isa *isa, const struct event *event, const struct sample *sample,
                            unsigned number)
{
    return event_user_register(event, sample, isa->perf_registers[number]);
}

/* A load may overwrite its base. V8 has made that from two other registers, or has it once more. */
static bool holds_base(const struct isa *isa, const struct event *event, const struct sample *sample,
                       uint64_t base)
{
    for (unsigned i = 0; i < isa->register_count; i++) {
        uint64_t rest = base - register_of(isa, event, sample, i);
        for (unsigned j = 0; j < i && rest; j++)
            if (rest == register_of(isa, event, sample, j))
                return true;
        if (!rest)
            return true;
    }
    return false;
}

/* The registers still hold the operand's parts if they add up to the address. A store stalls long
 * after it ran, so the sample may be anywhere in the same code. */
static void try_sample(struct index_search *search, const struct event *event, const struct sample *sample)
{
    struct place place = resolver_place(search->resolver, sample->pid, sample->ip, sample->time);
    for (size_t i = 0; i < search->count; i++) {
        struct index_query *query = &search->queries[i];
        const struct memory_operand *operand = search->instructions[i].memory;
        if (query->found || !operand->index.kind || sample->pid != query->pid ||
            place.image != query->code.image)
            continue;
        uint64_t base = register_of(search->isa, event, sample, operand->base);
        uint64_t index = isa_extend(register_of(search->isa, event, sample, operand->index.number),
                                    operand->index.size, operand->index.is_signed)
                         << MAX(operand->index.shift, 0);
        query->offset = MIN(base, index) + (uint64_t)operand->displacement;
        query->found = base + index + (uint64_t)operand->displacement == query->address;
        if (!query->found && operand->index.shift > 0 &&
            place.offset == query->code.offset + search->instructions[i].length) {
            query->offset = index + (uint64_t)operand->displacement;
            query->found = holds_base(search->isa, event, sample, query->address - query->offset);
        }
        search->open -= query->found;
    }
}

static struct instruction instruction_at(const struct index_search *search, struct place place)
{
    struct code code;
    struct instruction instruction;
    bool has_base = place.image && symbols_code(search->trace->symbols, place, &code) &&
                    search->isa->decode(code.bytes + code.at, code.size - code.at, code.address + code.at,
                                        &instruction) &&
                    instruction.memory_count && instruction.memory[0].base != ISA_NO_REGISTER;
    return has_base ? instruction : (struct instruction){ 0 };
}

static void try_chunk(struct index_search *search, struct cursor chunk)
{
    const struct recording *recording = search->trace->recording;
    for (struct record record; search->open && record_next(&chunk, &record);) {
        const struct event *event =
            record.type == PERF_RECORD_SAMPLE
                ? recording_sample_event(recording, recording_sample_id(recording, record.body))
                : NULL;
        struct sample sample;
        if (event && event_read_sample(event, record.body, &sample) && sample.user_regs)
            try_sample(search, event, &sample);
    }
}

void indexes_find(const struct trace *trace, struct index_query *queries, size_t count)
{
    const struct recording *recording = trace->recording;
    AUTO_FREE struct instruction *instructions = xcalloc(count, sizeof *instructions);
    struct index_search search = {
        trace, isa_for(target_arch(trace->target)), resolver_new(trace->target), queries, instructions, count
    };
    bool has_registers = false;
    VEC_EACH(event, &recording->events)
        has_registers |= event->attr.sample_regs_user != 0;
    for (size_t i = 0; search.isa && has_registers && i < count; i++) {
        instructions[i] = instruction_at(&search, queries[i].code);
        search.open += instructions[i].memory->index.kind != TERM_NONE;
    }
    struct read_buffer buffer = { 0 };
    struct cursor chunk;
    for (size_t i = 0; search.open && i < recording->chunks.count; i++)
        if (recording_read(recording, recording->chunks.items[i], &buffer, &chunk, &(struct error){ 0 }))
            try_chunk(&search, chunk);
    free(buffer.bytes);
    resolver_free(search.resolver);
}
