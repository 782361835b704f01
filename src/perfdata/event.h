/* The events of a recording, and the samples that each one's attributes lay out. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "perfdata/format.h"

struct event {
    struct perf_event_attr attr; /* in this machine's byte order */
    const char *name;            /* never NULL; not safe to print */
    uint16_t index;
};

/* One PERF_RECORD_SAMPLE. A field that its event lacks is 0, or -1 for pid, tid and cpu. The pointers lead
 * into the record, whose words are unaligned and in the recording's byte order. */
struct sample {
    uint64_t ip, time, addr, period, weight, data_src, phys;
    int32_t pid, tid, cpu;
    uint32_t chain_length;
    const uint8_t *chain;
    const uint8_t *user_regs; /* a word for each bit of attr.sample_regs_user, or NULL */
    uint64_t user_regs_abi;
    const uint8_t *user_stack; /* from the stack pointer up */
    uint32_t user_stack_size;
};

/* Who, when and where, as sample_id_all appends it to the kernel's other records. */
struct record_stamp {
    uint64_t time;
    int32_t pid, tid, cpu;
};

/* Reads a perf_event_attr of any size. */
void event_read_attr(struct event *event, const uint8_t *bytes, size_t size, bool swap);

/* A name for an event that the recording leaves without one. */
const char *event_default_name(const struct event *event, struct arena *arena);

/* Where the event's id lies in a sample, in words from the start; or in a stamp, in words before the end.
 * -1 if it has none. */
int event_sample_id_position(const struct event *event);
int event_stamp_id_position(const struct event *event);

/* False if the record is too short for the event's fields, or has a register block of unknown layout. */
bool event_read_sample(const struct event *event, struct cursor body, struct sample *sample);

/* Takes the stamp off the end of `body`. False if the record is too short for it. */
bool event_read_stamp(const struct event *event, struct cursor *body, struct record_stamp *stamp);
