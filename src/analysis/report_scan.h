/* The two passes behind a report. The first finds the lines with snoops; the second tallies every sample, and
 * gathers detail for the lines that will be shown. What each worker has gathered merges in any order. */
#pragma once

#include "analysis/report.h"

/* How many samples there were of one kind (analysis/counters.h), outside the lines that are shown. */
struct kind_tally {
    uint64_t key; /* the kind, with KIND_SHARED_LINE */
    uint64_t count;
};

#define KIND_SHARED_LINE (UINT64_C(1) << 61)

/* The members that `coalesce` leaves out are 0. */
struct row_key {
    struct memory_key byte;
    uint64_t code; /* the address, or else the image's index plus one */
    int32_t pid, tid;
};

struct first_sample {
    uint64_t time, addr, ip;
    int32_t pid, tid;
    uint8_t cpumode;
};

/* One worker's samples of one row. It heads a list in each of the worker's other tables. A link there is an
 * entry's index plus one, and 0 ends the list. */
struct partial_row {
    struct row_key key;
    uint64_t period, last_time, last_physical_line;
    struct bitset cpus;
    uint32_t tallies, physical_lines, chains;
    struct first_sample first;
};

struct row_tally {
    struct {
        uint64_t kind;
        uint32_t row;
        int32_t node;
    } key;
    uint64_t count, cycles;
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
        uint64_t hash;
        uint32_t row;
        int32_t pid;
    } key;
    struct call_chain chain;
    uint32_t next;
};

struct gathered {
    struct table kinds, rows, tallies, physical_lines, chains;
    struct arena arena;
    uint64_t without_phys; /* samples that --phys has to leave out of every line */
    char apart[128];       /* keeps two workers off one cache line */
};

/* Sets the report's shared_line_count, and fills one `gathered` for each of the trace's jobs. */
bool report_scan(struct report *report, struct gathered *by_worker, struct error *error);
void gathered_free(struct gathered *gathered);

/* By time first. */
int first_sample_compare(const struct first_sample *a, const struct first_sample *b);
