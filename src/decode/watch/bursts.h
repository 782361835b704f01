/* What the watchpoints saw. For a short time, a burst, the CPU's debug registers report every use of a few
 * words of one line, by the threads that ran. Each use is a hit. Hits are no samples: no scan shows them. */
#pragma once

#include "decode/trace.h"
#include "perfdata/burst_record.h"

struct burst {
    /* Between these, every word was armed on every watched thread, none had run out of hits, and the recorder
     * was asleep. No other thread of the process ran, unless more did at once than can be armed. */
    uint64_t begin, end;
    uint64_t hit_cost; /* the ns for which one hit holds its thread up, as measured in this run */
    /* The line was drawn because this instruction of this thread was sampled at `words[0]`. */
    int32_t pid, tid;
    uint64_t ip;
    /* Each is WATCHED_WORD_SIZE bytes, at its address in process `pid`. Another process may have the line at
     * another address, which its hits then show. */
    uint64_t words[BURST_WORDS];
    size_t word_count;
    const int32_t *tids; /* of the watched threads, with hits or without */
    size_t thread_count;
    /* Those from `begin` to `end`, in order of time. Each has time, pid, tid, cpu, stack, the `ip` of the
     * instruction that made it, and its `op`, which is 0 in the rare case that the instruction is unknown. A
     * jump or a return is given its target's `ip`, and so is a call where the stack was not copied. With
     * ORIGIN_REGISTERS, `addr` and `size` are the instruction's own, and may reach beyond the words. With
     * ORIGIN_INFERRED they are the watched word's, of which it used some part. Cost and period are 0. */
    const struct access *hits;
    size_t hit_count;
};

struct burst_scan {
    /* The burst is valid until it returns. Returns false to end the pass. */
    bool (*visit)(void *context, struct resolver *resolver, const struct burst *burst);
    void *context;
    bool chains; /* fill in the hits' call chains, as a scan does */
};

/* Whether the recording has any burst. */
static inline bool bursts_exist(const struct trace *trace)
{
    return trace->recording->bursts.count;
}

/* Visits each burst once, in order of time, on the calling thread, and reads nothing else of the file. The
 * trace's filter removes hits and threads; a burst that begins or ends outside its times is left out. Fails
 * only if the file cannot be read. */
bool bursts_scan(struct trace *trace, const struct burst_scan *scan, struct error *error);
