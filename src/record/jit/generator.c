#include "record/jit/generator.h"

#include "base/file.h"
#include "isa/isa.h"
#include "symbols/elf/symtab.h"
#include "target/jit.h"

#include <sys/mman.h>

enum {
    /* A read takes about a microsecond. A round of javac needs a few thousand. */
    READS_PER_ROUND = 100000,
    MAX_ATTEMPTS = 8,
    MAX_IDLE_ROUNDS = 20,
    MAX_CALLERS = 4,
};

struct generator *generator_new(int32_t pid, struct jit_log *log)
{
    struct generator *generator = xmalloc(sizeof *generator);
    *generator = (struct generator){ memory_of_process(pid), .libjvm = -1, .jitdump = -1 };
    generator->copies = (struct copies){ &generator->memory, log, &generator->code };
    return generator;
}

void generator_restart(struct generator *generator)
{
    struct copies *copies = &generator->copies;
    bool was_logged = copies->pid_is_reused || copies->kept.count;
    copies_free(copies);
    *copies = (struct copies){ copies->memory, copies->log, copies->executable, was_logged };
    hotspot_close(generator->hotspot);
    generator->hotspot = NULL;
    generator->attempts = 0;
    sightings_free(&generator->sightings);
    generator->sightings = (struct sightings){ 0 };
    memory_free(&generator->memory);
    generator->memory = memory_of_process(generator->memory.pid);
}

void generator_free(struct generator *generator)
{
    generator_restart(generator);
    spans_free(&generator->code);
    spans_free(&generator->writable);
    spans_free(&generator->stacks);
    spans_free(&generator->sampled);
    VEC_FREE(&generator->pending);
    file_close(&generator->libjvm);
    file_close(&generator->jitdump);
    free(generator);
}

void generator_see_mapping(struct generator *generator, const struct mmap2_body *mapping, const char *path)
{
    struct span span = { mapping->start, mapping->start + mapping->size - 1 };
    spans_add(&generator->code, span);
    if (mapping->protection & PROT_WRITE)
        spans_add(&generator->writable, span);
    generator->has_executable_stack |= text_starts_with(path, "[stack");
}

void generator_inherit(struct generator *child, const struct generator *parent)
{
    spans_add_all(&child->code, &parent->code);
    spans_add_all(&child->writable, &parent->writable);
    spans_add_all(&child->stacks, &parent->stacks);
    child->has_executable_stack = parent->has_executable_stack;
}

bool generator_see_return(struct generator *generator, uint64_t pc, uint64_t time)
{
    if (!spans_hold(&generator->code, pc - 1))
        return false;
    VEC_PUSH(&generator->pending, (struct sampled_pc){ time, pc - 1, .is_call = true });
    return true;
}

/* A program can make a stack of any memory, as coroutines do. */
static void see_stack_pointer(struct generator *generator, const struct sample *sample,
                              uint64_t register_mask)
{
    const struct isa *isa = isa_for(HOST_ARCH);
    int offset = isa ? sample_register_offset(register_mask, isa->perf_registers[isa->stack_pointer]) : -1;
    if (!sample->user_regs || offset < 0)
        return;
    uint64_t top = load_u64(sample->user_regs + offset, false);
    const struct span *home = spans_find(&generator->code, (struct span){ top, top });
    if (home)
        spans_add(&generator->stacks, *home);
}

static bool may_be_stack(const struct generator *generator, uint64_t address)
{
    return spans_hold(&generator->stacks, address) ||
           (generator->has_executable_stack && spans_hold(&generator->writable, address));
}

/* The callers that the decoder will find in the copy of the stack need their code too. */
static void see_callers(struct generator *generator, const struct sample *sample)
{
    uint64_t pc = sample->ip, frame = 0;
    for (unsigned depth = 0; depth < MAX_CALLERS; depth++) {
        const struct kept_code *kept = copies_find(&generator->copies, pc);
        frame += kept ? kept->head.frame_size : 0;
        if (!kept || !kept->head.frame_size || frame > sample->user_stack_size)
            return;
        pc = load_u64(sample->user_stack + frame - 8, false);
        if (!generator_see_return(generator, pc--, sample->time))
            return;
    }
}

