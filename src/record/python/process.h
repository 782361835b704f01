/* One Python process, while it is recorded. What is found goes into the code log (target/jit_format.h). */
#pragma once

#include "perfdata/event.h"
#include "record/python/objects.h"
#include "record/python/threads.h"

struct python_process {
    struct python_runtime runtime;
    struct python_threads threads;
    struct python_objects objects;
    VEC(struct python_sample) pending;
    uint64_t round, sights;
};

/* NULL unless a CPython that is known has its `_PyRuntime` at `address`; `version` is then that of any other.
 * `frames` is for all processes of one log. All three must outlive the result. */
struct python_process *python_process_open(struct process_memory *memory, uint64_t address,
                                           struct jit_log *log, struct table *frames, uint32_t *version);
void python_process_close(struct python_process *process);

/* Takes a sample before it is redacted. */
void python_process_see_sample(struct python_process *process, const struct sample *sample,
                               uint64_t register_mask);
/* Logs the frames and objects of the samples since the last. Returns whether the process has several threads.
 */
bool python_process_end_round(struct python_process *process);

/* Comes before any other look at the process. */
void python_process_refresh(struct python_process *process);
/* Logs where a thread was at a time. */
void python_process_log_sight(struct python_process *process, struct jit_script_sight sight);
