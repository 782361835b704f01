#include "record/events/plan.h"

#include "perfdata/writer.h"
#include "record/events/gears.h"
#include "record/events/pmu.h"
#include "record/events/samplers.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>

enum {
    TIMER_STACK_BYTES = 256,
    PMU_FREQUENCY = 4000,
    SPE_PERIOD = 4096, /* where the driver names no least interval */
    IBS_MIN_PERIOD = 0x90,
    IBS_PERIOD_STEP = 16,
    READ_FORMAT_LOST = 1 << 4, /* since Linux 6.0 */
};

#define STAMP_FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)
#define MEMORY_FIELDS \
    (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_WEIGHT_STRUCT)

bool plan_has(const struct plan *plan, enum event_kind kind)
{
    VEC_EACH(event, &plan->list.events)
        if (event->kind == kind)
            return true;
    return false;
}

const char *plan_sampler_name(const struct plan *plan)
{
    return plan_has(plan, EVENT_SPE) ? "spe" : plan_has(plan, EVENT_TIMER) ? "timer" : "pmu";
}

bool plan_follows_command(const struct plan *plan)
{
    return !plan->cpu_wide && !record_attaches(plan->options);
}

bool plan_watches_cpus(const struct plan *plan, const struct planned_event *event)
{
    return plan->cpu_wide || (plan->concessions & WITHOUT_TASK_SCOPE && event->kind != EVENT_SIDE_BAND);
}

/* How many events take samples; 0 if the user chose the rate of any. */
static size_t samplers_at_default_rate(const struct plan *plan)
{
    size_t count = 0;
    VEC_EACH(event, &plan->list.events) {
        if (event->kind != EVENT_SIDE_BAND && !event->has_default_rate)
            return 0;
        count += event->kind != EVENT_SIDE_BAND;
    }
    return count;
}

bool plan_may_thin(const struct plan *plan)
{
    return samplers_at_default_rate(plan) && !plan_has(plan, EVENT_SPE) && !plan->options->repeat &&
           !plan->options->windows;
}

bool plan_paces_timer(const struct plan *plan)
{
    const struct planned_event *timer = plan->list.events.items;
    return samplers_at_default_rate(plan) == 1 && timer->kind == EVENT_TIMER && timer->attr.sample_regs_user;
}

bool plan_may_slow_timer(const struct plan *plan)
{
    const struct record_options *options = plan->options;
    return plan_paces_timer(plan) && plan->list.events.items->attr.sample_freq == FAST_FREQUENCY &&
           plan_may_watch(options) && !options->repeat;
}

void plan_set_tracking(struct perf_event_attr *attr, bool on)
{
    attr->mmap = attr->mmap2 = attr->mmap_data = attr->comm = attr->comm_exec = attr->task = on;
    attr->context_switch = on;
}

static void set_frequency(struct plan *plan, struct perf_event_attr *attr, uint64_t frequency)
{
    uint64_t highest = (uint64_t)MAX(sysctl_number("perf_event_max_sample_rate", 100000), 1);
    if (frequency > highest && frequency != FREQUENCY_HIGHEST)
        notes_add(&plan->notes, NOTE_WARNING,
                  "sampling at %" PRIu64 " Hz, the most that kernel.perf_event_max_sample_rate allows",
                  highest);
    attr->freq = true;
    attr->sample_freq = MIN(frequency, highest);
}

static void set_rate(struct plan *plan, struct planned_event *event)
{
    const struct record_options *options = plan->options;
    struct perf_event_attr *attr = &event->attr;
    uint64_t frequency = attr->freq ? attr->sample_freq : options->frequency;
    uint64_t period = attr->freq ? 0 : attr->sample_period ? attr->sample_period : options->period;
    if (event->kind == EVENT_SPE && !period) {
        int64_t least = sysfs_number(0, PMU_DIRECTORY "/%s/caps/min_interval", event->pmu);
        period = least > 0 ? (uint64_t)least : SPE_PERIOD;
        if (frequency)
            notes_add(&plan->notes, NOTE_WARNING,
                      "SPE has no frequency: sampling one operation in %" PRIu64 ", which -c changes",
                      period);
    }
    if (event->kind == EVENT_IBS && period && (period < IBS_MIN_PERIOD || period % IBS_PERIOD_STEP)) {
        period = MAX(period - period % IBS_PERIOD_STEP, (uint64_t)IBS_MIN_PERIOD);
        notes_add(&plan->notes, NOTE_INFO, "the period is %" PRIu64 ", since IBS counts in steps of 16",
                  period);
    }
    event->has_default_rate = !period && !frequency;
    attr->freq = false;
    attr->sample_period = period;
    if (!period)
        set_frequency(plan, attr,
                      frequency                    ? frequency
                      : event->kind == EVENT_TIMER ? FAST_FREQUENCY
                                                   : PMU_FREQUENCY);
}

