/* The sections of a recording's header, read into struct features. */
#include "base/bounds.h"
#include "perfdata/reader.h"

#include <inttypes.h>

enum {
    BUILD_ID_FIELD_SIZE = 24
};

static const char *take_string(struct reader *reader, struct cursor *bytes)
{
    uint32_t size = cursor_u32(bytes);
    const uint8_t *chars = cursor_take(bytes, size, 1);
    return chars ? arena_strndup(&reader->recording->arena, (const char *)chars, size) : "";
}

static void skip_string(struct cursor *bytes)
{
    cursor_take(bytes, cursor_u32(bytes), 1);
}

static bool within_limit(struct reader *reader, uint64_t count, int limit, const char *things)
{
    return count <= (uint64_t)limit ||
           reader_reject(reader, "it claims %" PRIu64 " %s, and the limit is %d", count, things, limit);
}

bool features_read_build_id(struct reader *reader, struct record record)
{
    struct build_id_entry entry = { .pid = (int32_t)cursor_u32(&record.body) };
    const uint8_t *field = cursor_take(&record.body, 1, BUILD_ID_FIELD_SIZE);
    if (!field)
        return reader_reject(reader, "a build id is cut short");
    entry.id.size =
        record.misc & BUILD_ID_MISC_HAS_SIZE ? MIN(field[BUILD_ID_MAX], BUILD_ID_MAX) : BUILD_ID_MAX;
    memcpy(entry.id.bytes, field, entry.id.size);
    entry.path =
        arena_strndup(&reader->recording->arena, (const char *)record.body.at, cursor_left(&record.body));
    uint16_t mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    entry.kernel = mode == PERF_RECORD_MISC_KERNEL;
    if (mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER)
        VEC_PUSH(&reader->recording->features.build_ids, entry);
    return true;
}

static bool read_build_ids(struct reader *reader, struct features *features, struct cursor *bytes)
{
    struct record record;
    while (record_next(bytes, &record))
        if (!features_read_build_id(reader, record))
            return false;
    bytes->overrun = cursor_left(bytes) > 0;
    return true;
}

static bool read_cpu_count(struct reader *reader, struct features *features, struct cursor *bytes)
{
    uint32_t available = cursor_u32(bytes);
    uint32_t online = cursor_u32(bytes);
    features->cpu_count = MAX(available, online);
    return within_limit(reader, features->cpu_count, MAX_CPUS, "CPUs");
}

static bool read_command_line(struct reader *reader, struct features *features, struct cursor *bytes)
{
    features->command_line.count = 0;
    uint32_t left = cursor_u32(bytes);
    if (!within_limit(reader, left, MAX_ARGUMENTS, "arguments"))
        return false;
    for (; left && !bytes->overrun; left--)
        VEC_PUSH(&features->command_line, take_string(reader, bytes));
    return true;
}

static bool read_event_names(struct reader *reader, struct features *features, struct cursor *bytes)
{
    struct recording *recording = reader->recording;
    uint32_t count = cursor_u32(bytes);
    uint32_t attr_size = cursor_u32(bytes);
    for (uint32_t i = 0; i < count && !bytes->overrun; i++) {
        cursor_take(bytes, attr_size, 1);
        uint32_t id_count = cursor_u32(bytes);
        const char *name = take_string(reader, bytes);
        const uint8_t *ids = cursor_take(bytes, id_count, 8);
        struct event *event =
            ids && id_count ? reader_find_event(recording, load_u64(ids, bytes->swap)) : NULL;
        if (!event && i < recording->events.count)
            event = &recording->events.items[i];
        if (event && *name)
            event->name = name;
    }
    return true;
}

static bool read_nodes(struct reader *reader, struct features *features, struct cursor *bytes)
{
    features_forget_nodes(features);
    uint32_t count = cursor_u32(bytes);
    if (!within_limit(reader, count, MAX_NODES, "NUMA nodes"))
        return false;
    for (uint32_t i = 0; i < count && !bytes->overrun; i++) {
        VEC_PUSH(&features->nodes, (struct numa_node){ .id = cursor_u32(bytes) });
        struct numa_node *node = &features->nodes.items[i];
        cursor_take(bytes, 2, 8); /* total and free memory */
        if (!within_limit(reader, node->id, MAX_NODES - 1, "as a node's number"))
            return false;
        if (!bitset_parse(&node->cpus, take_string(reader, bytes), MAX_CPUS))
            return reader_reject(reader,
                                 "the CPU list of node %u is malformed, or passes the limit of %d CPUs",
                                 node->id, MAX_CPUS);
    }
    return true;
}

