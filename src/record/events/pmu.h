/* The kernel's description of a PMU in sysfs, and event encodings from it. */
#pragma once

#include "base/error.h"
#include "record/host/sysfs.h"

#include <linux/perf_event.h>

#define PMU_DIRECTORY "bus/event_source/devices"

/* config3 and config4. They follow the first 128 bytes of an attribute, which are all that older headers
 * declare, and all that a recording holds. */
struct later_configs {
    __u64 words[2];
};

/* Whether a PMU has a file, such as "events/mem-loads" or "type". */
bool pmu_has(const char *pmu, const char *file);

/* Sets a field that the PMU's format/ describes, replacing what it held. False if there is no such field, or
 * if the value does not fit. */
bool pmu_set_field(const char *pmu, const char *field, uint64_t value, struct perf_event_attr *attr);

/* Sets the type, and applies terms such as "mem-loads,ldlat=30" in turn: names from events/, fields from
 * format/, and config, config1 to config4, period and freq. */
bool pmu_encode(const char *pmu, const char *terms, struct perf_event_attr *attr, struct later_configs *later,
                struct error *error);

/* perf_event_open. `later` may be NULL. */
int pmu_open_event(const struct perf_event_attr *attr, const struct later_configs *later, int32_t tid,
                   int32_t cpu, int leader);

/* The CPUs that a core or SPE PMU serves. False if it serves all. */
bool pmu_cpus(const char *pmu, struct bitset *cpus);
