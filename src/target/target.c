#include "base/text.h"
#include "target/model.h"
#include "target/scripts.h"

static const struct architecture {
    const char *prefix;
    enum arch arch;
} architectures[] = {
    { "x86_64", ARCH_X86_64 }, { "amd64", ARCH_X86_64 }, { "aarch64", ARCH_AARCH64 },
    { "arm64", ARCH_AARCH64 }, { "ppc", ARCH_POWER },    { "powerpc", ARCH_POWER },
};

static enum arch find_arch(const struct recording *recording)
{
    const char *name = recording->features.arch;
    for (size_t i = 0; name && i < ARRAY_SIZE(architectures); i++)
        if (text_starts_with(name, architectures[i].prefix))
            return architectures[i].arch;
    if (name)
        return ARCH_OTHER;
    /* A killed recorder leaves no name. */
    if (recording_spe_info(recording))
        return ARCH_AARCH64;
    return recording->swap ? ARCH_OTHER : HOST_ARCH;
}

/* A 64-bit kernel has the upper half. A 32-bit one begins with its lowest mapping. */
static uint64_t find_kernel_start(const struct target *target)
{
    uint64_t start = UINT64_C(1) << 63;
    VEC_EACH(mapping, &target->kernel.mappings)
        if (target->arch == ARCH_OTHER && (*mapping)->start >= 1U << 30 && (*mapping)->start <= UINT32_MAX)
            start = MIN(start, (*mapping)->start);
    return start;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct memory_range *a = left;
    const struct memory_range *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->node, b->node);
}

static void index_topology(struct target *target)
{
    const struct features *features = target->features;
    for (size_t position = 0; position < features->nodes.count; position++) {
        BITSET_EACH(cpu, &features->nodes.items[position].cpus) {
            while (target->cpu_nodes.count <= (size_t)cpu)
                VEC_PUSH(&target->cpu_nodes, -1);
            target->cpu_nodes.items[cpu] = (int)position;
        }
    }
    VEC_EACH(range, &features->memory)
        VEC_PUSH(&target->memory, *range);
    VEC_SORT(&target->memory, compare_ranges);
}

struct target *target_build(const struct recording *recording, struct notes *notes)
{
    struct target *target = xcalloc(1, sizeof *target);
    target->features = &recording->features;
    target->arch = find_arch(recording);
    target_replay(target, recording, notes);
    target->kernel_start = find_kernel_start(target);
    kernel_copy_read(&target->kernel_copy, recording, notes);
    index_topology(target);
    return target;
}

static void free_histories(struct table *histories)
{
    TABLE_EACH(struct history, history, histories)
        VEC_FREE(&history->eras);
    table_free(histories);
}

void target_free(struct target *target)
{
    if (!target)
        return;
    jit_free(target->jit);
    scripts_free(target->scripts);
    space_free(&target->kernel);
    VEC_FREE(&target->kernel_copy.functions);
    lineages_free(target->lineages);
    VEC_EACH(space, &target->spaces)
        space_free(*space);
    free_histories(&target->processes);
    free_histories(&target->threads);
    table_free(&target->programs);
    VEC_FREE(&target->spaces);
    VEC_FREE(&target->images);
    VEC_FREE(&target->cpu_nodes);
    VEC_FREE(&target->memory);
    arena_free(&target->arena);
    free(target);
}

enum arch target_arch(const struct target *target)
{
    return target->arch;
}

const struct kernel_copy *target_kernel_copy(const struct target *target)
{
    return &target->kernel_copy;
}

size_t target_image_count(const struct target *target)
{
    return target->images.count;
}

const struct image *target_image(const struct target *target, size_t index)
{
    return target->images.items[index];
}

int target_cpu_node(const struct target *target, int32_t cpu)
{
    if (cpu >= 0 && !target->features->nodes.count)
        return 0;
    return cpu >= 0 && (size_t)cpu < target->cpu_nodes.count ? target->cpu_nodes.items[cpu] : -1;
}

uint32_t target_node_id(const struct target *target, int position)
{
    return target->features->nodes.count ? target->features->nodes.items[position].id : 0;
}

int target_memory_node(const struct target *target, uint64_t phys)
{
    size_t low = 0;
    for (size_t high = target->memory.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (target->memory.items[middle].start <= phys)
            low = middle + 1;
        else
            high = middle;
    }
    return low && phys < target->memory.items[low - 1].end ? (int)target->memory.items[low - 1].node : -1;
}

bool target_started_program(const struct target *target, const char *name)
{
    return TABLE_FIND(&target->programs, struct table_word, &(uint64_t){ program_key(name) });
}

static struct era thread_era(const struct target *target, int32_t tid, uint64_t time)
{
    uint64_t from;
    uint64_t until;
    const struct era *era = history_find(&target->threads, tid, time, &from, &until);
    return era ? *era : (struct era){ .pid = tid ? -1 : 0 };
}

const char *target_thread_name(const struct target *target, int32_t tid, uint64_t time)
{
    const char *name = thread_era(target, tid, time).name;
    return name || tid ? name : "swapper";
}

const char *target_thread_label(const struct target *target, int32_t tid, uint64_t time)
{
    return scripts_thread_name(target, tid, time) ?: target_thread_name(target, tid, time);
}

int32_t target_thread_pid(const struct target *target, int32_t tid, uint64_t time)
{
    return thread_era(target, tid, time).pid;
}

struct thread_process target_thread_process(const struct target *target, int32_t tid, uint64_t time)
{
    struct thread_process process = { tid, target_thread_pid(target, tid, time) };
    history_find(&target->threads, tid, time, &process.from, &process.until);
    return process;
}
