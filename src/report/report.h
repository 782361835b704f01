/* The numbers of `perf c2c report`: totals, the lines with the most costly snoops, and each line's rows. */
#pragma once

#include "decode/trace.h"
#include "report/call_graph.h"
#include "report/counters.h"

/* Which snoops choose and order the lines. */
enum display {
    DISPLAY_DEFAULT, /* peer for AArch64, else total */
    DISPLAY_TOTAL,
    DISPLAY_LOCAL,
    DISPLAY_REMOTE,
    DISPLAY_PEER,
    DISPLAY_COUNT,
};

/* Bits: what tells a line's rows apart, besides the offset. */
enum coalesce {
    COALESCE_PID = 1,
    COALESCE_TID = 2,
    COALESCE_CODE = 4,
    COALESCE_OBJECT = 8,
};

struct report_options {
    enum display display;
    unsigned coalesce;
    enum call_order call_order;
    bool show_all;     /* every sampled line, and not only those with a thousandth of the snoops */
    bool totals_only;  /* no lines */
    bool double_lines; /* take each aligned pair of lines as one */
    bool by_phys;      /* tell lines apart by physical address */
    bool source_lines;
    bool node_shares; /* count the snoops and stores of each row by node */
};

/* What lines and rows both have. */
struct report_usage {
    struct report_counters counters;
    uint64_t period;
    uint64_t physical_lines;
    struct bitset memory_nodes; /* by id */
    uint16_t regions;           /* of source_region_bit */
};

/* A row's samples on the CPUs of one node. */
struct node_share {
    int position; /* as in target/target.h */
    uint64_t snoops, stores;
};

/* The samples of a line that agree in their offset and in what `coalesce` names. */
struct report_row {
    struct report_usage usage;
    unsigned offset;
    uint64_t mean_cycles[MEAN_COUNT];
    uint64_t load_cycles; /* the sum */
    struct bitset cpus;
    VEC(struct node_share) nodes;  /* in order of position */
    const struct call_node *calls; /* the root, or NULL */

    /* Of the earliest sample. */
    int32_t pid, tid;
    uint64_t ip;
    struct place code;
    char level;              /* perf's letter for the CPU's mode */
    const char *thread;      /* its name at the latest sample, or NULL */
    struct symbol symbol;    /* the name is NULL if unknown */
    const char *source_line; /* "file.c:12", or perf's stand-in; NULL unless asked for */
};

struct report_line {
    struct report_usage usage; /* with the rows that are left out */
    size_t index;
    uint64_t address; /* at which its earliest sample saw it */
    struct memory_key key;
    /* Those with a store or a displayed snoop, by offset and then by snoops. */
    VEC(struct report_row) rows;
};

struct report {
    struct trace *trace;
    struct report_options options; /* without DISPLAY_DEFAULT */
    enum report_counter snoops;    /* the displayed ones */
    unsigned line_size;
    struct report_counters total;
    struct report_counters shared; /* of all lines with a HITM or a peer snoop */
    uint64_t shared_line_count;
    VEC(struct report_line) lines; /* most snoops first */
    struct arena arena;
};

/* The trace must outlive the report. */
struct report *report_build(struct trace *trace, const struct report_options *options, struct error *error);
void report_free(struct report *report);
