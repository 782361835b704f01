/* Where an access was served, read from its perf_mem_data_src word. Each access has exactly one level.
 * report/counters.h has perf's own counting, in which levels overlap. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

enum source_level {
    SOURCE_UNKNOWN,
    SOURCE_L1,
    SOURCE_FILL_BUFFER,
    SOURCE_L2,
    SOURCE_LLC, /* or any other cache of this node */
    SOURCE_REMOTE_CACHE,
    SOURCE_DRAM, /* or any other memory of this node */
    SOURCE_REMOTE_DRAM,
    SOURCE_IO,
    SOURCE_UNCACHED,
    SOURCE_MISS, /* only a level that it missed is known */
    SOURCE_LEVEL_COUNT,
};

struct source {
    enum source_level level;
    bool hitm;   /* another core held the line modified */
    bool peer;   /* another core held it, modified or not; never together with `hitm` */
    bool remote; /* from another node, or on AMD from another core complex */
};

/* The fields of a word, by shifts, since the kernel's union differs with its version. */
struct source_fields {
    unsigned op, level, snoop, lock, number, remote, snoopx, block, hops;
};

/* The bits of a word that say HITM or peer. */
#define SOURCE_SNOOP_BITS (PERF_MEM_S(SNOOP, HITM) | (uint64_t)2 << 38)
/* The bits that no counting reads: the TLB's, and all above the region. */
#define SOURCE_IGNORED_BITS ((uint64_t)0x7f << 26 | UINT64_MAX << 51)

enum {
    SOURCE_SNOOPX_PEER = 2,
    SOURCE_HOPS_SAME_NODE = 1, /* PERF_MEM_HOPS_0 */
    SOURCE_BLOCKED_BY_DATA = 2,
    SOURCE_BLOCKED_BY_ADDRESS = 4,
    SOURCE_REMOTE_CACHES = PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2,
    SOURCE_REMOTE_MEMORIES = PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2,
};

/* The values of mem_region that are no caches. The last eight are the regions of struct region_range. */
enum {
    SOURCE_REGION_MMIO = 7,
    SOURCE_REGION_MEMORY = 8,
    SOURCE_REGION_LIMIT = 16,
};

/* The bit for a word's region, or 0 if a cache served the access or the CPU does not tell. */
static inline uint16_t source_region_bit(uint64_t data_src)
{
    unsigned region = data_src >> 46 & 0x1f;
    return region >= SOURCE_REGION_MMIO && region < SOURCE_REGION_LIMIT ? 1U << region : 0;
}

struct source_fields source_fields(uint64_t data_src);
struct source source_decode(uint64_t data_src);

/* "L1", "remote-cache" and so on. */
const char *source_level_name(enum source_level level);

/* A driver that has no data address gives 0, or on POWER all ones. */
static inline bool source_address_is_valid(uint64_t addr)
{
    return addr != 0 && addr != UINT64_MAX;
}

/* Whether the line came out of another core's cache. */
static inline bool source_is_snoop(uint64_t data_src)
{
    return data_src & SOURCE_SNOOP_BITS;
}
