/* The recorded machine over time: threads, mappings, CPUs and NUMA nodes.
 *
 * Everything is versioned by time, so samples resolve in any order. Nothing changes once it is built.
 * Look-ups by pid, tid and address go through a resolver (target/resolver.h). */
#pragma once

#include "target/kernel_copy.h"

enum arch {
    ARCH_OTHER,
    ARCH_X86_64,
    ARCH_AARCH64,
    ARCH_POWER,
};

#if defined(__x86_64__)
#define HOST_ARCH ARCH_X86_64
#elif defined(__aarch64__)
#define HOST_ARCH ARCH_AARCH64
#elif defined(__powerpc64__)
#define HOST_ARCH ARCH_POWER
#else
#define HOST_ARCH ARCH_OTHER
#endif

struct target;

struct target *target_build(const struct recording *recording, struct notes *notes);
void target_free(struct target *target);

enum arch target_arch(const struct target *target);
const struct kernel_copy *target_kernel_copy(const struct target *target);
size_t target_image_count(const struct target *target);
const struct image *target_image(const struct target *target, size_t index);

/* The position, in the recording's features.nodes, of a CPU's node. Without a topology all CPUs are on node
 * 0. -1 for a CPU that is in no node. */
int target_cpu_node(const struct target *target, int32_t cpu);
/* The id of the node at a position. */
uint32_t target_node_id(const struct target *target, int position);
/* The id of the node that holds a physical address, or -1. */
int target_memory_node(const struct target *target, uint64_t phys);

/* Whether a file of this name, without its directory, was executed during the recording. */
bool target_started_program(const struct target *target, const char *name);

/* A thread's printable name at `time`, or NULL if the recording does not have it. */
const char *target_thread_name(const struct target *target, int32_t tid, uint64_t time);
/* The same, unless an interpreter has a name of its own for it. */
const char *target_thread_label(const struct target *target, int32_t tid, uint64_t time);
/* The process that `tid` belonged to at `time`, or -1. */
int32_t target_thread_pid(const struct target *target, int32_t tid, uint64_t time);
/* The same, and the times for which the answer holds, ends included. */
struct thread_process {
    int32_t tid, pid;
    uint64_t from, until;
};
struct thread_process target_thread_process(const struct target *target, int32_t tid, uint64_t time);