static void set_fields(struct plan *plan, struct planned_event *event)
{
    const struct record_options *options = plan->options;
    struct perf_event_attr *attr = &event->attr;
    bool is_timer = event->kind == EVENT_TIMER;
    attr->sample_type = STAMP_FIELDS | PERF_SAMPLE_PERIOD | (is_timer ? 0 : MEMORY_FIELDS);
    if (event->kind == EVENT_SPE) {
        if (options->call_chains)
            notes_add(&plan->notes, NOTE_WARNING, "SPE samples have no call chains");
        return;
    }
    if (options->call_chains)
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (is_timer && !USER_REGISTERS)
        notes_add(&plan->notes, NOTE_WARNING, "timer samples give addresses only on x86-64 and AArch64");
    if ((is_timer || options->stack_bytes) && USER_REGISTERS != 0) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = USER_REGISTERS;
        attr->sample_stack_user = MAX(options->stack_bytes, (uint32_t)TIMER_STACK_BYTES);
    }
    /* The kernel's own registers; and its callers, which know whose lock or count a helper works on. */
    if (is_timer && USER_REGISTERS != 0) {
        attr->sample_type |= PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_CALLCHAIN;
        attr->sample_regs_intr = USER_REGISTERS;
        attr->exclude_callchain_user = !options->call_chains;
    }
}

/* IBS cannot tell the modes apart itself, except on the newest cores. */
static void filter_ibs_in_software(struct planned_event *event)
{
    if (event->kind == EVENT_IBS && (event->attr.exclude_kernel || event->attr.exclude_user))
        pmu_set_field(event->pmu, "swfilt", 1, &event->attr);
}

/* From Goldmont Plus and Sapphire Rapids on, precision 3 exists only on counter 0. Two events that need that
 * counter take turns, and Sapphire Rapids counts stores nowhere else. Precision 2 gives the same addresses.
 */
static unsigned best_precision(const struct plan *plan, const struct planned_event *event)
{
    int64_t highest = MIN(sysfs_number(3, PMU_DIRECTORY "/%s/caps/max_precise", event->pmu), 3);
    VEC_EACH(other, &plan->list.events)
        if (other != event && strcmp(other->pmu, event->pmu) == 0)
            highest = MIN(highest, 2);
    return (unsigned)MAX(highest, 1);
}

/* A kernel may want the privilege of sampling it for its frames in a call chain, too. */
static void exclude_kernel(struct perf_event_attr *attr)
{
    attr->exclude_kernel = true;
    attr->sample_type &=
        ~(uint64_t)(PERF_SAMPLE_REGS_INTR | attr->exclude_callchain_user * PERF_SAMPLE_CALLCHAIN);
    attr->sample_regs_intr = attr->exclude_callchain_user = 0;
    attr->exclude_callchain_kernel = !!(attr->sample_type & PERF_SAMPLE_CALLCHAIN);
}

static void configure_sampling(struct plan *plan, struct planned_event *event)
{
    const struct record_options *options = plan->options;
    struct perf_event_attr *attr = &event->attr;
    set_rate(plan, event);
    set_fields(plan, event);
    if (attr->exclude_kernel || options->user_only)
        exclude_kernel(attr);
    attr->exclude_user |= options->kernel_only;
    attr->exclude_idle = event->kind == EVENT_TIMER;
    filter_ibs_in_software(event);
    if (event->kind == EVENT_IBS)
        samplers_note_ibs_filter(options, attr, &plan->notes);
    event->most_precise &= event->kind == EVENT_MEMORY && *event->pmu;
    if (event->most_precise)
        attr->precise_ip = best_precision(plan, event);
    attr->exclude_guest = attr->precise_ip && event->kind == EVENT_MEMORY;
}