/* The CPU lists of the packages, and then those of the cores. */
static bool read_cores(struct reader *reader, struct features *features, struct cursor *bytes)
{
    features->cores.count = 0;
    for (uint32_t left = cursor_u32(bytes); left && !bytes->overrun; left--)
        skip_string(bytes);
    uint32_t count = cursor_u32(bytes);
    if (!within_limit(reader, count, MAX_CPUS, "cores"))
        return false;
    for (uint32_t core = 1; core <= count && !bytes->overrun; core++) {
        CLEANUP(bitset_free) struct bitset cpus = { 0 };
        if (!bitset_parse(&cpus, take_string(reader, bytes), MAX_CPUS))
            return reader_reject(
                reader, "the CPU list of a core is malformed, or passes the limit of %d CPUs", MAX_CPUS);
        BITSET_EACH(cpu, &cpus) {
            while (features->cores.count <= (size_t)cpu)
                VEC_PUSH(&features->cores, 0);
            features->cores.items[cpu] = core;
        }
    }
    return true;
}

static void add_memory_block(struct features *features, uint32_t node, uint64_t start, uint64_t size)
{
    struct memory_range *last =
        features->memory.count ? &features->memory.items[features->memory.count - 1] : NULL;
    if (last && last->node == node && last->end == start)
        last->end += size;
    else
        VEC_PUSH(&features->memory, (struct memory_range){ start, start + size, node });
}

static bool read_memory(struct reader *reader, struct features *features, struct cursor *bytes)
{
    features->memory.count = 0;
    if (cursor_u64(bytes) != 1)
        return true; /* a newer version */
    uint64_t block_size = cursor_u64(bytes);
    uint64_t count = cursor_u64(bytes);
    if (!within_limit(reader, count, MAX_NODES, "memory nodes"))
        return false;
    for (uint64_t present = 0; count && !bytes->overrun; count--) {
        uint64_t node = cursor_u64(bytes);
        cursor_u64(bytes);
        uint64_t blocks = cursor_u64(bytes);
        if (!within_limit(reader, node, MAX_NODES - 1, "as a node's number"))
            return false;
        for (uint64_t first = 0; first < blocks && !bytes->overrun; first += 64) {
            uint64_t word = cursor_u64(bytes);
            present += __builtin_popcountll(word);
            if (!within_limit(reader, present, MAX_MEMORY_BLOCKS, "or more blocks of memory"))
                return false;
            for (; word; word &= word - 1)
                add_memory_block(features, (uint32_t)node, (first + __builtin_ctzll(word)) * block_size,
                                 block_size);
        }
    }
    return true;
}

static bool read_region_ranges(struct reader *reader, struct features *features, struct cursor *bytes)
{
    features->region_ranges.count = 0;
    uint32_t left = cursor_u32(bytes);
    if (!within_limit(reader, left, MAX_REGION_RANGES, "memory ranges"))
        return false;
    for (; left; left--) {
        struct region_range range = { .base = cursor_u64(bytes) };
        range.length = cursor_u64(bytes);
        range.node = (int32_t)cursor_u32(bytes);
        const uint8_t *regions = cursor_take(bytes, 2, 1);
        if (!regions)
            break;
        range.local_region = regions[0];
        range.remote_region = regions[1];
        VEC_PUSH(&features->region_ranges, range);
    }
    return true;
}

static bool read_pmus(struct reader *reader, struct features *features, struct cursor *bytes)
{
    features->pmus.count = 0;
    uint32_t left = cursor_u32(bytes);
    if (!within_limit(reader, left, MAX_PMUS, "PMUs"))
        return false;
    for (; left && !bytes->overrun; left--) {
        uint32_t type = cursor_u32(bytes);
        VEC_PUSH(&features->pmus, (struct pmu_name){ type, take_string(reader, bytes) });
    }
    return true;
}

