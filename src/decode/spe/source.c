#include "decode/spe/source.h"

#include "decode/source.h"

#define LEVEL(level, number) (PERF_MEM_S(LVL, level) | PERF_MEM_S(LVLNUM, number))
#define HIT(level, number) (LEVEL(level, number) | PERF_MEM_S(LVL, HIT))
#define MISS(level) (LEVEL(level, level) | PERF_MEM_S(LVL, MISS))
#define SNOOP(kind) PERF_MEM_S(SNOOP, kind)
#define PEER PERF_MEM_S(SNOOPX, PEER)
#define OTHER_CHIP PERF_MEM_S(REMOTE, REMOTE)
#define ANY_SNOOP (UINT64_C(0x1f) << PERF_MEM_SNOOP_SHIFT)

/* What each value of a load's data-source packet means, or 0. */
struct spe_family {
    uint64_t sources[32];
};

static const struct spe_family neoverse = { {
    [0x0] = HIT(L1, L1) | SNOOP(NONE),
    [0x8] = HIT(L2, L2) | SNOOP(NONE),
    [0x9] = HIT(L2, L2) | PEER,       /* another core */
    [0xa] = HIT(L3, L3) | PEER,       /* this cluster */
    [0xb] = HIT(L3, L3) | SNOOP(HIT), /* the system cache */
    [0xc] = HIT(L3, L3) | PEER,       /* another cluster */
    [0xd] = LEVEL(NA, NA) | OTHER_CHIP | PEER,
    [0xe] = HIT(LOC_RAM, RAM) | SNOOP(NONE),
} };

static const struct spe_family ampere_one = { {
    [0x0] = HIT(L2, L2) | PEER,       /* a cache or device on this chip */
    [0x3] = HIT(L3, L3) | SNOOP(HIT), /* the system cache */
    [0x5] = LEVEL(NA, NA) | OTHER_CHIP | PEER,
    [0x7] = HIT(LOC_RAM, RAM) | SNOOP(NONE),
    [0x8] = HIT(L1, L1) | SNOOP(NONE),
    [0x9] = HIT(L2, L2) | SNOOP(NONE),
} };

static const struct spe_family hisilicon = { {
    [0] = HIT(L2, L2) | PEER, /* another core */
    [1] = HIT(L2, L2) | PEER | SNOOP(HITM),
    [2] = HIT(L3, L3) | SNOOP(HIT),
    [3] = HIT(L3, L3) | SNOOP(HITM),
    [4] = HIT(REM_CCE1, L3) | PEER, /* another cluster */
    [5] = HIT(REM_CCE1, L3) | PEER | SNOOP(HITM),
    [6] = LEVEL(REM_CCE2, ANY_CACHE) | OTHER_CHIP | PEER,
    [7] = LEVEL(REM_CCE2, ANY_CACHE) | OTHER_CHIP | PEER | SNOOP(HITM),
    [8] = HIT(LOC_RAM, RAM) | SNOOP(NONE),
    [9] = HIT(REM_RAM1, RAM) | OTHER_CHIP,
    [13] = HIT(IO, IO) | SNOOP(NONE),
    [16] = HIT(L2, L2) | SNOOP(NONE),
    [17] = HIT(L2, L2) | SNOOP(HITM),
    [18] = HIT(L1, L1) | SNOOP(NONE),
} };

static const struct {
    uint32_t core;
    const struct spe_family *family;
} known_cores[] = {
    { SPE_CORE(0x41, 0xd0c), &neoverse },   /* Neoverse N1 */
    { SPE_CORE(0x41, 0xd49), &neoverse },   /* Neoverse N2 */
    { SPE_CORE(0x41, 0xd40), &neoverse },   /* Neoverse V1 */
    { SPE_CORE(0x41, 0xd4f), &neoverse },   /* Neoverse V2 */
    { SPE_CORE(0x41, 0xd84), &neoverse },   /* Neoverse V3 */
    { SPE_CORE(0x41, 0xd83), &neoverse },   /* Neoverse V3AE */
    { SPE_CORE(0x41, 0xd4b), &neoverse },   /* Cortex-A78C */
    { SPE_CORE(0x41, 0xd4d), &neoverse },   /* Cortex-A715 */
    { SPE_CORE(0x41, 0xd81), &neoverse },   /* Cortex-A720 */
    { SPE_CORE(0x41, 0xd89), &neoverse },   /* Cortex-A720AE */
    { SPE_CORE(0x41, 0xd87), &neoverse },   /* Cortex-A725 */
    { SPE_CORE(0x41, 0xd44), &neoverse },   /* Cortex-X1 */
    { SPE_CORE(0x41, 0xd4c), &neoverse },   /* Cortex-X1C */
    { SPE_CORE(0x41, 0xd4e), &neoverse },   /* Cortex-X3 */
    { SPE_CORE(0x41, 0xd82), &neoverse },   /* Cortex-X4 */
    { SPE_CORE(0x41, 0xd85), &neoverse },   /* Cortex-X925 */
    { SPE_CORE(0x4e, 0x010), &neoverse },   /* NVIDIA Olympus */
    { SPE_CORE(0xc0, 0xac4), &ampere_one }, /* AmpereOne A */
    { SPE_CORE(0x48, 0xd06), &hisilicon },  /* HIP12 */
};

