#include "decode/source.h"

#include "base/alloc.h"

/* By mem_lvl_num. */
static const enum source_level numbered_levels[16] = {
    SOURCE_UNKNOWN,     SOURCE_L1,   SOURCE_L2,   SOURCE_LLC, /* L3 */
    SOURCE_LLC,                                               /* L4 */
    SOURCE_FILL_BUFFER,                                       /* the L2's miss buffer */
    SOURCE_LLC,                                               /* a memory-side cache */
    SOURCE_L1,                                                /* L0 */
    SOURCE_UNCACHED,    SOURCE_DRAM,                          /* CXL */
    SOURCE_IO,          SOURCE_LLC,                           /* any cache */
    SOURCE_FILL_BUFFER, SOURCE_DRAM, SOURCE_DRAM,             /* persistent memory */
    SOURCE_UNKNOWN,
};

/* By the bits of mem_lvl. A driver that cannot tell sets several; the first here wins. */
static const struct {
    unsigned bits;
    enum source_level level;
} flagged_levels[] = {
    { PERF_MEM_LVL_UNC, SOURCE_UNCACHED },
    { PERF_MEM_LVL_IO, SOURCE_IO },
    { PERF_MEM_LVL_LFB, SOURCE_FILL_BUFFER },
    { PERF_MEM_LVL_L1, SOURCE_L1 },
    { PERF_MEM_LVL_L2, SOURCE_L2 },
    { PERF_MEM_LVL_L3, SOURCE_LLC },
    { SOURCE_REMOTE_CACHES, SOURCE_REMOTE_CACHE },
    { PERF_MEM_LVL_LOC_RAM, SOURCE_DRAM },
    { SOURCE_REMOTE_MEMORIES, SOURCE_REMOTE_DRAM },
};

struct source_fields source_fields(uint64_t data_src)
{
    return (struct source_fields){
        .op = data_src & 0x1f,
        .level = data_src >> 5 & 0x3fff,
        .snoop = data_src >> 19 & 0x1f,
        .lock = data_src >> 24 & 3,
        .number = data_src >> 33 & 0xf,
        .remote = data_src >> 37 & 1,
        .snoopx = data_src >> 38 & 3,
        .block = data_src >> 40 & 7,
        .hops = data_src >> 43 & 7,
    };
}

static enum source_level named_level(struct source_fields fields)
{
    for (size_t i = 0; i < ARRAY_SIZE(flagged_levels); i++)
        if (fields.level & flagged_levels[i].bits)
            return flagged_levels[i].level;
    return numbered_levels[fields.number];
}

struct source source_decode(uint64_t data_src)
{
    struct source_fields fields = source_fields(data_src);
    struct source source = { named_level(fields) };
    source.hitm = fields.snoop & PERF_MEM_SNOOP_HITM;
    source.peer = !source.hitm && fields.snoopx & SOURCE_SNOOPX_PEER;
    /* POWER sets the remote bit for any other core, even one on the same chip. */
    source.remote = (fields.remote && fields.hops != SOURCE_HOPS_SAME_NODE) ||
                    source.level == SOURCE_REMOTE_CACHE || source.level == SOURCE_REMOTE_DRAM;

    bool missed = (fields.level & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS)) == PERF_MEM_LVL_MISS;
    if ((source.hitm || source.peer) && (missed || source.level == SOURCE_UNKNOWN))
        source.level = SOURCE_LLC;
    else if (missed)
        source.level = SOURCE_MISS;

    if (source.remote && source.level >= SOURCE_L2 && source.level <= SOURCE_LLC)
        source.level = SOURCE_REMOTE_CACHE;
    if (source.remote && source.level == SOURCE_DRAM)
        source.level = SOURCE_REMOTE_DRAM;
    return source;
}

const char *source_level_name(enum source_level level)
{
    static const char *const names[SOURCE_LEVEL_COUNT] = {
        [SOURCE_UNKNOWN] = "unknown",
        [SOURCE_L1] = "L1",
        [SOURCE_FILL_BUFFER] = "fill-buffer",
        [SOURCE_L2] = "L2",
        [SOURCE_LLC] = "LLC",
        [SOURCE_REMOTE_CACHE] = "remote-cache",
        [SOURCE_DRAM] = "DRAM",
        [SOURCE_REMOTE_DRAM] = "remote-DRAM",
        [SOURCE_IO] = "IO",
        [SOURCE_UNCACHED] = "uncached",
        [SOURCE_MISS] = "miss",
    };
    return names[level];
}
