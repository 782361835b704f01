#include "decode/time_profile.h"

#include "base/bounds.h"
#include "isa/isa.h"

struct profiling {
    struct time_profile *profile;
    const struct isa *isa;
    struct resolver *resolver;
    uint64_t *cpu_times;
};

static uint64_t hash_registers(const struct isa *isa, const struct event *event, const struct sample *sample)
{
    uint64_t hash = 1, mask = event->attr.sample_regs_user;
    for (unsigned i = 0; i < isa->register_count; i++) {
        uint64_t bit = UINT64_C(1) << isa->perf_registers[i];
        if (mask & bit)
            hash =
                hash_mix(hash, isa_load(sample->user_regs + 8L * __builtin_popcountll(mask & (bit - 1)), 8));
    }
    return hash;
}

static void add_sample(struct profiling *all, const struct event *event, const struct sample *sample)
{
    struct time_profile *profile = all->profile;
    struct place place = resolver_place(all->resolver, sample->pid, sample->ip, sample->time);
    struct instruction_time *instruction = TABLE_GET(&profile->instructions, struct instruction_time, &place);
    struct thread_time *thread =
        TABLE_GET(&profile->threads, struct thread_time, &(uint64_t){ (uint32_t)sample->tid });
    uint64_t registers = all->isa && sample->user_regs ? hash_registers(all->isa, event, sample) : 0;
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