/* The first rule applies whose `events` are all set while `unless` is clear. The last always does. */
struct level_rule {
    uint32_t events, unless;
    uint64_t level;
};

/* The nearest hit, else the deepest miss. */
static const struct level_rule load_rules[] = {
    { SPE_L1_ACCESS, SPE_L1_MISS, HIT(L1, L1) },
    { SPE_RECENTLY_FETCHED, 0, HIT(LFB, LFB) },
    { SPE_L2_ACCESS, SPE_L2_MISS, HIT(L2, L2) },
    { SPE_LLC_ACCESS, SPE_LLC_MISS, HIT(L3, L3) },
    { SPE_LLC_MISS, 0, MISS(L3) },
    { SPE_L2_MISS, 0, MISS(L2) },
    { SPE_L1_MISS, 0, MISS(L1) },
    { 0, 0, LEVEL(NA, NA) },
};

/* The deepest level touched. */
static const struct level_rule store_rules[] = {
    { SPE_LLC_MISS, 0, MISS(L3) },     { SPE_LLC_ACCESS, 0, HIT(L3, L3) }, { SPE_L2_MISS, 0, MISS(L2) },
    { SPE_L2_ACCESS, 0, HIT(L2, L2) }, { SPE_L1_MISS, 0, MISS(L1) },       { SPE_L1_ACCESS, 0, HIT(L1, L1) },
    { 0, 0, LEVEL(NA, NA) },
};

struct spe_core spe_core_identify(uint64_t midr, uint64_t filterable_events)
{
    struct spe_core core = { .midr = midr, .reports_snoops = filterable_events & SPE_SNOOPED };
    for (size_t i = 0; i < ARRAY_SIZE(known_cores); i++)
        if (known_cores[i].core == spe_core_of(midr))
            core.family = known_cores[i].family;
    return core;
}

static uint64_t level_by_source(const struct spe_family *family, const struct spe_record *record)
{
    if (!family)
        return 0;
    if (spe_record_is_store(record))
        return LEVEL(NA, NA) | SNOOP(NA);
    if (!spe_record_has(record, SPE_FIELD_SOURCE))
        return 0;
    uint64_t source = spe_record_get(record, SPE_FIELD_SOURCE);
    return source < ARRAY_SIZE(family->sources) ? family->sources[source] : 0;
}

static uint64_t level_by_events(const struct level_rule *rule, uint64_t events)
{
    while ((events & (rule->events | rule->unless)) != rule->events)
        rule++;
    return rule->level;
}

static uint64_t snoop_by_events(const struct spe_core *core, uint64_t events)
{
    if (events & SPE_SNOOPED)
        return events & SPE_MODIFIED ? SNOOP(HITM) : SNOOP(HIT);
    return core->reports_snoops ? SNOOP(NONE) : SNOOP(NA);
}

uint64_t spe_data_source(const struct spe_core *core, const struct spe_record *record)
{
    bool store = spe_record_is_store(record);
    uint64_t events = spe_record_get(record, SPE_FIELD_EVENTS);
    uint64_t word = level_by_source(core->family, record);
    if (!word)
        word = level_by_events(store ? store_rules : load_rules, events);
    if (!(word & ANY_SNOOP))
        word |= snoop_by_events(core, events);
    if (events & SPE_REMOTE)
        word |= OTHER_CHIP;
    if (events & (SPE_TLB_ACCESS | SPE_TLB_MISS))
        word |= PERF_MEM_S(TLB, WK) | (events & SPE_TLB_MISS ? PERF_MEM_S(TLB, MISS) : PERF_MEM_S(TLB, HIT));
    return word | (store ? PERF_MEM_S(OP, STORE) : PERF_MEM_S(OP, LOAD));
}

uint64_t spe_snoop_sources(const struct spe_core *core)
{
    uint64_t sources = 0;
    for (size_t i = 0; core->family && i < ARRAY_SIZE(core->family->sources); i++)
        sources |= (uint64_t)source_is_snoop(core->family->sources[i]) << i;
    return sources;
}
