#include "decode/time_profile.h"

#include "base/bounds.h"
#include "isa/isa.h"

enum {
    PROLOGUE_WORDS = 4 /* that may be on the stack at the start of a function, with its return address */
};

struct profiling {
    struct time_profile *profile;
    const struct isa *isa;
    struct resolver *resolver;
    uint64_t *cpu_times;
};

static uint64_t hash_registers(const struct isa *isa, const struct event *event, const struct sample *sample)
{
    uint64_t hash = 1;
    for (unsigned i = 0; i < isa->register_count; i++)
        hash = hash_mix(hash, event_user_register(event, sample, isa->perf_registers[i]));
    return hash;
}

static struct place caller_on_entry(struct profiling *all, const struct event *event,
                                    const struct sample *sample)
{
    const struct isa *isa = all->isa;
    bool has_link = isa->link_register != ISA_NO_REGISTER;
    for (size_t i = 0; i < (has_link ? 1 : MIN(sample->user_stack_size / 8, PROLOGUE_WORDS)); i++) {
        uint64_t address =
            isa->code_address_mask &
            (has_link ? event_user_register(event, sample, isa->perf_registers[isa->link_register])
                      : isa_load(sample->user_stack + 8 * i, 8));
        const struct mapping *mapping = resolver_mapping(all->resolver, sample->pid, address, sample->time);
        if (mapping && mapping->executable)
            return mapping_place(mapping, address);
    }
    return (struct place){ 0 };
}

static void add_sample(struct profiling *all, const struct event *event, const struct sample *sample)
{
    struct time_profile *profile = all->profile;
    bool has_registers = all->isa && sample->user_regs;
    struct place key[] = { resolver_place(all->resolver, sample->pid, sample->ip, sample->time),
                           has_registers ? caller_on_entry(all, event, sample) : (struct place){ 0 } };
    struct instruction_time *instruction = TABLE_GET(&profile->instructions, struct instruction_time, key);
    struct thread_time *thread =
        TABLE_GET(&profile->threads, struct thread_time, &(uint64_t){ (uint32_t)sample->tid });
    uint64_t registers = has_registers ? hash_registers(all->isa, event, sample) : 0;
    instruction->time += sample->period;
    instruction->unchanged_time += registers && registers == thread->registers ? sample->period : 0;
    thread->time += sample->period;
    thread->registers = registers;

    profile->span.first = profile->samples++ ? MIN(profile->span.first, sample->time) : sample->time;
    profile->span.last = MAX(profile->span.last, sample->time);
    profile->time += sample->period;
    bitset_add(&profile->cpus, (size_t)sample->cpu);
    if ((all->cpu_times[sample->cpu] += sample->period) > profile->busiest_cpu_time) {
        profile->busiest_cpu = sample->cpu;
        profile->busiest_cpu_time = all->cpu_times[sample->cpu];
    }
}

static void add_chunk(struct profiling *all, const struct recording *recording, struct cursor chunk)
{
    for (struct record record; record_next(&chunk, &record);) {
        if (record.type != PERF_RECORD_SAMPLE)
            continue;
        const struct event *event =
            recording_sample_event(recording, recording_sample_id(recording, record.body));
        struct sample sample;
        if (event && event_is_clock(event) && event_read_sample(event, record.body, &sample) &&
            sample.cpu >= 0 && sample.cpu < MAX_CPUS)
            add_sample(all, event, &sample);
    }
}

bool time_profile_read(struct time_profile *profile, const struct trace *trace, struct error *error)
{
    const struct recording *recording = trace->recording;
    AUTO_FREE uint64_t *cpu_times = xcalloc(MAX_CPUS, sizeof *cpu_times);
    struct profiling all = { profile, isa_for(target_arch(trace->target)), resolver_new(trace->target),
                             cpu_times };
    struct read_buffer buffer = { 0 };
    bool read = true;
    for (size_t i = 0; read && i < recording->chunks.count; i++) {
        struct cursor chunk;
        read = recording_read(recording, recording->chunks.items[i], &buffer, &chunk, error);
        if (read)
            add_chunk(&all, recording, chunk);
    }
    free(buffer.bytes);
    resolver_free(all.resolver);
    return read;
}

void time_profile_free(struct time_profile *profile)
{
    table_free(&profile->instructions);
    table_free(&profile->threads);
    bitset_free(&profile->cpus);
}
