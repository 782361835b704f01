/* What a recording's header says about the machine and the run. */
#pragma once

#include "base/arena.h"
#include "base/bitset.h"
#include "base/vec.h"
#include "perfdata/format.h"

struct build_id {
    uint8_t size; /* 0 if unknown */
    uint8_t bytes[BUILD_ID_MAX];
};

struct build_id_entry {
    const char *path;
    struct build_id id;
    int32_t pid; /* -1 for the host */
    bool kernel;
};

struct numa_node {
    uint32_t id;
    struct bitset cpus;
};

/* Physical addresses from `start` up to `end`. */
struct memory_range {
    uint64_t start, end;
    uint32_t node;
};

/* Physical addresses of one kind of memory, from ACPI's MRRM table. A sample's data source names its region,
 * by the first id if the CPU is local to it, and else by the second. */
struct region_range {
    uint64_t base, length;
    int32_t node; /* negative for none */
    uint8_t local_region, remote_region;
};

struct pmu_name {
    uint32_t type;
    const char *name;
};

/* What the recording lacks is NULL, 0 or empty. Strings are as recorded, and not safe to print. */
struct features {
    const char *hostname, *os_release, *version, *arch, *cpu_description, *cpuid;
    VEC(const char *) command_line;
    uint32_t cpu_count; /* possible CPUs, offline ones too */
    uint32_t line_size;
    uint64_t wall_clock_lead;    /* added to a record's time, modulo 2^64, it gives ns since 1970 */
    VEC(struct numa_node) nodes; /* in the recording's order */
    VEC(uint32_t) cores;         /* by CPU: a number from 1 that the hyperthreads of one core share */
    VEC(struct memory_range) memory;
    VEC(struct region_range) region_ranges;
    VEC(struct build_id_entry) build_ids;
    VEC(struct pmu_name) pmus;
};

void features_forget_nodes(struct features *features);
void features_free(struct features *features);
