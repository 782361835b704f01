/* Samples that bring their own address and data source: Intel PEBS, AMD IBS, POWER, and software events. */
#include "base/text.h"
#include "decode/pmu/skid.h"

enum {
    IBS_L3_MISS_ONLY = 1 << 16,
    IBS_LDLAT_MASK = 0xfff,
};

static bool pmu_accepts(const struct recording *recording)
{
    return true;
}

static bool is_load_event(const struct event *event)
{
    return strstr(event->name, "mem-loads") || strstr(event->name, "load_latency") ||
           strstr(event->name, "LOAD_LATENCY");
}

/* With `l3missonly`, or with `ldlat`, which turns that on too on Zen 5 and under older kernels. */
static bool keeps_only_l3_misses(const struct event *event)
{
    return text_starts_with(event->name, "ibs_op") &&
           (event->attr.config & IBS_L3_MISS_ONLY || event->attr.config1 & IBS_LDLAT_MASK);
}

static bool pmu_open(struct trace *trace, struct error *error)
{
    uint64_t fields = 0;
    bool loads_only = true, only_software = true, only_l3_misses = false;
    VEC_EACH(event, &trace->recording->events) {
        if (event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY)
            continue;
        fields |= event->attr.sample_type;
        only_l3_misses |= keeps_only_l3_misses(event);
        loads_only &= is_load_event(event);
        only_software &= event->attr.type == PERF_TYPE_SOFTWARE;
    }
    trace->sampler = (struct sampler){
        .name = "pmu",
        .cost_unit = fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT) ? "cycles" : NULL,
        .cost_words = "load latency",
        .snoop_words = target_arch(trace->target) == ARCH_AARCH64 ? "peer snoop" : "HITM",
        .has_addresses = fields & PERF_SAMPLE_ADDR,
        .has_data_sources = fields & PERF_SAMPLE_DATA_SRC,
        .has_stores = !loads_only,
        .stores_are_free = true,
        .has_times = fields & PERF_SAMPLE_TIME,
        .has_whole_chains = fields & PERF_SAMPLE_CALLCHAIN,
        .has_phys = fields & PERF_SAMPLE_PHYS_ADDR,
        .only_software = only_software,
        .only_l3_misses = only_l3_misses,
    };
    trace->decoder_state = skids_new(trace->jobs);
    return true;
}

static void pmu_close(struct trace *trace)
{
    skids_free(trace->decoder_state, trace->jobs);
}

const struct decoder pmu_decoder = {
    .accepts = pmu_accepts,
    .open = pmu_open,
    .piece_count = samples_piece_count,
    .decode = samples_decode,
    .close = pmu_close,
};