static void choose_cpus(struct planned_event *event, const struct bitset *wanted)
{
    CLEANUP(bitset_free) struct bitset served = { 0 };
    bool serves_all = !*event->pmu || !pmu_cpus(event->pmu, &served);
    BITSET_EACH(cpu, wanted)
        if (serves_all || bitset_has(&served, (size_t)cpu))
            bitset_add(&event->cpus, (size_t)cpu);
}

/* Gives each event its CPUs, and drops those that have none. */
static bool place_events(struct plan *plan, const struct bitset *online, struct error *error)
{
    const struct bitset *asked = &plan->options->cpus;
    CLEANUP(bitset_free) struct bitset wanted = { 0 };
    BITSET_EACH(cpu, online)
        if (!bitset_count(asked) || bitset_has(asked, (size_t)cpu))
            bitset_add(&wanted, (size_t)cpu);
    if (bitset_count(&wanted) && bitset_count(&wanted) < bitset_count(asked))
        notes_add(&plan->notes, NOTE_WARNING, "some CPUs of -C are offline or do not exist, and are skipped");

    size_t kept = 0;
    VEC_EACH(event, &plan->list.events) {
        choose_cpus(event, &wanted);
        if (bitset_count(&event->cpus) && event->kind != EVENT_SIDE_BAND)
            plan->list.events.items[kept++] = *event;
        else
            bitset_free(&event->cpus);
    }
    plan->list.events.count = kept;
    if (kept)
        return true;
    AUTO_FREE char *list = bitset_format(online);
    error_set(error, "no CPU that was asked for is online and can sample");
    return error_hint(error, "the online CPUs are %s", list);
}

/* The event that maps a ring's AUX area must be the first on that ring. */
static void move_spe_first(struct event_list *list)
{
    struct planned_event *events = list->events.items;
    for (size_t i = 0, front = 0; i < list->events.count; i++) {
        if (events[i].kind != EVENT_SPE)
            continue;
        struct planned_event spe = events[i];
        memmove(&events[front + 1], &events[front], (i - front) * sizeof spe);
        events[front++] = spe;
    }
}

/* Tasks and mappings must be reported from the start and on every CPU. The first event does that if it can.
 */
static void add_tracking(struct plan *plan, const struct bitset *online)
{
    if (plan_has(plan, EVENT_SIDE_BAND))
        return;
    struct planned_event *side_band = &plan->list.events.items[0];
    bool has_spe = side_band->kind == EVENT_SPE;
    if (has_spe || plan->options->delay_ms || plan->concessions & WITHOUT_TASK_SCOPE ||
        bitset_count(&side_band->cpus) < bitset_count(online)) {
        struct planned_event dummy = {
            .name = "dummy:u",
            .kind = EVENT_SIDE_BAND,
            .attr = { .type = PERF_TYPE_SOFTWARE,
                      .config = PERF_COUNT_SW_DUMMY,
                      .sample_period = 1,
                      .sample_type = STAMP_FIELDS,
                      .exclude_kernel = true },
        };
        plan_set_tracking(&side_band->attr, false);
        bitset_merge(&dummy.cpus, online);
        VEC_PUSH(&plan->list.events, dummy);
        side_band = &plan->list.events.items[plan->list.events.count - 1];
    }
    plan_set_tracking(&side_band->attr, true);
}

static void set_scope(struct plan *plan)
{
    VEC_EACH(event, &plan->list.events) {
        bool waits = plan->options->delay_ms && event->kind != EVENT_SIDE_BAND;
        event->attr.inherit = !plan_watches_cpus(plan, event);
        event->attr.disabled = !event->in_group;
        event->attr.enable_on_exec =
            plan_follows_command(plan) && event->attr.inherit && !event->in_group && !waits;
    }
}

