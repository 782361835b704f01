/* The events to open, with all their attributes, and what to give up when the kernel refuses one. */
#pragma once

#include "base/notes.h"
#include "record/events/event_list.h"

/* The sample_regs_user of the timer. */
#if defined(__x86_64__)
#define USER_REGISTERS UINT64_C(0xff03ff) /* all but the segment registers */
#elif defined(__aarch64__)
#define USER_REGISTERS UINT64_C(0x1ffffffff)
#else
#define USER_REGISTERS UINT64_C(0)
#endif

enum concession {
    WITHOUT_PHYS = 1 << 0,
    WITHOUT_KERNEL = 1 << 1,
    WITHOUT_LATENCY_FILTER = 1 << 2,
    WITHOUT_TYPE_FILTER = 1 << 3,
    WITHOUT_TASK_SCOPE =
        1 << 4, /* only the side-band event follows the tasks: see record/events/tree_filter.h */
};

struct plan {
    const struct record_options *options;
    struct event_list list; /* SPE events come first, and the side-band event last */
    bool cpu_wide;          /* the target is whole CPUs, not tasks */
    bool may_use_timer;     /* if they do not open */
    unsigned concessions;
    struct notes notes; /* for the user, if this plan is the one that runs */
};

/* Plans what `options` ask for. Where they allow it and there is no hardware sampler, plans the timer. */
bool plan_make(struct plan *plan, const struct record_options *options, struct error *error);
/* Replaces a plan with the timer's, and notes why unless `reason` is NULL. */
bool plan_use_timer(struct plan *plan, const char *reason, struct error *error);
void plan_free(struct plan *plan);

bool plan_has(const struct plan *plan, enum event_kind kind);
/* "pmu", "spe" or "timer". */
const char *plan_sampler_name(const struct plan *plan);
/* Whether the events follow the command from its exec. */
bool plan_follows_command(const struct plan *plan);
/* Whether an event is opened once for each CPU, and not for each task there. */
bool plan_watches_cpus(const struct plan *plan, const struct planned_event *event);

static inline bool plan_may_watch(const struct record_options *options)
{
    return !options->no_watch && !options->kernel_only;
}

/* What record/events/pacing.h may do: keep only a part of the samples; change the period of the first event,
 * a timer; and make that longer too. */
bool plan_may_thin(const struct plan *plan);
bool plan_paces_timer(const struct plan *plan);
bool plan_may_slow_timer(const struct plan *plan);

/* Whether an event reports tasks, mappings and switches. */
void plan_set_tracking(struct perf_event_attr *attr, bool on);

/* Asks for less, after `event` failed to open with `failure`. False if nothing is left to give up.
 * `kernel_accepts` tries an attribute, to tell an old kernel from an unwilling PMU. */
bool plan_relax(struct plan *plan, struct planned_event *event, int failure,
                bool (*kernel_accepts)(const struct perf_event_attr *attr));
/* Adds the plan's notes, and one for what was given up. */
void plan_report(const struct plan *plan, struct notes *notes);
