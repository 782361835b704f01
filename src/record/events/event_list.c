#include "record/events/event_list.h"

#include "record/events/pmu.h"
#include "record/events/samplers.h"

#include <stdio.h>

static const struct {
    const char *name;
    uint64_t config;
    enum event_kind kind;
} software_events[] = {
    { "cpu-clock", PERF_COUNT_SW_CPU_CLOCK, EVENT_TIMER },
    { "task-clock", PERF_COUNT_SW_TASK_CLOCK, EVENT_TIMER },
    { "page-faults", PERF_COUNT_SW_PAGE_FAULTS, EVENT_MEMORY },
    { "faults", PERF_COUNT_SW_PAGE_FAULTS, EVENT_MEMORY },
    { "minor-faults", PERF_COUNT_SW_PAGE_FAULTS_MIN, EVENT_MEMORY },
    { "major-faults", PERF_COUNT_SW_PAGE_FAULTS_MAJ, EVENT_MEMORY },
    { "dummy", PERF_COUNT_SW_DUMMY, EVENT_SIDE_BAND },
};

static bool suggest_list(struct error *error)
{
    return error_hint(error, "`c2c record -e list` shows the events");
}

static bool apply_modifiers(struct planned_event *event, const char *modifiers, struct error *error)
{
    modifiers += *modifiers == ':';
    if (modifiers[strspn(modifiers, "ukpP")]) {
        error_set(error, "%s: unknown modifiers '%s'", event->name, modifiers);
        return error_hint(error, "c2c knows u, k, p and P");
    }
    bool user = strchr(modifiers, 'u'), kernel = strchr(modifiers, 'k');
    event->attr.exclude_kernel |= user && !kernel;
    event->attr.exclude_user |= kernel && !user;
    event->most_precise |= strchr(modifiers, 'P') != NULL;
    for (const char *letter = modifiers; *letter; letter++)
        if (*letter == 'p' && event->attr.precise_ip < 3)
            event->attr.precise_ip++;
    return true;
}

static bool add_pmu_event(struct event_list *list, const char *pmu, const char *terms, const char *modifiers,
                          struct error *error)
{
    struct planned_event event = { 0 };
    snprintf(event.name, sizeof event.name, "%s/%s/%s", pmu, terms, modifiers);
    snprintf(event.pmu, sizeof event.pmu, "%s", pmu);
    event.kind = text_starts_with(pmu, "arm_spe") ? EVENT_SPE
                 : strcmp(pmu, "ibs_op") == 0     ? EVENT_IBS
                                                  : EVENT_MEMORY;
    if (!pmu_encode(pmu, terms, &event.attr, &event.later, error))
        return suggest_list(error);
    VEC_PUSH(&list->events, event);
    return true;
}

static void add_software_event(struct event_list *list, const char *name, const char *modifiers)
{
    for (size_t i = 0; i < ARRAY_SIZE(software_events); i++) {
        if (strcmp(name, software_events[i].name) != 0)
            continue;
        struct planned_event event = {
            .kind = software_events[i].kind,
            .attr = { .type = PERF_TYPE_SOFTWARE, .config = software_events[i].config },
        };
        snprintf(event.name, sizeof event.name, "%s%s%s", name, *modifiers ? ":" : "", modifiers);
        VEC_PUSH(&list->events, event);
    }
}

/* A software event, a sampler's name, or an event that PMUs name. */
static bool add_named(struct event_list *list, const char *name, const char *modifiers,
                      const struct record_options *options, struct error *error)
{
    size_t before = list->events.count;
    add_software_event(list, name, modifiers);
    if (list->events.count > before)
        return true;
    for (const struct sampler_event *sampler = sampler_events; sampler->name; sampler++) {
        CLEANUP(text_free) struct text expanded = { 0 };
        if (strcmp(name, sampler->name) == 0)
            return sampler->expand(options, &expanded, error) &&
                   event_list_parse(list, text_string(&expanded), options, error);
    }
    CLEANUP(names_free) struct names pmus = sysfs_names("", PMU_DIRECTORY);
    AUTO_FREE char *file = xasprintf("events/%s", name);
    VEC_EACH(pmu, &pmus.list)
        if (pmu_has(*pmu, file) && !add_pmu_event(list, *pmu, name, modifiers, error))
            return false;
    if (list->events.count > before)
        return true;
    error_set(error, "this machine has no event named '%s'", name);
    return suggest_list(error);
}

static bool add_item(struct event_list *list, char *item, const struct record_options *options,
                     struct error *error)
{
    size_t first = list->events.count;
    bool is_group = *item == '{';
    char *rest = item + is_group;
    const char *closer = is_group ? "}" : strchr(item, '/') ? "/" : NULL;
    const char *pmu = closer && !is_group ? strsep(&rest, "/") : NULL;
    const char *inside = strsep(&rest, closer ? closer : ":");
    if (closer && !rest) {
        error_set(error, "an event lacks its closing '%s' after '%s'", closer, inside);
        return suggest_list(error);
    }
    const char *modifiers = rest ? rest : "";
    bool added = is_group ? event_list_parse(list, inside, options, error)
                 : pmu    ? add_pmu_event(list, pmu, inside, modifiers, error)
                          : add_named(list, inside, modifiers, options, error);
    for (size_t i = first; added && i < list->events.count; i++) {
        list->events.items[i].in_group |= is_group && i > first;
        added = apply_modifiers(&list->events.items[i], modifiers, error);
    }
    return added;
}

/* Up to the first comma outside braces and slashes. */
static size_t item_length(const char *text)
{
    bool in_braces = false, in_slashes = false;
    size_t length = 0;
    for (; text[length] && (text[length] != ',' || in_braces || in_slashes); length++) {
        in_braces = text[length] == '{' || (in_braces && text[length] != '}');
        in_slashes ^= text[length] == '/';
    }
    return length;
}

bool event_list_parse(struct event_list *list, const char *text, const struct record_options *options,
                      struct error *error)
{
    for (;;) {
        size_t length = item_length(text);
        AUTO_FREE char *item = xasprintf("%.*s", (int)length, text);
        if (!add_item(list, item, options, error))
            return false;
        if (!text[length])
            return true;
        text += length + 1;
    }
}

void event_list_free(struct event_list *list)
{
    VEC_EACH(event, &list->events)
        bitset_free(&event->cpus);
    VEC_FREE(&list->events);
}
