#include "record/events/pmu.h"

#include "base/text.h"

#include <sys/syscall.h>
#include <unistd.h>

enum {
    EARLIER_ATTR_BYTES = 128
};

bool pmu_has(const char *pmu, const char *file)
{
    AUTO_FREE char *text = sysfs_text(PMU_DIRECTORY "/%s/%s", pmu, file);
    return text != NULL;
}

static __u64 *config_word(struct perf_event_attr *attr, struct later_configs *later, const char *name)
{
    static const char *const names[] = { "config", "config1", "config2", "config3", "config4" };
    __u64 *const words[] = { &attr->config, &attr->config1, &attr->config2, later ? &later->words[0] : NULL,
                             later ? &later->words[1] : NULL };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (strcmp(name, names[i]) == 0)
            return words[i];
    return NULL;
}

static bool set_field(const char *pmu, const char *field, uint64_t value, struct perf_event_attr *attr,
                      struct later_configs *later)
{
    AUTO_FREE char *format = sysfs_text(PMU_DIRECTORY "/%s/format/%s", pmu, field);
    if (!format)
        return false;
    char *ranges = format;
    __u64 *word = config_word(attr, later, strsep(&ranges, ":"));
    CLEANUP(bitset_free) struct bitset bits = { 0 };
    if (!word || !ranges || !bitset_parse(&bits, ranges, 64))
        return false;
    uint64_t result = *word;
    BITSET_EACH(bit, &bits) {
        result = (result & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
        value >>= 1;
    }
    if (value == 0)
        *word = result;
    return value == 0;
}

bool pmu_set_field(const char *pmu, const char *field, uint64_t value, struct perf_event_attr *attr)
{
    return set_field(pmu, field, value, attr, NULL);
}

static bool apply_terms(const char *pmu, const char *terms, bool allow_names, struct perf_event_attr *attr,
                        struct later_configs *later, struct error *error);

static bool apply_term(const char *pmu, char *term, bool allow_names, struct perf_event_attr *attr,
                       struct later_configs *later, struct error *error)
{
    char *number = term;
    const char *name = strsep(&number, "=");
    AUTO_FREE char *alias =
        allow_names && !number ? sysfs_text(PMU_DIRECTORY "/%s/events/%s", pmu, name) : NULL;
    if (alias)
        return apply_terms(pmu, alias, false, attr, later, error);

    uint64_t value = 1;
    if (number && !text_to_u64(number, 0, UINT64_MAX, &value))
        return error_set(error, "%s: %s=%s is not a number", pmu, name, number);
    __u64 *word = config_word(attr, later, name);
    if (word) {
        *word = value;
    } else if (strcmp(name, "period") == 0 || strcmp(name, "freq") == 0) {
        attr->freq = name[0] == 'f';
        attr->sample_period = value;
    } else if (!set_field(pmu, name, value, attr, later)) {
        struct perf_event_attr scratch = *attr;
        if (set_field(pmu, name, 0, &scratch, &(struct later_configs){ 0 }))
            return error_set(error, "%s: %llu is too large for %s", pmu, (unsigned long long)value, name);
        return error_set(error, "%s has no event or field '%s'", pmu, name);
    }
    return true;
}

static bool apply_terms(const char *pmu, const char *terms, bool allow_names, struct perf_event_attr *attr,
                        struct later_configs *later, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(terms);
    char *rest;
    for (char *term = strtok_r(copy, ", ", &rest); term; term = strtok_r(NULL, ", ", &rest))
        if (!apply_term(pmu, term, allow_names, attr, later, error))
            return false;
    return true;
}

bool pmu_encode(const char *pmu, const char *terms, struct perf_event_attr *attr, struct later_configs *later,
                struct error *error)
{
    int64_t type = sysfs_number(-1, PMU_DIRECTORY "/%s/type", pmu);
    if (type < 0)
        return error_set(error, "this machine has no PMU named '%s'", pmu);
    attr->type = (uint32_t)type;
    return apply_terms(pmu, terms, true, attr, later, error);
}

int pmu_open_event(const struct perf_event_attr *attr, const struct later_configs *later, int32_t tid,
                   int32_t cpu, int leader)
{
    union {
        struct perf_event_attr attr;
        char bytes[EARLIER_ATTR_BYTES + sizeof *later];
    } whole = { .attr = *attr };
    /* A kernel takes an attribute that is longer than it knows, if the rest is zero. */
    if (later && (later->words[0] || later->words[1])) {
        memcpy(whole.bytes + EARLIER_ATTR_BYTES, later, sizeof *later);
        whole.attr.size = sizeof whole.bytes;
    }
    return (int)syscall(SYS_perf_event_open, &whole, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
}

bool pmu_cpus(const char *pmu, struct bitset *cpus)
{
    return sysfs_list(cpus, PMU_DIRECTORY "/%s/cpus", pmu) ||
           (text_starts_with(pmu, "arm_spe") && sysfs_list(cpus, PMU_DIRECTORY "/%s/cpumask", pmu));
}