void generator_see_sample(struct generator *generator, const struct sample *sample, uint64_t register_mask)
{
    generator->memory.tid = sample->tid;
    VEC_PUSH(&generator->pending, (struct sampled_pc){ sample->time, sample->ip, sample->addr });
    see_stack_pointer(generator, sample, register_mask);
    const struct hotspot *hotspot = generator->hotspot;
    if (!hotspot || !sample->user_regs)
        return;
    for (int i = 0, count = __builtin_popcountll(register_mask); i < count; i++) {
        uint64_t value = load_u64(sample->user_regs + 8 * (size_t)i, false);
        uint64_t decompressed = jvm_decompress(&hotspot->facts, value);
        sightings_suggest(&generator->sightings, hotspot, value, value, sample->time);
        if (decompressed && decompressed != value)
            sightings_suggest(&generator->sightings, hotspot, decompressed, decompressed, sample->time);
    }
    see_callers(generator, sample);
}

struct loaded_library {
    struct symtab symbols;
    uint64_t bias;
};

static uint64_t find_symbol(void *context, const char *name)
{
    const struct loaded_library *library = context;
    const struct symtab_entry *entry = symtab_find_name(&library->symbols, name);
    return entry ? entry->start + library->bias : 0;
}

static void open_hotspot(struct generator *generator, uint64_t time)
{
    AUTO_FREE char *path = file_descriptor_path(generator->libjvm);
    struct elf_file *file = elf_file_open(path);
    struct loaded_library library = { 0 };
    uint64_t linked;
    if (file && elf_file_address(file, generator->libjvm_mapping.offset, &linked) &&
        symtab_add_elf(&library.symbols, file, SHT_DYNSYM)) {
        library.bias = generator->libjvm_mapping.start - linked;
        generator->hotspot = hotspot_open(&generator->memory, generator->copies.log, find_symbol, &library);
    }
    symtab_free(&library.symbols);
    elf_file_close(file);
    if (!generator->hotspot)
        return;
    file_close(&generator->libjvm);
    struct jit_jvm facts = generator->hotspot->facts;
    facts.pid = generator->memory.pid;
    facts.time = time;
    jit_log_add(generator->copies.log, JIT_JVM, &facts, sizeof facts, NULL, 0);
}

/* Hardware gives the address and not the registers. An instruction that uses a field adds its offset to the
 * object's address. */
static void suggest_by_displacement(struct generator *generator, const struct sampled_pc *sampled)
{
    const struct isa *isa = isa_for(HOST_ARCH);
    const struct kept_code *kept = copies_find(&generator->copies, sampled->pc);
    size_t at = kept ? sampled->pc - kept->head.address : 0;
    struct instruction instruction;
    bool is_known = isa && kept &&
                    isa->decode(kept->bytes + at, kept->head.size - at, sampled->pc, &instruction) &&
                    instruction.memory_count;
    uint64_t start = sampled->data - (is_known ? (uint64_t)instruction.memory[0].displacement : 0);
    sightings_suggest(&generator->sightings, generator->hotspot, start, sampled->data, sampled->time);
}

void generator_begin_round(struct generator *generator)
{
    generator->memory.allowance = READS_PER_ROUND;
    if (generator->hotspot && generator->is_awake)
        sightings_begin_round(&generator->sightings, generator->hotspot);
}

bool generator_end_round(struct generator *generator, uint64_t round)
{
    generator->idle_rounds = generator->pending.count ? 0 : generator->idle_rounds + generator->is_awake;
    bool was_awake = generator->is_awake;
    generator->is_awake = generator->pending.count || (was_awake && generator->idle_rounds < MAX_IDLE_ROUNDS);
    if (!generator->pending.count)
        return true;
    generator->memory.allowance = READS_PER_ROUND;
    memory_refresh(&generator->memory);
    VEC_SORT(&generator->pending, compare_words); /* by time */
    if (!generator->hotspot && generator->libjvm >= 0 && generator->attempts++ < MAX_ATTEMPTS)
        open_hotspot(generator, generator->pending.items[0].time);
    VEC_EACH(sampled, &generator->pending) {
        sampled->may_be_stack = may_be_stack(generator, sampled->pc);
        copies_update(&generator->copies, generator->hotspot, sampled, round);
        if (generator->hotspot && sampled->data)
            suggest_by_displacement(generator, sampled);
        if (generator->jitdump >= 0)
            spans_add(&generator->sampled, (struct span){ sampled->pc & ~UINT64_C(63), sampled->pc | 63 });
    }
    copies_end_round(&generator->copies);
    generator->pending.count = 0;
    if (!was_awake)
        generator->sightings.counts_read = 0;
    return !generator->hotspot || sightings_end_round(&generator->sightings, generator->hotspot);
}
