#include "record/files/machine.h"

#include "base/file.h"
#include "perfdata/pack.h"
#include "record/events/pmu.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#define CPU_DIRECTORY "devices/system/cpu/cpu%ld"
#define NODE_DIRECTORY "devices/system/node"
#define SPE_CPU_MAGIC UINT64_C(0x1010101010101010)

struct host_cpus {
    struct bitset online;
    long cpu_count;     /* offline ones too */
    char cpuinfo[4096]; /* its start: reading it all asks every CPU for its speed */
};

/* A list whose length comes before it. */
struct counted {
    uint32_t count;
    struct text items;
};

static void pack_counted(struct text *out, struct counted *list)
{
    pack_u32(out, list->count);
    pack_bytes(out, list->items.chars, list->items.length);
    text_free(&list->items);
}

static uint64_t read_midr(long cpu)
{
    return (uint64_t)sysfs_number(0, CPU_DIRECTORY "/regs/identification/midr_el1", cpu);
}

static void pack_cpu_counts(struct text *out, const struct host_cpus *machine)
{
    pack_u32(out, (uint32_t)machine->cpu_count);
    pack_u32(out, (uint32_t)bitset_count(&machine->online));
}

static void pack_cpu_description(struct text *out, const struct host_cpus *machine)
{
    AUTO_FREE char *x86 = keyed_value(machine->cpuinfo, "model name");
    AUTO_FREE char *power = keyed_value(machine->cpuinfo, "cpu");
    if (x86 || power)
        pack_string(out, x86 ? x86 : power);
}

static char *read_cpuid(const struct host_cpus *machine)
{
    uint64_t midr = read_midr(bitset_next(&machine->online, 0));
    if (midr)
        return xasprintf("0x%016" PRIx64, midr);
    AUTO_FREE char *vendor = keyed_value(machine->cpuinfo, "vendor_id");
    AUTO_FREE char *family = keyed_value(machine->cpuinfo, "cpu family");
    AUTO_FREE char *model = keyed_value(machine->cpuinfo, "model");
    AUTO_FREE char *stepping = keyed_value(machine->cpuinfo, "stepping");
    if (vendor && family && model && stepping)
        return xasprintf("%s,%s,%s,%s", vendor, family, model, stepping);
    /* POWER: "revision : 2.2 (pvr 004e 1202)" */
    char *pvr = strstr(machine->cpuinfo, "(pvr ");
    if (!pvr)
        return NULL;
    unsigned long version = strtoul(pvr + strlen("(pvr "), &pvr, 16);
    return xasprintf("%lu,%lu", version, strtoul(pvr, NULL, 16));
}

static void pack_cpuid(struct text *out, const struct host_cpus *machine)
{
    AUTO_FREE char *cpuid = read_cpuid(machine);
    if (cpuid)
        pack_string(out, cpuid);
}

static uint64_t total_memory_kb(void)
{
    struct sysinfo info = { 0 };
    sysinfo(&info);
    return (uint64_t)info.totalram * info.mem_unit / 1024;
}

static void pack_total_memory(struct text *out, const struct host_cpus *machine)
{
    pack_u64(out, total_memory_kb());
}

/* A CPU's list of those that it shares something with, if it is the first of them; else NULL. */
static char *read_own_list(long cpu, const char *file)
{
    char *list = sysfs_text(CPU_DIRECTORY "/%s", cpu, file);
    if (list && strtol(list, NULL, 10) == cpu)
        return list;
    free(list);
    return NULL;
}

static struct counted read_siblings(const struct host_cpus *machine, const char *file)
{
    struct counted lists = { 0 };
    BITSET_EACH(cpu, &machine->online) {
        AUTO_FREE char *list = read_own_list(cpu, file);
        if (list) {
            pack_string(&lists.items, list);
            lists.count++;
        }
    }
    return lists;
}

