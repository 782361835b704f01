#include "target/resolver.h"

#include "target/model.h"

/* The owner of the memory of a process about which there is no record. */
#define UNKNOWN_PROCESS(pid) (UINT64_C(1) << 63 | (uint64_t)(uint32_t)(pid) << 32)

struct resolver *resolver_new(const struct target *target)
{
    struct resolver *resolver = xcalloc(1, sizeof *resolver);
    resolver->target = target;
    resolver->has_large_space = target->has_large_space;
    for (size_t i = 0; i < ARRAY_SIZE(resolver->wide); i++)
        resolver->wide[i].region.first = resolver->narrow[i].region.first = 1; /* holds no address */
    return resolver;
}

void resolver_free(struct resolver *resolver)
{
    free(resolver);
}

bool resolver_is_kernel(const struct resolver *resolver, uint64_t addr)
{
    return addr >= resolver->target->kernel_start;
}

/* The low half of the owner of private memory: which file was loaded there, and where it began. A library's
 * .bss is anonymous memory over a mapping of the file, so the file beneath counts too. That goes by address
 * and not by mapping, because the kernel joins anonymous neighbours into one. */
static uint32_t loaded_file(const struct space *space, uint64_t addr, uint64_t time, struct region *region)
{
    const struct mapping *mapping = region->mapping, *file = mapping;
    if (mapping->image->kind != IMAGE_FILE) {
        struct region beneath = space_find(space->files, addr, time);
        region->first = MAX(region->first, beneath.first);
        region->last = MIN(region->last, beneath.last);
        file = beneath.mapping;
    }
    if (!file)
        return 0;
    uint64_t which = hash_mix(0, 2 * (uint64_t)file->image->index + (file == mapping));
    return (uint32_t)hash_mix(which, file->start - file->file_offset);
}

static struct answer look_up(const struct target *target, int32_t pid, uint64_t addr, uint64_t time)
{
    struct answer answer = { .region = { 0, UINT64_MAX, 0, UINT64_MAX, NULL },
                             .pid = pid,
                             .cpumode = PERF_RECORD_MISC_USER };
    struct region *region = &answer.region;
    if (addr >= target->kernel_start) {
        *region = space_find(&target->kernel, addr, time);
        region->first = MAX(region->first, target->kernel_start);
        answer.was_mapped = region->mapping;
        answer.cpumode = PERF_RECORD_MISC_KERNEL;
        return answer;
    }
    uint64_t from;
    uint64_t until;
    const struct era *era = history_find(&target->processes, pid, time, &from, &until);
    answer.owner = era ? era->space->owner : UNKNOWN_PROCESS(pid);
    if (era)
        *region = space_find_ever(era->space, addr, time, &answer.was_mapped);
    if (target->jit && region->mapping && region->mapping->image->kind == IMAGE_GENERATED)
        jit_find_copy(target->jit, pid, addr, time, region);
    region->last = MIN(region->last, target->kernel_start - 1);
    region->from = MAX(region->from, from);
    region->until = MIN(region->until, until);
    if (region->mapping && region->mapping->shared_memory) {
        answer.owner = region->mapping->shared_memory;
        answer.bias = region->mapping->file_offset - region->mapping->start;
    } else if (era && region->mapping) {
        answer.owner |= loaded_file(era->space, addr, time, region);
    }
    return answer;
}

const struct answer *resolver_ask_again(struct resolver *resolver, int32_t pid, uint64_t addr, uint64_t time)
{
    struct answer *narrow = &resolver->narrow[resolver_slot(pid, addr >> 12)];
    if (!answer_holds(narrow, pid, addr, time))
        resolver->wide[resolver_slot(pid, addr >> 30)] = *narrow = look_up(resolver->target, pid, addr, time);
    return narrow;
}

/* It is what remains of a mapping without access, but for a small guard at its low end. The kernel reports
 * that mapping joined with the guard of the stack above, so the guard is looked up as it first was. */
const struct mapping *resolver_thread_stack(struct resolver *resolver, int32_t pid, uint64_t addr,
                                            uint64_t time)
{
    const uint64_t largest_guard = 1 << 20;
    const struct mapping *mapping = resolver_mapping(resolver, pid, addr, time);
    const struct mapping *below =
        mapping ? resolver_mapping(resolver, pid, mapping->start - 1, mapping->time ?: time) : NULL;
    bool is_guard = below && !below->writable && below->image->kind == IMAGE_ANONYMOUS &&
                    mapping->start - below->start <= largest_guard;
    return is_guard && (below->end - mapping->end <= largest_guard || !below->time) ? mapping : NULL;
}

void resolver_prefetch(const struct resolver *resolver, const struct resolver_query *queries, size_t count)
{
    AUTO_FREE struct space_query *misses = xreallocarray(NULL, count, sizeof *misses);
    size_t miss_count = 0;
    for (const struct resolver_query *query = queries; query < queries + count; query++) {
        if (answer_holds(&resolver->wide[resolver_slot(query->pid, query->addr >> 30)], query->pid,
                         query->addr, query->time))
            continue;
        uint64_t from, until;
        const struct era *era =
            history_find(&resolver->target->processes, query->pid, query->time, &from, &until);
        if (era && space_is_large(era->space))
            misses[miss_count++] = (struct space_query){ era->space, query->addr };
    }
    space_prefetch(misses, miss_count);
}
