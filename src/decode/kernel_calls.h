/* What a sample in the kernel was busy with, by the names of the functions in its call chain. */
#pragma once

#include "target/kernel_copy.h"

/* For fnmatch: the system calls whose time is that of a program's own waiting. */
#define KERNEL_WAITING_CALLS "*_sys_@(futex*|sched_yield)"

/* The kernel's part of a sample's chain: the sampled instruction, and then return addresses. */
struct kernel_chain {
    const uint8_t *words;
    uint32_t count;
};

struct kernel_chain kernel_chain_of(const struct sample *sample);

static inline uint64_t kernel_chain_at(struct kernel_chain chain, uint32_t frame)
{
    return load_u64(chain.words + frame * sizeof(uint64_t), HOST_IS_BIG_ENDIAN);
}

/* The innermost frame whose function matches a pattern, or else the chain's length. */
uint32_t kernel_chain_find(const struct kernel_copy *copy, struct kernel_chain chain, const char *pattern);

/* Whether the sample's time is not that of the instructions around it. It may be a program's waiting.
 * And no timer fires while interrupts are off, so all that time lands where they are turned on. */
bool kernel_chain_hides_cause(const struct kernel_copy *copy, struct kernel_chain chain);