static void pack_cpu_topology(struct text *out, const struct host_cpus *machine)
{
    struct counted packages = read_siblings(machine, "topology/core_siblings_list");
    struct counted cores = read_siblings(machine, "topology/thread_siblings_list");
    pack_counted(out, &packages);
    pack_counted(out, &cores);
    for (long cpu = 0; cpu < machine->cpu_count; cpu++) {
        pack_u32(out, (uint32_t)sysfs_number(-1, CPU_DIRECTORY "/topology/core_id", cpu));
        pack_u32(out, (uint32_t)sysfs_number(-1, CPU_DIRECTORY "/topology/physical_package_id", cpu));
    }
    struct counted dies = read_siblings(machine, "topology/die_cpus_list");
    if (!dies.count)
        return;
    pack_counted(out, &dies);
    for (long cpu = 0; cpu < machine->cpu_count; cpu++)
        pack_u32(out, (uint32_t)sysfs_number(-1, CPU_DIRECTORY "/topology/die_id", cpu));
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *at = text ? strstr(text, label) : NULL;
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

/* A kernel without NUMA gets one node, since perf c2c demands a topology. */
static void pack_numa_topology(struct text *out, const struct host_cpus *machine)
{
    CLEANUP(bitset_free) struct bitset nodes = { 0 };
    bool has_numa = sysfs_list(&nodes, NODE_DIRECTORY "/online") && bitset_count(&nodes);
    if (!has_numa)
        bitset_add(&nodes, 0);
    pack_u32(out, (uint32_t)bitset_count(&nodes));
    BITSET_EACH(node, &nodes) {
        AUTO_FREE char *memory = sysfs_text(NODE_DIRECTORY "/node%ld/meminfo", node);
        AUTO_FREE char *cpus =
            has_numa ? sysfs_text(NODE_DIRECTORY "/node%ld/cpulist", node) : bitset_format(&machine->online);
        pack_u32(out, (uint32_t)node);
        pack_u64(out, has_numa ? number_after(memory, "MemTotal:") : total_memory_kb());
        pack_u64(out, number_after(memory, "MemFree:"));
        pack_string(out, cpus ? cpus : "");
    }
}

static void pack_node_memory(struct text *out, long node)
{
    CLEANUP(names_free) struct names names = sysfs_names("memory", NODE_DIRECTORY "/node%ld", node);
    CLEANUP(bitset_free) struct bitset blocks = { 0 };
    uint64_t end = 0;
    VEC_EACH(name, &names.list) {
        uint64_t block;
        if (text_to_u64(*name + strlen("memory"), 0, INT32_MAX, &block)) {
            bitset_add(&blocks, block);
            end = MAX(end, block + 1);
        }
    }
    pack_u64(out, (uint64_t)node);
    pack_u64(out, end);
    pack_u64(out, end);
    pack_bytes(out, blocks.words, (end + 63) / 64 * sizeof *blocks.words);
}

static void pack_memory_topology(struct text *out, const struct host_cpus *machine)
{
    AUTO_FREE char *block_size = sysfs_text("devices/system/memory/block_size_bytes");
    CLEANUP(bitset_free) struct bitset nodes = { 0 };
    if (!block_size || !sysfs_list(&nodes, NODE_DIRECTORY "/online"))
        return;
    pack_u64(out, 1);
    pack_u64(out, strtoull(block_size, NULL, 16));
    pack_u64(out, bitset_count(&nodes));
    BITSET_EACH(node, &nodes)
        pack_node_memory(out, node);
}

static void add_cache(struct counted *caches, long cpu, const char *index)
{
    static const char *const numbers[] = { "level", "coherency_line_size", "number_of_sets",
                                           "ways_of_associativity" };
    static const char *const strings[] = { "type", "size", "shared_cpu_list" };
    AUTO_FREE char *file = xasprintf("cache/%s/shared_cpu_list", index);
    AUTO_FREE char *sharers = read_own_list(cpu, file);
    if (!sharers)
        return;
    caches->count++;
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        pack_u32(&caches->items,
                 (uint32_t)sysfs_number(0, CPU_DIRECTORY "/cache/%s/%s", cpu, index, numbers[i]));
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
        AUTO_FREE char *text = sysfs_text(CPU_DIRECTORY "/cache/%s/%s", cpu, index, strings[i]);
        pack_string(&caches->items, text ? text : "");
    }
}

static void pack_caches(struct text *out, const struct host_cpus *machine)
{
    struct counted caches = { 0 };
    BITSET_EACH(cpu, &machine->online) {
        CLEANUP(names_free) struct names indexes = sysfs_names("index", CPU_DIRECTORY "/cache", cpu);
        VEC_EACH(index, &indexes.list)
            add_cache(&caches, cpu, *index);
    }
    if (caches.count) {
        pack_u32(out, 1);
        pack_counted(out, &caches);
    }
}

static void pack_pmus(struct text *out, const struct host_cpus *machine)
{
    CLEANUP(names_free) struct names pmus = sysfs_names("", PMU_DIRECTORY);
    if (pmus.list.count)
        pack_u32(out, (uint32_t)pmus.list.count);
    VEC_EACH(pmu, &pmus.list) {
        pack_u32(out, (uint32_t)sysfs_number(-1, PMU_DIRECTORY "/%s/type", *pmu));
        pack_string(out, *pmu);
    }
}

