/* Look-ups in the target that remember their last answers. One for each thread that reads samples. */
#pragma once

#include "target/target.h"

enum {
    RESOLVER_CACHE_BITS = 9
};

/* All that is known of an address in a process at a time. */
struct answer {
    struct region region;
    uint64_t owner, bias; /* a memory_key is { owner, addr + bias } */
    int32_t pid;
    uint8_t cpumode; /* PERF_RECORD_MISC_KERNEL or _USER: whose addresses these are */
    bool was_mapped; /* now, or before an exec: perf keeps such mappings, and its counts show it */
};

/* Two caches, each with one place for an address: `wide` by gigabyte, for the few large mappings that hold
 * most data, and `narrow` by page, for small ones that lie close together. */
struct resolver {
    const struct target *target;
    bool has_large_space; /* else resolver_prefetch gains nothing */
    struct answer wide[1 << RESOLVER_CACHE_BITS], narrow[1 << RESOLVER_CACHE_BITS];
};

struct resolver *resolver_new(const struct target *target);
void resolver_free(struct resolver *resolver);

/* Whether `addr` lies in the kernel's part of the address space. */
bool resolver_is_kernel(const struct resolver *resolver, uint64_t addr);

struct resolver_query {
    int32_t pid;
    uint64_t addr, time;
};

/* Starts loading what these look-ups will read in processes with very many mappings. */
void resolver_prefetch(const struct resolver *resolver, const struct resolver_query *queries, size_t count);

/* These three serve resolver_ask, which is inline because it runs for every sample. */
const struct answer *resolver_ask_again(struct resolver *resolver, int32_t pid, uint64_t addr, uint64_t time);

static inline bool answer_holds(const struct answer *answer, int32_t pid, uint64_t addr, uint64_t time)
{
    const struct region *region = &answer->region;
    return answer->pid == pid && addr >= region->first && addr <= region->last && time >= region->from &&
           time <= region->until;
}

static inline size_t resolver_slot(int32_t pid, uint64_t block)
{
    return (block ^ (uint64_t)pid << 32) * 0x9e3779b97f4a7c15 >> (64 - RESOLVER_CACHE_BITS);
}

/* Valid until the resolver's next look-up. */
static inline const struct answer *resolver_ask(struct resolver *resolver, int32_t pid, uint64_t addr,
                                                uint64_t time)
{
    const struct answer *wide = &resolver->wide[resolver_slot(pid, addr >> 30)];
    return answer_holds(wide, pid, addr, time) ? wide : resolver_ask_again(resolver, pid, addr, time);
}

/* The mapping that covered `addr` at `time`, in process `pid` or in the kernel, or NULL. It is valid until
 * the target is freed. */
static inline const struct mapping *resolver_mapping(struct resolver *resolver, int32_t pid, uint64_t addr,
                                                     uint64_t time)
{
    return resolver_ask(resolver, pid, addr, time)->region.mapping;
}

/* The same, and the identity of the byte at `addr`. An unmapped address counts as the process's own. */
static inline const struct mapping *resolver_memory(struct resolver *resolver, int32_t pid, uint64_t addr,
                                                    uint64_t time, struct memory_key *key)
{
    const struct answer *answer = resolver_ask(resolver, pid, addr, time);
    *key = (struct memory_key){ answer->owner, addr + answer->bias };
    return answer->region.mapping;
}

/* The mapping at an address, if it looks like a stack that was made for a thread; else NULL. */
const struct mapping *resolver_thread_stack(struct resolver *resolver, int32_t pid, uint64_t addr,
                                            uint64_t time);

static inline struct place resolver_place(struct resolver *resolver, int32_t pid, uint64_t addr,
                                          uint64_t time)
{
    return mapping_place(resolver_mapping(resolver, pid, addr, time), addr);
}
