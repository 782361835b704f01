#include "record/events/samplers.h"

#include "record/events/pmu.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    DEFAULT_LDLAT = 30,
    IBS_MIN_LDLAT = 128,
    IBS_MAX_LDLAT = 2048,
    IBS_LDLAT_MASK = 0xfff, /* in config1 */
};

static const char *const core_pmus[] = { "cpu", "cpu_core", "cpu_atom", "cpu_lowpower" };

static uint64_t ldlat(const struct record_options *options)
{
    return options->has_ldlat ? options->ldlat : DEFAULT_LDLAT;
}

static const char *separator(const struct text *list)
{
    return list->length ? "," : "";
}

/* Intel and POWER name their events alike. Only Intel has a latency threshold and levels of precision. */
static bool is_intel(const char *pmu)
{
    return pmu_has(pmu, "format/ldlat");
}

static bool core_has(const char *pmu, const char *event)
{
    return pmu_has(pmu, event) &&
           !(is_intel(pmu) && sysfs_number(1, PMU_DIRECTORY "/%s/caps/max_precise", pmu) == 0);
}

static bool missing_core_event(const char *event, struct error *error)
{
    error_set(error, "no CPU PMU has a precise %s event", event);
    return error_hint(error,
                      "needs an Intel or POWER CPU: bare metal, or a VM whose host passes PEBS through");
}

static bool expand_loads(const struct record_options *options, struct text *list, struct error *error)
{
    size_t before = list->length;
    for (size_t i = 0; i < ARRAY_SIZE(core_pmus); i++) {
        const char *pmu = core_pmus[i];
        if (!core_has(pmu, "events/mem-loads"))
            continue;
        if (!is_intel(pmu))
            text_printf(list, "%s%s/mem-loads/", separator(list), pmu);
        else if (pmu_has(pmu, "events/mem-loads-aux"))
            text_printf(list, "%s{%s/mem-loads-aux/,%s/mem-loads,ldlat=%" PRIu64 "/}:P", separator(list), pmu,
                        pmu, ldlat(options));
        else
            text_printf(list, "%s%s/mem-loads,ldlat=%" PRIu64 "/P", separator(list), pmu, ldlat(options));
    }
    return list->length > before || missing_core_event("mem-loads", error);
}

static bool expand_stores(const struct record_options *options, struct text *list, struct error *error)
{
    size_t before = list->length;
    for (size_t i = 0; i < ARRAY_SIZE(core_pmus); i++) {
        const char *pmu = core_pmus[i];
        if (core_has(pmu, "events/mem-stores"))
            text_printf(list, "%s%s/mem-stores/%s", separator(list), pmu, is_intel(pmu) ? "P" : "");
    }
    return list->length > before || missing_core_event("mem-stores", error);
}

/* The model of an AMD CPU of that family, or -1. */
static long amd_model(unsigned family)
{
    AUTO_FREE char *alias = sysfs_text("devices/system/cpu/modalias");
    AUTO_FREE char *before = xasprintf("ven0002fam%04Xmod", family);
    const char *found = alias ? strstr(alias, before) : NULL;
    return found ? strtol(found + strlen(before), NULL, 16) : -1;
}

static bool is_zen3(void)
{
    long model = amd_model(0x19);
    return (model >= 0 && model <= 0x0f) || (model >= 0x20 && model <= 0x5f);
}

/* For an erratum of these CPUs, the driver turns on the filter for L3 misses with that for latency. */
static bool is_zen5(void)
{
    long model = amd_model(0x1a);
    return (model >= 0 && model <= 0x2f) || (model >= 0x40 && model <= 0x4f) ||
           (model >= 0x60 && model <= 0x7f);
}

