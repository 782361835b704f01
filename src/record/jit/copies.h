/* Keeps the log up to date with the generated code of one process, wherever it is sampled. */
#pragma once

#include "base/spans.h"
#include "record/jit/hotspot/hotspot.h"

/* The latest copy of some code. */
struct kept_code {
    struct jit_code head;
    uint8_t *bytes;
    uint8_t *marks;        /* which bytes are code (record/jit/reach.h); NULL if HotSpot says that all are */
    bool has_grown;        /* the marks, since it was logged */
    struct code_blob blob; /* zeroed unless the copy is of a whole method of HotSpot's */
    uint64_t checked;      /* the last round in which it was compared with the process */
};

/* An address of generated code that was running, or waiting for a call to return. */
struct sampled_pc {
    uint64_t time, pc;
    uint64_t data;     /* the address that it used, if the hardware told */
    bool is_call;      /* `pc` is the last byte of a call, and not the first of an instruction */
    bool may_be_stack; /* of which nothing is copied: the code there has often given way to data by now */
};

/* Set the first four members, and zero the rest. */
struct copies {
    struct process_memory *memory;
    struct jit_log *log;
    const struct spans *executable;
    bool pid_is_reused;    /* earlier copies in the log have this pid */
    struct table granules; /* which copy each piece of the address space belongs to */
    VEC(struct kept_code) kept;
    VEC(size_t) grown; /* indexes of `kept` */
};

void copies_free(struct copies *copies);

/* The latest copy that holds `pc`, or NULL. Valid until the next update. */
const struct kept_code *copies_find(const struct copies *copies, uint64_t pc);

/* Takes the code around a sample for the log, unless that has it as it is. `round` counts the recorder's
 * wake-ups, from 1: in each, a copy is compared once. `hotspot` may be NULL. */
void copies_update(struct copies *copies, struct hotspot *hotspot, const struct sampled_pc *sampled,
                   uint64_t round);
/* Logs what is still due. */
void copies_end_round(struct copies *copies);
