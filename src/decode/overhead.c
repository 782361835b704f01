#include "decode/overhead.h"

#include "base/text.h"
#include "isa/isa.h"
#include "target/heap_format.h"

enum {
    CLOCK_STACK_BYTES = 128, /* the most that clock_gettime and the vDSO put on the stack */
};

void overhead_open(struct overhead *overhead, const struct target *target)
{
    for (size_t i = 0; i < target_image_count(target); i++) {
        if (strcmp(text_basename(target_image(target, i)->path), HEAP_LIBRARY_NAME) == 0) {
            bitset_add(&overhead->images, i);
            overhead->exists = true;
        }
    }
}

void overhead_close(struct overhead *overhead)
{
    bitset_free(&overhead->images);
}

static bool is_library(const struct overhead *overhead, const struct mapping *mapping)
{
    return mapping && mapping->executable && bitset_has(&overhead->images, mapping->image->index);
}

/* The library reads the clock through libc. So the second image with a return address on the stack, after
 * the vDSO's own, is the caller's. */
static uint64_t clock_caller(struct resolver *resolver, const struct sample *sample)
{
    const struct image *libc = NULL;
    size_t size = sample->user_stack ? MIN(sample->user_stack_size, (uint32_t)CLOCK_STACK_BYTES) : 0;
    for (size_t at = 0; at + 8 <= size; at += 8) {
        uint64_t word = isa_load(sample->user_stack + at, 8);
        const struct mapping *mapping = resolver_mapping(resolver, sample->pid, word, sample->time);
        if (!mapping || !mapping->executable || mapping->image->kind != IMAGE_FILE)
            continue;
        if (libc && mapping->image != libc)
            return word;
        libc = mapping->image;
    }
    return 0;
}

/* Where the thread was in user code, also for a sample in the kernel. */
static uint64_t user_address(const struct target *target, const struct event *event,
                             const struct sample *sample)
{
    unsigned bit = target_arch(target) == ARCH_AARCH64 ? 32 : 8; /* PERF_REG_ARM64_PC, PERF_REG_X86_IP */
    return event_user_register(event, sample, bit) ?: sample->ip;
}

uint64_t overhead_address(const struct overhead *overhead, struct resolver *resolver,
                          const struct event *event, const struct sample *sample)
{
    uint64_t address =
        resolver_is_kernel(resolver, sample->ip) ? user_address(resolver->target, event, sample) : sample->ip;
    const struct mapping *mapping = resolver_mapping(resolver, sample->pid, address, sample->time);
    if (mapping && mapping->image->kind == IMAGE_VDSO) {
        address = clock_caller(resolver, sample);
        mapping = resolver_mapping(resolver, sample->pid, address, sample->time);
    }
    return is_library(overhead, mapping) ? address : 0;
}

size_t overhead_remove(const struct overhead *overhead, struct resolver *resolver, struct access *accesses,
                       size_t count, uint64_t *cost)
{
    size_t kept = 0;
    bool is_own = false;
    for (const struct access *access = accesses; access < accesses + count; access++) {
        if (!access->nearby)
            is_own = (access->distorted && overhead->has_distorted) ||
                     (overhead->exists && is_library(overhead, resolver_mapping(resolver, access->pid,
                                                                                access->ip, access->time)));
        if (is_own)
            *cost += access->cost;
        else
            accesses[kept++] = *access;
    }
    return kept;
}
