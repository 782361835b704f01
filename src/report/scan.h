/* The passes behind a report. The first finds the lines with snoops, unless the trace knows them; the second
 * tallies every sample, and gathers detail for the lines that will be shown. What each worker has gathered
 * merges in any order. */
#pragma once

#include "report/report.h"

/* Counters that are added all at once. They are emptied into wide ones before they can overflow. */
struct short_counters {
    uint8_t stored __attribute__((vector_size(32), aligned(8)));
};
_Static_assert(COUNTER_STORED <= 32, "short_counters has room for all");

/* A worker's samples of one kind (report/counters.h). */
struct kind_tally {
    uint64_t key;
    uint64_t count;
    uint64_t unmapped; /* those whose data or code perf would not find in a mapping */
    uint64_t hidden;   /* those on shared lines that are not shown */
    enum mean mean;
    uint16_t regions;
    uint64_t snoops; /* the displayed ones of one sample */
    struct short_counters short_sample;
    struct report_counters sample;
};

/* The members that `coalesce` leaves out are 0. */
struct row_key {
    struct memory_key byte;
    uint64_t code; /* the address, or else the image's index plus one */
    uint64_t task; /* the pid above the tid */
};

struct first_sample {
    uint64_t time, addr, ip;
    int32_t pid, tid;
    uint8_t cpumode;
};

enum {
    LOW_CPUS = 128
};

struct latency {
    uint64_t loads, cycles;
};

/* One worker's samples of one row. It heads a list in each of the worker's later tables. A link there is an
 * entry's index plus one, and 0 ends the list. */
struct partial_row {
    struct row_key key;
    /* What each sample changes comes first, in few cache lines. The scan ends by emptying the next three. */
    struct short_counters recent;
    uint32_t short_latencies[MEAN_COUNT + 1];
    uint64_t low_cpus[LOW_CPUS / 64];
    uint64_t period, last_time;
    uint64_t last_physical_line; /* plus one */
    uint16_t regions;
    bool on_shared_line;
    uint32_t chains;
    struct first_sample first;

    uint32_t nodes, physical_lines;
    struct bitset cpus;
    struct latency latencies[MEAN_COUNT + 1]; /* the last takes what is no load */
    struct report_counters counters;
};

struct row_node {
    uint64_t key; /* the row above the node's position */
    uint64_t snoops, stores;
    uint32_t next;
};

struct row_physical_line {
    struct {
        uint64_t row, address;
    } key;
    uint32_t next;
};

struct row_chain {
    struct {
        uint64_t row_and_pid, hash;
    } key;
    struct call_chain chain;
    uint32_t next;
};

enum {
    RECENT_KIND_BITS = 10,
    RECENT_KINDS = 1 << RECENT_KIND_BITS,
};

struct gathered {
    struct table kinds, rows, nodes, physical_lines, chains;
    uint32_t recent_kinds[RECENT_KINDS]; /* by a hash of the kind: where in `kinds` it may be */
    struct arena arena;
    uint64_t without_phys; /* samples that --phys has to leave out of every line */
    char apart[128];       /* keeps two workers off one cache line */
};

/* Sets the report's shared_line_count, and fills one `gathered` for each of the trace's jobs. */
bool report_scan(struct report *report, struct gathered *by_worker, struct error *error);
void gathered_free(struct gathered *gathered);

/* By time first. */
int first_sample_compare(const struct first_sample *a, const struct first_sample *b);
