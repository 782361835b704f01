/* Keeps the log up to date with the generated code of one process, wherever it is sampled. */
#pragma once

#include "record/jit/hotspot/hotspot.h"

/* The latest copy of some code. */
struct kept_code {
    struct jit_code head;
    uint8_t *bytes;
    struct code_blob blob; /* zeroed unless the copy is of a whole method of HotSpot's */
    uint64_t checked;      /* the last round in which it was compared with the process */
};

/* Set the first three members, and zero the rest. */
struct copies {
    struct process_memory *memory;
    struct jit_log *log;
    bool pid_is_reused;    /* earlier copies in the log have this pid */
    struct table granules; /* which copy each piece of the address space belongs to */
    VEC(struct kept_code) kept;
};

void copies_free(struct copies *copies);

/* The latest copy that holds `pc`, or NULL. Valid until the next update. */
const struct kept_code *copies_find(const struct copies *copies, uint64_t pc);

/* Logs the code around `pc`, as of `time`, unless the log has it as it is. `round` counts the recorder's
 * wake-ups, from 1: in each, a copy is compared once. `hotspot` may be NULL. */
void copies_update(struct copies *copies, struct hotspot *hotspot, uint64_t pc, uint64_t time,
                   uint64_t round);