/* Adds the side-band event, and what all events have in common. */
static void complete_events(struct plan *plan, const struct bitset *online)
{
    const struct record_options *options = plan->options;
    add_tracking(plan, online);
    set_scope(plan);
    VEC_EACH(event, &plan->list.events) {
        struct perf_event_attr *attr = &event->attr;
        attr->size = WRITER_ATTR_SIZE;
        attr->sample_id_all = true;
        attr->read_format = PERF_FORMAT_ID | READ_FORMAT_LOST;
        if (plan->list.events.count > 1)
            attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
        /* The heap log's clock. SPE has only the CPU's counter, so there the log uses that. */
        attr->use_clockid = options->heap && !plan_has(plan, EVENT_SPE);
        attr->clockid = attr->use_clockid ? CLOCK_MONOTONIC : 0;
    }
}

static bool configure(struct plan *plan, struct error *error)
{
    const struct record_options *options = plan->options;
    CLEANUP(bitset_free) struct bitset online = { 0 };
    sysfs_online_cpus(&online);
    if (!place_events(plan, &online, error))
        return false;
    VEC_EACH(event, &plan->list.events)
        configure_sampling(plan, event);
    move_spe_first(&plan->list);
    plan->cpu_wide = (options->all_cpus || bitset_count(&options->cpus)) && !record_attaches(options);
    complete_events(plan, &online);
    return true;
}

static bool plan_events(struct plan *plan, const char *events, struct error *error)
{
    return event_list_parse(&plan->list, events, plan->options, error) && configure(plan, error);
}

bool plan_use_timer(struct plan *plan, const char *reason, struct error *error)
{
    const struct record_options *options = plan->options;
    plan_free(plan);
    *plan = (struct plan){ .options = options };
    if (reason)
        notes_add(&plan->notes, NOTE_INFO, "using the timer sampler: %s", reason);
    if (options->has_ldlat)
        notes_add(&plan->notes, NOTE_WARNING, "--ldlat has no effect on the timer");
    return plan_events(plan, "cpu-clock", error);
}

bool plan_make(struct plan *plan, const struct record_options *options, struct error *error)
{
    *plan = (struct plan){ .options = options };
    if (options->events.count) {
        VEC_EACH(events, &options->events)
            if (!event_list_parse(&plan->list, *events, options, error))
                return false;
        return configure(plan, error);
    }
    if (options->sampler == SAMPLER_TIMER)
        return plan_use_timer(plan, NULL, error);

    CLEANUP(text_free) struct text events = { 0 };
    struct error reason = { 0 };
    plan->may_use_timer = options->sampler == SAMPLER_AUTO;
    if (samplers_hardware(options, &events, &reason) && plan_events(plan, text_string(&events), &reason))
        return true;
    *error = reason;
    return plan->may_use_timer && plan_use_timer(plan, reason.cause, error);
}

void plan_free(struct plan *plan)
{
    event_list_free(&plan->list);
    notes_free(&plan->notes);
}

/* Clears an SPE field, in the event's name too. False if it was clear. */
static bool clear_spe_field(struct planned_event *event, const char *field)
{
    if (event->kind != EVENT_SPE)
        return false;
    struct perf_event_attr before = event->attr;
    pmu_set_field(event->pmu, field, 0, &event->attr);
    char *term = strstr(event->name, field);
    if (term) {
        const char *end = term + strcspn(term, ",/");
        if (*end == ',')
            end++;
        else if (term[-1] == ',')
            term--;
        memmove(term, end, strlen(end) + 1);
    }
    return before.config != event->attr.config || before.config2 != event->attr.config2;
}

static bool concede(struct plan *plan, enum concession concession, bool changed)
{
    if (changed)
        plan->concessions |= concession;
    return changed;
}

static bool drop_physical_addresses(struct plan *plan)
{
    bool changed = false;
    VEC_EACH(event, &plan->list.events) {
        changed |= clear_spe_field(event, "pa_enable") || event->attr.sample_type & PERF_SAMPLE_PHYS_ADDR;
        event->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PHYS_ADDR;
    }
    return concede(plan, WITHOUT_PHYS, changed);
}