/* The command's arguments can be secret, so the words end with its name. */
static void write_names(struct writer *writer, const struct record_options *options)
{
    struct utsname names = { 0 };
    uname(&names);
    const char *const strings[] = {
        [FEATURE_HOSTNAME] = names.nodename,
        [FEATURE_OSRELEASE] = names.release,
        [FEATURE_VERSION] = ("c2c " C2C_VERSION),
        [FEATURE_ARCH] = names.machine,
    };
    struct text section = { 0 };
    for (enum feature_bit feature = FEATURE_HOSTNAME; feature <= FEATURE_ARCH; feature++) {
        pack_string(&section, strings[feature]);
        writer_feature(writer, feature, &section);
    }
    struct counted words = { .count = 1 };
    pack_string(&words.items, "c2c");
    for (char *const *word = options->command_line;
         word && *word && (!options->command || word <= options->command); word++, words.count++)
        pack_string(&words.items, *word);
    pack_counted(&section, &words);
    writer_feature(writer, FEATURE_CMDLINE, &section);
}

void machine_write_features(struct writer *writer, const struct record_options *options)
{
    static const struct {
        enum feature_bit feature;
        void (*pack)(struct text *out, const struct host_cpus *machine);
    } sections[] = {
        { FEATURE_NRCPUS, pack_cpu_counts },
        { FEATURE_CPUDESC, pack_cpu_description },
        { FEATURE_CPUID, pack_cpuid },
        { FEATURE_TOTAL_MEM, pack_total_memory },
        { FEATURE_CPU_TOPOLOGY, pack_cpu_topology },
        { FEATURE_NUMA_TOPOLOGY, pack_numa_topology },
        { FEATURE_PMU_MAPPINGS, pack_pmus },
        { FEATURE_CACHE, pack_caches },
        { FEATURE_MEM_TOPOLOGY, pack_memory_topology },
    };
    struct host_cpus machine = { 0 };
    sysfs_online_cpus(&machine.online);
    CLEANUP(bitset_free) struct bitset present = { 0 };
    sysfs_list(&present, "devices/system/cpu/present");
    bitset_merge(&present, &machine.online);
    BITSET_EACH(cpu, &present)
        machine.cpu_count = cpu + 1;
    AUTO_CLOSE int cpuinfo = file_open_regular("/proc/cpuinfo");
    file_read(cpuinfo, machine.cpuinfo, sizeof machine.cpuinfo - 1);

    write_names(writer, options);
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        struct text section = { 0 };
        sections[i].pack(&section, &machine);
        writer_feature(writer, sections[i].feature, &section);
    }
    bitset_free(&machine.online);
}

static void pack_spe_cpu(struct text *out, long cpu, const struct names *pmus)
{
    uint64_t type = UINT64_MAX, interval = 0;
    VEC_EACH(pmu, &pmus->list) {
        CLEANUP(bitset_free) struct bitset served = { 0 };
        if (!pmu_cpus(*pmu, &served) || bitset_has(&served, (size_t)cpu)) {
            type = (uint64_t)sysfs_number(-1, PMU_DIRECTORY "/%s/type", *pmu);
            interval = (uint64_t)sysfs_number(0, PMU_DIRECTORY "/%s/caps/min_interval", *pmu);
        }
    }
    uint64_t words[] = { SPE_CPU_MAGIC,  (uint64_t)cpu, 3 /* words that follow */,
                         read_midr(cpu), type,          interval };
    pack_bytes(out, words, sizeof words);
}

void machine_write_spe_info(struct writer *writer, uint32_t pmu_type)
{
    const uint64_t variant_and_revision = 0xf0000f;
    CLEANUP(bitset_free) struct bitset online = { 0 };
    sysfs_online_cpus(&online);
    uint64_t first = read_midr(bitset_next(&online, 0));
    bool alike = true;
    BITSET_EACH(cpu, &online)
        alike &= ((read_midr(cpu) ^ first) & ~variant_and_revision) == 0;

    CLEANUP(text_free) struct text body = { 0 };
    pack_u32(&body, AUXTRACE_TYPE_ARM_SPE);
    pack_u32(&body, 0);
    if (alike) {
        uint64_t words[] = { pmu_type, true /* a buffer for each CPU */ };
        pack_bytes(&body, words, sizeof words);
    } else {
        uint64_t words[] = { 2 /* version */, 4 /* words here */, pmu_type, bitset_count(&online) };
        pack_bytes(&body, words, sizeof words);
        CLEANUP(names_free) struct names pmus = sysfs_names("arm_spe_", PMU_DIRECTORY);
        BITSET_EACH(cpu, &online)
            pack_spe_cpu(&body, cpu, &pmus);
    }
    writer_record(writer, RECORD_AUXTRACE_INFO, body.chars, body.length);
}
