/* A recording opened as accesses. Above this, no code knows which sampler ran, only what it can tell. */
#pragma once

#include "code/bytes.h"
#include "decode/access.h"
#include "decode/filter.h"
#include "decode/listeners.h"
#include "decode/overhead.h"
#include "decode/snoops.h"
#include "target/heap.h"
#include "target/resolver.h"
#include "target/side_file.h"

/* What a recording's accesses can tell. */
struct sampler {
    const char *name;        /* "pmu", "spe" or "timer" */
    const char *extra_event; /* one that perf lists beside the recorded ones, or NULL */
    /* Of an access's cost: "cycles" of "load latency", "ns" of "CPU time". NULL if accesses have none. */
    const char *cost_unit, *cost_words;
    const char *snoop_words; /* "HITM" or "peer snoop"; NULL if it cannot see snoops at all */
    bool has_addresses;
    bool has_data_sources;
    bool has_stores;
    bool stores_are_free; /* they have no cost, so they are counted apart */
    bool has_times;
    bool has_whole_chains; /* and not just what a short copy of the stack gives */
    bool has_phys;
    bool only_software;  /* page faults and the like, whose addresses are no sample of the accesses */
    bool only_l3_misses; /* so a line that moves between cores with one L3 is not seen */
    bool cost_is_time;   /* else it is load latency */
    bool decodes_code;   /* addresses come from the instructions, so it also tells when there was no access */
    bool omits_kernel;   /* the samples leave out a part of the time that costs are shares of */
};

/* Each job has tables of its own, and beyond this many the memory grows faster than the speed. */
enum {
    DEFAULT_JOB_LIMIT = 16
};

struct trace_options {
    const char *path;
    char *held_recording,
        *held_sides[SIDE_FILE_COUNT]; /* to open instead of `path` and its side files; or NULL */
    struct symbols_options symbols;
    struct filter filter;
    unsigned line_size; /* 0: as recorded, else as usual for the architecture */
    unsigned jobs;      /* 0: one for each CPU, up to DEFAULT_JOB_LIMIT */
    struct progress progress;
    bool tallies_snoops;  /* for trace->snoops */
    bool verbose;         /* notes of level NOTE_DETAIL are shown, so they are worth some work */
    bool keeps_distorted; /* the samples that watchpoints distorted, which perf shows too */
};

struct trace {
    struct recording *recording;
    struct target *target;
    struct symbols *symbols;
    struct code_store code;
    struct heap *heap; /* NULL without a log from --heap */
    struct overhead overhead;
    /* Just those that a scan would visit; or NULL, and then it takes a scan. A user may take them over. */
    struct snoops *snoops;
    struct notes *notes;
    struct sampler sampler;
    unsigned line_size;
    unsigned jobs;

    const struct trace_options *options;
    bool is_filtered;
    struct time_range span;         /* of all samples, if the filter needs it */
    struct time_range *piece_times; /* of each piece's accesses, or NULL */
    const struct decoder *decoder;
    void *decoder_state;
};

/* How many threads the options ask for. */
unsigned trace_jobs(const struct trace_options *options);

/* Opens any recording, even one without addresses. `options` and `notes` must outlive the trace. */
struct trace *trace_open(const struct trace_options *options, struct notes *notes, struct error *error);
void trace_close(struct trace *trace);

#define AUTO_TRACE CLEANUP(trace_close_indirect)
static inline void trace_close_indirect(struct trace **trace)
{
    trace_close(*trace);
}

/* Whether the filter lets through what a task did at a time. */
bool trace_admits(const struct trace *trace, const struct record_stamp *stamp);

/* Fails, with the next step, if the samples have no data addresses. */
bool trace_require_addresses(const struct trace *trace, struct error *error);

enum {
    BATCH_SIZE = 256 /* the most accesses that a visitor gets at once */
};

/* One pass over all accesses that the filter lets through. */
struct scan {
    const char *phase; /* for the progress bar */
    /* Called on trace->jobs threads at once; `worker` is below that, and `resolver` is the worker's own.
     * Which worker gets which batch varies, so keep state by worker and merge it. Returns false to end the
     * pass. */
    bool (*visit)(void *context, unsigned worker, struct resolver *resolver, const struct access *accesses,
                  size_t count);
    void *context;
    bool in_order;           /* only worker 0, in the file's order */
    bool chains;             /* fill in the call chains: the sampled instruction, then its callers */
    bool chains_as_recorded; /* as perf shows them: from where the interrupt came, which may be later */
    bool snoops_only;        /* a decoder may leave out the other accesses */
    /* If not NULL, a sampler that `decodes_code` asks it before it does so, and leaves out what is not
     * wanted. */
    bool (*wants)(void *context, unsigned worker, const struct access *sample);
    /* If not NULL, a part of the recording may be left unread if nothing is wanted between its first and last
     * time. Those are known after a scan that `learns_times`, which must have no `wants`. */
    bool (*wants_times)(void *context, struct time_range times);
    bool learns_times;
    const struct listener *listeners; /* MOST_LISTENERS of them, or NULL */
};

/* Notes what could not be decoded. Fails only if the file cannot be read. */
bool trace_scan(struct trace *trace, const struct scan *scan, struct error *error);
