/* Where the tasks of a recording by the timer spent their CPU time. It decodes no instruction. */
#pragma once

#include "decode/trace.h"

/* Times are in ns. */
struct instruction_time {
    struct {
        struct place place;  /* where the interrupt came, so after the instruction that took the time */
        struct place caller; /* holds only in a function's first instructions; zeroed if none is in sight */
    } key;
    uint64_t time;
    /* The part in which no register had changed since the thread's last sample. Only a recording that keeps
     * the program's data can tell. */
    uint64_t unchanged_time;
};

struct thread_time {
    uint64_t key; /* the tid */
    uint64_t time;
    uint64_t registers; /* a hash of those in its last sample */
};

/* A zeroed one is empty. */
struct time_profile {
    struct table instructions, threads;
    struct bitset cpus;
    uint64_t samples, time;
    struct time_range span;
    int32_t busiest_cpu;
    uint64_t busiest_cpu_time;
};

/* Fills a zeroed profile. Fails only if the file cannot be read. */
bool time_profile_read(struct time_profile *profile, const struct trace *trace, struct error *error);
void time_profile_free(struct time_profile *profile);
