#include "record/events/describe.h"

#include "record/events/samplers.h"

#include <inttypes.h>

#define KEY "  %-32s "

static const char *const sample_fields[] = {
    [0] = "IP",        [1] = "TID",         [2] = "TIME",       [3] = "ADDR",        [5] = "CALLCHAIN",
    [7] = "CPU",       [8] = "PERIOD",      [12] = "REGS_USER", [13] = "STACK_USER", [14] = "WEIGHT",
    [15] = "DATA_SRC", [16] = "IDENTIFIER", [18] = "REGS_INTR", [19] = "PHYS_ADDR",  [24] = "WEIGHT_STRUCT",
};

static void describe_attr(struct text *out, const struct perf_event_attr *attr)
{
#define FIELD(name, is_hex) { #name, attr->name, is_hex }
    const struct {
        const char *name;
        uint64_t value;
        bool is_hex;
    } fields[] = {
        FIELD(config1, true),         FIELD(config2, true),          FIELD(precise_ip, false),
        FIELD(freq, false),           FIELD(read_format, true),      FIELD(disabled, false),
        FIELD(inherit, false),        FIELD(enable_on_exec, false),  FIELD(exclude_user, false),
        FIELD(exclude_kernel, false), FIELD(exclude_idle, false),    FIELD(exclude_guest, false),
        FIELD(mmap, false),           FIELD(mmap2, false),           FIELD(mmap_data, false),
        FIELD(comm, false),           FIELD(comm_exec, false),       FIELD(task, false),
        FIELD(context_switch, false), FIELD(sample_id_all, false),   FIELD(use_clockid, false),
        FIELD(clockid, false),        FIELD(sample_regs_user, true), FIELD(sample_stack_user, false),
    };
#undef FIELD
    text_printf(out, KEY "%u\n", "type", attr->type);
    text_printf(out, KEY "%#" PRIx64 "\n", "config", (uint64_t)attr->config);
    text_printf(out, KEY "%" PRIu64 "\n", attr->freq ? "sample_freq" : "sample_period",
                (uint64_t)attr->sample_period);
    text_printf(out, KEY, "sample_type");
    for (size_t bit = 0; bit < ARRAY_SIZE(sample_fields); bit++)
        if (sample_fields[bit] && attr->sample_type >> bit & 1)
            text_printf(out, "%s%s", sample_fields[bit], attr->sample_type >> bit > 1 ? "|" : "\n");
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        if (fields[i].value)
            text_printf(out, fields[i].is_hex ? KEY "%#" PRIx64 "\n" : KEY "%" PRIu64 "\n", fields[i].name,
                        fields[i].value);
}

char *describe_plan(const struct plan *plan)
{
    struct text out = { 0 };
    text_printf(&out, "sampler: %s\n", plan_sampler_name(plan));
    const char *leader = NULL;
    VEC_EACH(event, &plan->list.events) {
        AUTO_FREE char *cpus = bitset_format(&event->cpus);
        text_printf(&out, "\nevent: %s\n" KEY "%s\n", event->name, "cpus", cpus);
        if (event->in_group && leader)
            text_printf(&out, KEY "%s\n", "leader", leader);
        else
            leader = event->name;
        describe_attr(&out, &event->attr);
        for (size_t i = 0; i < ARRAY_SIZE(event->later.words); i++)
            if (event->later.words[i])
                text_printf(&out, KEY "%#llx\n", i ? "config4" : "config3", event->later.words[i]);
    }
    return text_take(&out);
}

char *describe_events(const struct record_options *options)
{
    struct text out = { 0 };
    for (const struct sampler_event *event = sampler_events; event->name; event++) {
        CLEANUP(text_free) struct text list = { 0 };
        struct error error;
        bool available = event->expand(options, &list, &error);
        text_printf(&out, "%-13s %-10s %s\n", event->name, available ? "available" : "missing",
                    event->description);
        if (available)
            text_printf(&out, "    %s\n", text_string(&list));
        else
            text_printf(&out, "    %s\n    %s\n", error.cause, error.next_step);
    }
    text_printf(&out, "%-13s %-10s %s\n", "cpu-clock", "available", "the timer, on every machine");
    text_printf(&out, "%-13s %-10s %s\n", "page-faults", "available",
                "first touches of pages; shows no contention");
    return text_take(&out);
}