static bool drop_kernel(struct plan *plan)
{
    bool changed = false;
    VEC_EACH(event, &plan->list.events) {
        if (event->attr.exclude_kernel || event->attr.exclude_user)
            continue;
        exclude_kernel(&event->attr);
        changed = true;
        filter_ibs_in_software(event);
    }
    return concede(plan, WITHOUT_KERNEL, changed);
}

static bool suit_old_kernel(struct plan *plan, bool (*kernel_accepts)(const struct perf_event_attr *attr))
{
    bool counts_losses = kernel_accepts(&(struct perf_event_attr){ .read_format = READ_FORMAT_LOST });
    bool splits_weights =
        kernel_accepts(&(struct perf_event_attr){ .sample_type = PERF_SAMPLE_WEIGHT_STRUCT });
    bool changed = false;
    VEC_EACH(event, &plan->list.events) {
        struct perf_event_attr *attr = &event->attr;
        if (!counts_losses && attr->read_format & READ_FORMAT_LOST) {
            attr->read_format ^= READ_FORMAT_LOST;
            changed = true;
        }
        if (!splits_weights && attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT) {
            attr->sample_type ^= PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT;
            changed = true;
        }
    }
    return changed;
}

static bool lower_precision(struct planned_event *event)
{
    if (!event->most_precise || event->attr.precise_ip <= 1)
        return false;
    event->attr.precise_ip--;
    return true;
}

static bool drop_spe_filter(struct plan *plan, struct planned_event *event)
{
    if (concede(plan, WITHOUT_LATENCY_FILTER, clear_spe_field(event, "min_latency")))
        return true;
    bool had_loads = clear_spe_field(event, "load_filter");
    return concede(plan, WITHOUT_TYPE_FILTER, clear_spe_field(event, "store_filter") || had_loads);
}

static bool watch_cpus_instead(struct plan *plan, const struct planned_event *event)
{
    if (event->kind != EVENT_IBS || plan_watches_cpus(plan, event))
        return false;
    plan->concessions |= WITHOUT_TASK_SCOPE;
    CLEANUP(bitset_free) struct bitset online = { 0 };
    sysfs_online_cpus(&online);
    complete_events(plan, &online);
    return true;
}

bool plan_relax(struct plan *plan, struct planned_event *event, int failure,
                bool (*kernel_accepts)(const struct perf_event_attr *attr))
{
    if (failure == EACCES || failure == EPERM)
        return drop_physical_addresses(plan) || drop_kernel(plan);
    if (failure == EINVAL)
        return suit_old_kernel(plan, kernel_accepts) || lower_precision(event) ||
               watch_cpus_instead(plan, event);
    return failure == EOPNOTSUPP && (lower_precision(event) || drop_spe_filter(plan, event));
}

void plan_report(const struct plan *plan, struct notes *notes)
{
    static const struct {
        unsigned mask, value;
        const char *text;
    } texts[] = {
        { WITHOUT_PHYS | WITHOUT_KERNEL, WITHOUT_PHYS | WITHOUT_KERNEL,
          "the kernel and physical addresses are left out: they need root or CAP_PERFMON" },
        { WITHOUT_PHYS | WITHOUT_KERNEL, WITHOUT_PHYS,
          "physical addresses are left out: they need root or CAP_PERFMON" },
        { WITHOUT_PHYS | WITHOUT_KERNEL, WITHOUT_KERNEL,
          "the kernel is left out: it needs root or CAP_PERFMON" },
        { WITHOUT_LATENCY_FILTER, WITHOUT_LATENCY_FILTER,
          "this SPE cannot filter by latency, so fast accesses are recorded too" },
        { WITHOUT_TYPE_FILTER, WITHOUT_TYPE_FILTER,
          "this SPE cannot filter by type, so every kind of operation is recorded" },
        { WITHOUT_TASK_SCOPE, WITHOUT_TASK_SCOPE,
          "this kernel's IBS driver cannot follow a task, so it watches the CPUs, and other tasks' samples "
          "are dropped" },
    };
    VEC_EACH(note, &plan->notes.list)
        notes_add(notes, note->level, "%s", note->text);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        if ((plan->concessions & texts[i].mask) == texts[i].value)
            notes_add(notes, NOTE_INFO, "%s", texts[i].text);
}
