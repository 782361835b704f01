/* What the program has been doing lately: which threads ran, for how long, and their last samples. */
#pragma once

#include "base/table.h"
#include "isa/isa.h"
#include "perfdata/burst_record.h"

enum {
    RECENT_SAMPLES = 64, /* of each CPU */
};

/* A sample in user code, as it was before it was blanked. It has either an address or registers. */
struct recent_sample {
    uint64_t time, ip, addr;
    uint64_t weight; /* in any unit */
    int32_t pid, tid;
    uint32_t stack_size;
    uint8_t registers[(ISA_REGISTER_LIMIT + 1) * sizeof(uint64_t)]; /* those of USER_REGISTERS */
    uint8_t stack[HIT_STACK_WORDS * sizeof(uint64_t)];
};

enum activity_state {
    ACTIVITY_RUNS,
    ACTIVITY_WAITS, /* for a CPU */
    ACTIVITY_SLEEPS,
    ACTIVITY_ENDED,
};

struct active_thread {
    uint64_t key; /* the tid */
    uint64_t time;
    uint64_t stack_pointer; /* 0 if none was seen */
    int32_t pid, cpu;
    enum activity_state state;
    unsigned rank; /* of activity_threads */
};

struct active_cpu {
    uint64_t key;
    uint64_t time;
    int32_t pid, tid; /* that ran last */
    bool is_busy;
    size_t sample_count; /* so far */
    struct recent_sample *samples;
};

/* A zeroed one is ready. */
struct activity {
    struct table threads, cpus;
    uint64_t now;      /* the latest time seen */
    uint64_t cpu_time; /* of all threads, in ns */
    uint64_t swaps;    /* switches straight from one of them to another */
};

void activity_free(struct activity *activity);

/* A pid of -1 stands for the thread that ran last on the CPU. `register_count` is 0 unless the sample has
 * those of USER_REGISTERS. */
void activity_see_sample(struct activity *activity, const struct sample *sample, bool in_user_code,
                         unsigned register_count);
void activity_see_stack(struct activity *activity, int32_t tid, uint64_t stack_pointer);
/* Takes each SWITCH, SWITCH_CPU_WIDE and EXIT record. */
void activity_see_switch(struct activity *activity, const struct record *record, struct record_stamp stamp);

/* For a thread's record, before it is seen: since when the thread is known to have run. */
uint64_t activity_running_since(const struct activity *activity, int32_t tid, uint64_t time);

struct active_threads {
    VEC(struct active_thread) list;
};

/* Replaces `out` with those that ran lately, in the order in which they are likely to run once the recorder
 * has left `own_cpu`. */
void activity_threads(struct activity *activity, int32_t own_cpu, struct active_threads *out);
