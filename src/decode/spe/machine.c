#include "decode/spe/machine.h"

#define CPU_MAGIC UINT64_C(0x1010101010101010)

enum {
    VERSION_1_SIZE = 16, /* the PMU's type and a flag; later versions are told by any other size */
    HEADER_WORDS = 4,
};

struct cpu_core {
    uint64_t key;
    struct spe_core core;
};

static struct spe_clock read_clock(struct cursor body)
{
    struct spe_clock clock = { .mask = UINT64_MAX };
    clock.shift = cursor_u64(&body);
    clock.multiplier = cursor_u64(&body);
    clock.zero = cursor_u64(&body);
    clock.known = !body.overrun && clock.shift < 64 && clock.multiplier;

    uint64_t epoch = cursor_u64(&body);
    uint64_t mask = cursor_u64(&body);
    cursor_u8(&body);
    bool is_short = cursor_u8(&body);
    if (is_short) {
        clock.epoch = epoch;
        clock.mask = mask;
    }
    return clock;
}

static bool read_cpu(struct spe_machine *machine, struct cursor *body)
{
    uint64_t magic = cursor_u64(body);
    uint64_t cpu = cursor_u64(body);
    uint64_t count = cursor_u64(body);
    const uint8_t *start = cursor_take(body, count, 8);
    if (body->overrun || magic != CPU_MAGIC)
        return false;
    struct cursor words = cursor_over(start, count * 8, body->swap);
    uint64_t midr = cursor_u64(&words);
    cursor_take(&words, 2, 8); /* the PMU's type and least interval */
    TABLE_GET(&machine->cores, struct cpu_core, &cpu)->core = spe_core_identify(midr, cursor_u64(&words));
    return true;
}

/* A thread's buffer may have been filled on any CPU, so only what they all have in common holds for it. */
static struct spe_core common_core(const struct table *cores)
{
    struct spe_core common = TABLE_AT(cores, struct cpu_core, 0)->core;
    TABLE_EACH(struct cpu_core, cpu, cores) {
        if (spe_core_of(cpu->core.midr) != spe_core_of(common.midr))
            common.midr = 0;
        if (cpu->core.family != common.family)
            common.family = NULL;
        common.reports_snoops &= cpu->core.reports_snoops;
    }
    return common;
}

static bool read_version_2(struct spe_machine *machine, struct cursor body)
{
    uint64_t version = cursor_u64(&body);
    uint64_t header_words = cursor_u64(&body);
    machine->pmu_type = cursor_u64(&body);
    uint64_t cpu_count = cursor_u64(&body);
    cursor_take(&body, header_words - HEADER_WORDS, 8);
    if (body.overrun || version < 2)
        return false;
    for (uint64_t i = 0; i < cpu_count; i++)
        if (!read_cpu(machine, &body))
            return false;
    if (machine->cores.entries)
        machine->any_core = common_core(&machine->cores);
    return true;
}

bool spe_machine_read(struct spe_machine *machine, const struct recording *recording, struct error *error)
{
    const char *cpuid = recording->features.cpuid;
    *machine =
        (struct spe_machine){ .any_core = spe_core_identify(cpuid ? strtoull(cpuid, NULL, 16) : 0, 0) };
    VEC_EACH(side, &recording->side_records)
        if (side->record.type == RECORD_TIME_CONV)
            machine->clock = read_clock(side->record.body);

    struct cursor body = recording_spe_info(recording)->body;
    cursor_take(&body, 2, 4);
    if (cursor_left(&body) == VERSION_1_SIZE) {
        machine->pmu_type = cursor_u64(&body);
    } else if (!read_version_2(machine, body)) {
        error_set(error, "%s: the list of CPUs in its SPE metadata is damaged", recording->name);
        return error_hint(error, "record again: without that list the data sources cannot be read");
    }
    return true;
}

void spe_machine_free(struct spe_machine *machine)
{
    table_free(&machine->cores);
}

const struct spe_core *spe_machine_core(const struct spe_machine *machine, int32_t cpu)
{
    uint64_t key = cpu;
    const struct cpu_core *found = TABLE_FIND(&machine->cores, struct cpu_core, &key);
    return found ? &found->core : &machine->any_core;
}
