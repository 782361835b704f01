/* The way from the rings into the file. On their way, records are counted, redacted, and shown to
 * record/files/binaries.h, record/jit/jit.h and record/watch/watcher.h. */
#pragma once

#include "base/table.h"
#include "decode/spe/machine.h"
#include "record/events/counters.h"
#include "record/events/pacing.h"
#include "record/events/tree_filter.h"
#include "record/files/binaries.h"
#include "record/jit/jit.h"
#include "record/kernel/keeper.h"
#include "record/privacy/originals.h"
#include "record/privacy/redact.h"
#include "record/sleepers.h"
#include "record/stills.h"
#include "record/watch/watcher.h"

struct intake_counts {
    uint64_t samples;   /* SPE records too */
    uint64_t lost;      /* records that did not fit in a ring */
    uint64_t aux_gaps;  /* how often SPE stopped for want of room */
    uint64_t throttles; /* how often the kernel held sampling back */
};

struct intake {
    struct writer *writer;
    struct binaries *binaries;
    struct jit_recorder *jit;
    struct watcher *watcher; /* or NULL */
    struct intake_counts counts;
    bool saw_exec; /* in the last ring */

    struct table events; /* by id */
    bool has_ids;
    bool has_strangers; /* the rings hold samples of tasks that are not the target's */
    struct tree_filter tree;
    bool keeps_data; /* perf needs all of the stack, to unwind; or the samples never leave c2c's memory */
    struct process_maps maps;
    bool holds_originals;
    struct originals originals;
    bool sees_kernel; /* it is sampled, and its addresses are not hidden */
    struct kernel_keeper kernel;
    struct spe_clock spe_clock;
    struct pacing pacing;
    struct sleepers sleepers;
    struct stills stills;
    bool needs_all_switches;          /* SPE's samples have no thread; and a window is never stored */
    uint64_t taken_at;                /* the rings, on the records' clock, or a little before */
    uint64_t dated_stamp, dated_wall; /* a record that was read fresh, and the wall clock then */
    uint64_t first_time, last_time;
    int64_t record_clock, record_clock_read; /* the records' clock had passed the one at the other, by ours */
    VEC(struct text) taken;                  /* the records of each ring */
};

/* Writes the events to the header, so it comes first for the writer. Set `binaries`, `jit` and `watcher`
 * next. */
void intake_begin(struct intake *intake, struct writer *writer, const struct counters *counters);
void intake_free(struct intake *intake);

/* Of a record that was taken in. Zeroed for one that is not the kernel's. */
struct record_stamp intake_stamp(const struct intake *intake, struct record record);

/* Whole records, which may be changed. */
void intake_records(struct intake *intake, struct text *records);
/* Takes the records out of all rings. intake_ring must follow for each. */
void intake_take_rings(struct intake *intake, struct counters *counters);
/* Writes the records of the ring at `index`, and empties its AUX area. False if there was nothing. */
bool intake_ring(struct intake *intake, struct ring *ring, uint32_t index, int32_t cpu);
/* Looks for those who wait without a thread. It comes first in a turn. */
void intake_survey(struct intake *intake);
/* Writes the polls that `sleepers` has just taken, once the rings have been emptied again. */
void intake_polls(struct intake *intake);
/* What SPE needs before its data: the machine, and how its ticks become time. */
void intake_describe_spe(struct intake *intake, uint32_t pmu_type, const struct tick_clock *clock);
/* Writes what is held back. Adds the samples' span of time to the header. */
void intake_end(struct intake *intake);
