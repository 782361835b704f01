/* Reads how much CPU time the kernel charges to what is recorded.
 *
 * The kernel ends the events of a task that gains rights, as by a setuid program, and reports that as its
 * exit. Only the CPU time shows that it went on. */
#pragma once

#include "perfdata/charged_time.h"
#include "perfdata/writer.h"
#include "record/host/tasks.h"

struct charges {
    const struct record_options *options;
    struct charged_time before, most;
    int64_t next_look_ms;
};

/* Just after the events are enabled, and before the command starts. */
void charges_begin(struct charges *charges, const struct record_options *options);
/* Now and then, since a process that c2c did not start takes its figures with it when it ends. */
void charges_look(struct charges *charges);
/* Just after the events are disabled. */
void charges_end(struct charges *charges);
void charges_write(const struct charges *charges, struct writer *writer);
/* In place of the last three: writes the time since the last cut, given all processes that are recorded. */
void charges_cut(struct charges *charges, const struct tasks *processes, struct writer *writer);
