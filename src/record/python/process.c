#include "record/python/process.h"

#include "isa/isa.h"

enum {
    READS_PER_LOOK = 100000, /* most come from blocks that were fetched already */
    MOST_PENDING = 1 << 12,
    POLLED_THREADS = 32, /* in a round */
    ROOT_FRAMES = 256,
    /* A reader keeps the sights in memory. Beyond so many, only those of polls are logged. */
    MOST_EXACT_SIGHTS = 1 << 20,
    /* A register has an object's address, or that of a field in its header. Hardware gives any field's. */
    REGISTER_REACH = 48,
    DATA_REACH = 256,
    STACK_BYTES = 1 << 20,
    KEPT_WORDS = ISA_REGISTER_LIMIT + 32,
};

struct python_sample {
    uint64_t time;
    int32_t tid;
    /* What may point into the bytecode, the likeliest first: the registers that calls preserve, the others,
     * and the stack, where a callee has saved them. */
    uint32_t word_count, register_count;
    uint64_t words[KEPT_WORDS];
};

struct python_process *python_process_open(struct process_memory *memory, uint64_t address,
                                           struct jit_log *log, struct table *frames, uint32_t *version)
{
    struct python_process *process = xcalloc(1, sizeof *process);
    process->runtime.memory = memory;
    process->threads = (struct python_threads){ { &process->runtime, log }, frames };
    process->objects = (struct python_objects){ &process->runtime, log };
    python_process_refresh(process);
    if (python_runtime_open(&process->runtime, address))
        return process;
    *version = process->runtime.version;
    python_process_close(process);
    return NULL;
}

void python_process_close(struct python_process *process)
{
    if (!process)
        return;
    python_runtime_free(&process->runtime);
    python_threads_free(&process->threads);
    python_objects_free(&process->objects);
    VEC_FREE(&process->pending);
    free(process);
}

void python_process_refresh(struct python_process *process)
{
    python_runtime_refresh(&process->runtime, READS_PER_LOOK);
    python_codes_trim(&process->threads.codes);
    process->threads.are_listed = false;
}

static uint64_t register_of(const struct isa *isa, const struct sample *sample, uint64_t mask,
                            unsigned number)
{
    int offset = sample_register_offset(mask, isa->perf_registers[number]);
    return offset < 0 ? 0 : load_u64(sample->user_regs + offset, false);
}

static bool may_be_object(uint64_t value, uint64_t stack_pointer)
{
    return value > UINT16_MAX && value < UINT64_C(1) << 56 &&
           value - stack_pointer + STACK_BYTES > 2 * STACK_BYTES;
}

void python_process_see_sample(struct python_process *process, const struct sample *sample,
                               uint64_t register_mask)
{
    const struct isa *isa = isa_for(HOST_ARCH);
    if (process->pending.count == MOST_PENDING)
        return;
    struct python_sample kept = { sample->time, sample->tid };
    bool counts_matter = process->runtime.is_free_threaded && process->threads.states.count != 1;
    if (counts_matter && may_be_object(sample->addr, 0))
        python_objects_suggest(&process->objects, sample->addr, DATA_REACH, sample->tid);
    size_t count = isa && sample->user_regs ? isa->register_count : 0;
    uint64_t stack_pointer = count ? register_of(isa, sample, register_mask, isa->stack_pointer) : 0;
    for (unsigned i = 0; i < 2 * count; i++) {
        unsigned number = i % count;
        uint64_t value = register_of(isa, sample, register_mask, number);
        if (!may_be_object(value, stack_pointer) ||
            !!(isa->call_clobbers & register_bit(number)) != i / count)
            continue;
        kept.words[kept.word_count++] = value;
        kept.register_count +=
            i < count || (int64_t)sample->ip > 0; /* a system call leaves the others stale */
        if (counts_matter)
            python_objects_suggest(&process->objects, value, REGISTER_REACH, sample->tid);
    }
    for (size_t at = 0;
         sample->user_stack && at + 8 <= sample->user_stack_size && kept.word_count < KEPT_WORDS; at += 8)
        kept.words[kept.word_count++] = load_u64(sample->user_stack + at, false);
    VEC_PUSH(&process->pending, kept);
}

void python_process_log_sight(struct python_process *process, struct jit_script_sight sight)
{
    if (sight.frame)
        jit_log_add(process->threads.codes.log, JIT_SCRIPT_SIGHT, &sight, sizeof sight, NULL, 0);
    process->sights += sight.frame != 0;
}

static void place_sample(struct python_process *process, const struct python_sample *sample)
{
    uint32_t frame = 0;
    size_t tried = 0;
    while (!frame && tried < sample->word_count)
        frame = python_threads_frame_at(&process->threads, sample->tid, sample->words[tried++]);
    python_process_log_sight(process, (struct jit_script_sight){ sample->time, sample->tid, frame,
                                                                 tried > sample->register_count });
}

typedef VEC(uint64_t) frame_list;

/* Those that were sampled last. Gives the frames of their own code. */
static void poll_threads(struct python_process *process, frame_list *roots)
{
    CLEANUP(table_free) struct table polled = { 0 };
    for (size_t i = process->pending.count; i-- > 0 && polled.count < POLLED_THREADS;) {
        const struct python_sample *sample = &process->pending.items[i];
        size_t known = polled.count;
        if (table_add_word(&polled, (uint32_t)sample->tid) < known)
            continue;
        const struct python_thread *thread =
            python_threads_poll(&process->threads, sample->tid, sample->time);
        python_process_log_sight(process, (struct jit_script_sight){ sample->time, sample->tid, thread->frame,
                                                                     .is_polled = true });
        for (size_t j = 0; j < thread->depth && roots->count < ROOT_FRAMES; j++)
            if (thread->frames[j].is_own)
                VEC_PUSH(roots, thread->frames[j].address);
    }
}

/* The list of threads is read only now and then, unless it is short. */
static bool has_threads(struct python_process *process)
{
    const size_t few = 8;
    size_t count = process->threads.states.count;
    return (process->round++ % (count / few + 1) ? count : python_threads_count(&process->threads)) > 1;
}

bool python_process_end_round(struct python_process *process)
{
    if (!process->pending.count)
        return false;
    python_process_refresh(process);
    bool is_threaded = has_threads(process);
    frame_list roots = { 0 };
    if (is_threaded) {
        VEC_SORT(&process->pending, compare_words); /* by time */
        poll_threads(process, &roots);
        for (size_t i = 0; i < process->pending.count && process->sights < MOST_EXACT_SIGHTS; i++)
            place_sample(process, &process->pending.items[i]);
        python_objects_probe(&process->objects, process->pending.items[0].time);
    }
    if (roots.count && python_objects_want_paths(&process->objects))
        python_objects_find_paths(&process->objects, roots.items, roots.count);
    VEC_FREE(&roots);
    process->pending.count = 0;
    return is_threaded;
}
