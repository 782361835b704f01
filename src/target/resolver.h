/* Look-ups in the target that remember their last answers. One for each thread that reads samples. */
#pragma once

#include "target/target.h"

struct resolver;

struct resolver *resolver_new(const struct target *target);
void resolver_free(struct resolver *resolver);

/* Whether `addr` lies in the kernel's part of the address space. */
bool resolver_is_kernel(const struct resolver *resolver, uint64_t addr);

/* The mapping that covered `addr` at `time`, in process `pid` or in the kernel, or NULL. It is valid until
 * the target is freed. */
const struct mapping *resolver_mapping(struct resolver *resolver, int32_t pid, uint64_t addr, uint64_t time);

/* The same, and the identity of the byte at `addr`. An unmapped address counts as the process's own. */
const struct mapping *resolver_memory(struct resolver *resolver, int32_t pid, uint64_t addr, uint64_t time,
                                      struct memory_key *key);

/* Whether `addr` is mapped, or was before an exec. perf keeps such mappings, and its counts show it. */
bool resolver_was_mapped(struct resolver *resolver, int32_t pid, uint64_t addr, uint64_t time);

static inline struct place resolver_place(struct resolver *resolver, int32_t pid, uint64_t addr,
                                          uint64_t time)
{
    return mapping_place(resolver_mapping(resolver, pid, addr, time), addr);
}
