#include "decode/indexes.h"

#include "isa/isa.h"

enum {
    MAX_DISTANCE = 32 /* in bytes, from the instruction to a sample whose registers are tried */
};

struct index_search {
    const struct trace *trace;
    const struct isa *isa;
    struct resolver *resolver;
    struct index_query *queries;
    struct memory_operand *operands; /* of each query; without an index if there is nothing to find */
    size_t count, open;
};

/* The registers still hold the operand's parts if they add up to the address. */
static void try_sample(struct index_search *search, const struct event *event, const struct sample *sample)
{
    struct place place = resolver_place(search->resolver, sample->pid, sample->ip, sample->time);
    for (size_t i = 0; i < search->count; i++) {
        struct index_query *query = &search->queries[i];
        const struct memory_operand *operand = &search->operands[i];
        if (query->found || !operand->index.kind || sample->pid != query->pid ||
            place.image != query->code.image ||
            place.offset - query->code.offset + MAX_DISTANCE > 2 * (uint64_t)MAX_DISTANCE)
            continue;
        uint64_t base = event_user_register(event, sample, search->isa->perf_registers[operand->base]);
        uint64_t index =
            isa_extend(event_user_register(event, sample, search->isa->perf_registers[operand->index.number]),
                       operand->index.size, operand->index.is_signed)
            << MAX(operand->index.shift, 0);
        query->offset = MIN(base, index) + (uint64_t)operand->displacement;
        query->found = base + index + (uint64_t)operand->displacement == query->address;
        search->open -= query->found;
    }
}

static struct memory_operand operand_at(const struct index_search *search, struct place place)
{
    struct code code;
    struct instruction instruction;
    bool has_base = place.image && symbols_code(search->trace->symbols, place, &code) &&
                    search->isa->decode(code.bytes + code.at, code.size - code.at, code.address + code.at,
                                        &instruction) &&
                    instruction.memory_count && instruction.memory[0].base != ISA_NO_REGISTER;
    return has_base ? instruction.memory[0] : (struct memory_operand){ 0 };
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
    AUTO_FREE struct memory_operand *operands = xcalloc(count, sizeof *operands);
    struct index_search search = {
        trace, isa_for(target_arch(trace->target)), resolver_new(trace->target), queries, operands, count
    };
    bool has_registers = false;
    VEC_EACH(event, &recording->events)
        has_registers |= event->attr.sample_regs_user != 0;
    for (size_t i = 0; search.isa && has_registers && i < count; i++) {
        operands[i] = operand_at(&search, queries[i].code);
        search.open += operands[i].index.kind != TERM_NONE;
    }
    struct read_buffer buffer = { 0 };
    struct cursor chunk;
    for (size_t i = 0; search.open && i < recording->chunks.count; i++)
        if (recording_read(recording, recording->chunks.items[i], &buffer, &chunk, &(struct error){ 0 }))
            try_chunk(&search, chunk);
    free(buffer.bytes);
    resolver_free(search.resolver);
}