static bool expand_ibs(const struct record_options *options, struct text *list, struct error *error)
{
    if (!pmu_has("ibs_op", "type")) {
        error_set(error, "there is no ibs_op PMU");
        return error_hint(error, "needs an AMD CPU on bare metal, with IBS turned on in the firmware");
    }
    if (is_zen3()) {
        error_set(error, "IBS on Zen 3 does not report modified lines in other caches");
        return error_hint(error, "use the timer, or another generation of Zen");
    }
    if (!options->has_ldlat || options->ldlat == 0 || is_zen5()) {
        text_printf(list, "%sibs_op//", separator(list));
        return true;
    }
    if (sysfs_number(0, PMU_DIRECTORY "/ibs_op/caps/ldlat") != 1) {
        error_set(error, "this CPU's IBS cannot filter by latency");
        return error_hint(error, "leave out --ldlat");
    }
    if (options->ldlat < IBS_MIN_LDLAT || options->ldlat > IBS_MAX_LDLAT) {
        error_set(error, "IBS takes an --ldlat from %d to %d", IBS_MIN_LDLAT, IBS_MAX_LDLAT);
        return error_hint(error, "leave out --ldlat, which also keeps the stores");
    }
    text_printf(list, "%sibs_op/ldlat=%" PRIu64 "/", separator(list), options->ldlat);
    return true;
}

/* Without jitter, a fixed interval can fall in step with a loop, and always pick the same instructions. */
static bool expand_spe_with(const char *filters, uint64_t latency, struct text *list, struct error *error)
{
    CLEANUP(names_free) struct names pmus = sysfs_names("arm_spe_", PMU_DIRECTORY);
    VEC_EACH(pmu, &pmus.list) {
        text_printf(list, "%s%s/ts_enable=1,pa_enable=1,jitter=1,%s", separator(list), *pmu, filters);
        if (latency)
            text_printf(list, ",min_latency=%" PRIu64, latency);
        text_printf(list, "/");
    }
    if (pmus.list.count)
        return true;
    error_set(error, "there is no arm_spe PMU");
    return error_hint(error, "needs an Arm CPU with SPE on bare metal; try `modprobe arm_spe_pmu`, and boot "
                             "with kpti=off");
}

static bool expand_spe(const struct record_options *options, struct text *list, struct error *error)
{
    return expand_spe_with("load_filter=1,store_filter=1", ldlat(options), list, error);
}

static bool expand_spe_loads(const struct record_options *options, struct text *list, struct error *error)
{
    return expand_spe_with("load_filter=1", ldlat(options), list, error);
}

static bool expand_spe_stores(const struct record_options *options, struct text *list, struct error *error)
{
    return expand_spe_with("store_filter=1", 0, list, error);
}

const struct sampler_event sampler_events[] = {
    { "ldlat-loads", "loads, on Intel and POWER", expand_loads },
    { "ldlat-stores", "stores, on Intel and POWER", expand_stores },
    { "mem-ldst", "loads and stores, by AMD IBS", expand_ibs },
    { "spe-ldst", "loads and stores, by Arm SPE", expand_spe },
    { "spe-load", "loads, by Arm SPE", expand_spe_loads },
    { "spe-store", "stores, by Arm SPE", expand_spe_stores },
    { 0 },
};

void samplers_note_ibs_filter(const struct record_options *options, const struct perf_event_attr *attr,
                              struct notes *notes)
{
    if (attr->config1 & IBS_LDLAT_MASK)
        notes_add(
            notes, NOTE_WARNING,
            "on Zen 5, and under older kernels on later CPUs too, ldlat keeps only L3 misses, so contention "
            "between cores that share an L3 is not seen; leave it out");
    else if (options->has_ldlat && options->ldlat && is_zen5())
        notes_add(
            notes, NOTE_WARNING,
            "--ldlat is left out: on Zen 5 it keeps only L3 misses, which would hide contention between "
            "cores that share an L3");
}

bool samplers_hardware(const struct record_options *options, struct text *list, struct error *error)
{
    if (expand_loads(options, list, error)) {
        expand_stores(options, list, error);
        return true;
    }
    if (pmu_has("ibs_op", "type"))
        return expand_ibs(options, list, error);
    if (expand_spe(options, list, error))
        return true;
    error_set(error, "this machine has no PMU that samples memory accesses");
    return error_hint(error,
                      "`c2c record -e list` says what is missing; `--sampler timer` works without one");
}