static bool is_line_size(uint32_t size)
{
    return size >= 16 && size <= MAX_LINE_SIZE && (size & (size - 1)) == 0;
}

static bool read_caches(struct reader *reader, struct features *features, struct cursor *bytes)
{
    if (cursor_u32(bytes) != 1)
        return true; /* a newer version */
    for (uint32_t left = cursor_u32(bytes); left && !bytes->overrun; left--) {
        uint32_t level = cursor_u32(bytes);
        uint32_t line_size = cursor_u32(bytes);
        cursor_take(bytes, 2, 4); /* sets and ways */
        bool holds_data = strcmp(take_string(reader, bytes), "Instruction") != 0;
        skip_string(bytes); /* size */
        skip_string(bytes); /* CPUs */
        if (level == 1 && holds_data && !features->line_size && is_line_size(line_size))
            features->line_size = line_size;
    }
    return true;
}

static bool read_line_size(struct reader *reader, struct features *features, struct cursor *bytes)
{
    uint32_t line_size = cursor_u32(bytes);
    if (is_line_size(line_size))
        features->line_size = line_size;
    return true;
}

static bool read_clocks(struct reader *reader, struct features *features, struct cursor *bytes)
{
    if (cursor_u32(bytes) != CLOCK_DATA_VERSION)
        return true;
    cursor_u32(bytes); /* which clock the records have */
    uint64_t wall = cursor_u64(bytes);
    features->wall_clock_lead = wall - cursor_u64(bytes);
    return true;
}

/* A feature is one string, kept at `string_offset`, or else has a function. */
static const struct feature_format {
    const char *name;
    bool (*read)(struct reader *reader, struct features *features, struct cursor *bytes);
    size_t string_offset;
} formats[] = {
    [FEATURE_BUILD_ID] = { "build id", read_build_ids },
    [FEATURE_HOSTNAME] = { "host name", NULL, offsetof(struct features, hostname) },
    [FEATURE_OSRELEASE] = { "kernel release", NULL, offsetof(struct features, os_release) },
    [FEATURE_VERSION] = { "version", NULL, offsetof(struct features, version) },
    [FEATURE_ARCH] = { "architecture", NULL, offsetof(struct features, arch) },
    [FEATURE_NRCPUS] = { "CPU count", read_cpu_count },
    [FEATURE_CPUDESC] = { "CPU description", NULL, offsetof(struct features, cpu_description) },
    [FEATURE_CPUID] = { "CPU id", NULL, offsetof(struct features, cpuid) },
    [FEATURE_CMDLINE] = { "command line", read_command_line },
    [FEATURE_EVENT_DESC] = { "event name", read_event_names },
    [FEATURE_CPU_TOPOLOGY] = { "CPU topology", read_cores },
    [FEATURE_NUMA_TOPOLOGY] = { "NUMA topology", read_nodes },
    [FEATURE_PMU_MAPPINGS] = { "PMU", read_pmus },
    [FEATURE_CACHE] = { "cache", read_caches },
    [FEATURE_MEM_TOPOLOGY] = { "memory topology", read_memory },
    [FEATURE_CLOCK_DATA] = { "clock", read_clocks },
    [FEATURE_CLN_SIZE] = { "line size", read_line_size },
    [FEATURE_MEMORY_RANGES] = { "memory range", read_region_ranges },
};

bool features_wanted(uint64_t bit)
{
    return bit < ARRAY_SIZE(formats) && formats[bit].name;
}

bool features_read(struct reader *reader, uint64_t bit, struct cursor bytes)
{
    if (!features_wanted(bit) || !cursor_left(&bytes))
        return true;
    const struct feature_format *format = &formats[bit];
    struct features *features = &reader->recording->features;
    if (!format->read)
        *(const char **)((char *)features + format->string_offset) = take_string(reader, &bytes);
    else if (!format->read(reader, features, &bytes))
        return false;
    return !bytes.overrun ||
           reader_reject(reader, "the header's %s section is shorter than it claims", format->name);
}
