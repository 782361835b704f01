/* Lists of events in perf's syntax: "page-faults:u,{cpu/mem-loads-aux/,cpu/mem-loads,ldlat=30/}:P". */
#pragma once

#include "base/error.h"
#include "record/events/pmu.h"
#include "record/options.h"

enum event_kind {
    EVENT_MEMORY, /* its samples carry their address */
    EVENT_IBS,
    EVENT_SPE,
    EVENT_TIMER,
    EVENT_SIDE_BAND, /* takes no samples: reports tasks and mappings */
};

struct planned_event {
    char name[256];
    char pmu[64]; /* empty for a software event */
    enum event_kind kind;
    struct perf_event_attr attr;
    struct later_configs later;
    bool has_default_rate;
    bool in_group;     /* with the event before it */
    bool most_precise; /* any precision from 1 up will do */
    struct bitset cpus;
};

struct event_list {
    VEC(struct planned_event) events;
};

/* Appends the events of `text`, with what it says of each: encoding, modifiers and rate. The names of
 * record/events/samplers.h stand for their events. */
bool event_list_parse(struct event_list *list, const char *text, const struct record_options *options,
                      struct error *error);
void event_list_free(struct event_list *list);
