/* What decode/trace.c asks of each sampler's decoder, and what it offers them. */
#pragma once

#include "decode/trace.h"

enum {
    CHAIN_WORDS = 32768, /* a sample begins with at least half of them free: twice the longest chain */
};

/* One thread's part of one pass. */
struct decode_worker {
    const struct trace *trace;
    const struct scan *scan;
    unsigned index;
    struct resolver *resolver;
    struct read_buffer buffer;
    struct cursor chunk; /* that samples_read has put there */
    struct error error;
    uint64_t bad_samples; /* too short for their event, or of no known event */

    struct access batch[BATCH_SIZE];
    size_t batch_count;
    uint64_t *chain_words;
    size_t chain_used;
    struct pass *pass;
    struct time_range *times; /* of the piece, if the scan learns them */
    struct recent_events recent_events;
};

struct decoder {
    /* Whether the recording is this decoder's. They are asked in the order of the table in trace.c. */
    bool (*accepts)(const struct recording *recording);
    /* Fills trace->sampler and trace->decoder_state. State by worker is an array of trace->jobs there. */
    bool (*open)(struct trace *trace, struct error *error);
    /* The pieces of the recording that can be decoded apart from each other. */
    size_t (*piece_count)(const struct trace *trace);
    /* Adds one piece's accesses to the worker's batch. False, with worker->error, if it cannot be read. */
    bool (*decode)(struct decode_worker *worker, size_t piece);
    /* Optional. After each whole pass, on the calling thread: the place for notes. */
    void (*finish_pass)(struct trace *trace);
    /* Optional. Called even if `open` failed. */
    void (*close)(struct trace *trace);
};

extern const struct decoder pmu_decoder;
extern const struct decoder spe_decoder;
extern const struct decoder timer_decoder;

/* A pass that ignores the filter and notes nothing, for a decoder that must look ahead in `open`. */
bool trace_scan_unfiltered(struct trace *trace, const struct scan *scan, struct error *error);

/* Hands the batch to the visitor, and empties it. */
void decode_flush(struct decode_worker *worker);

/* Room for one sample's accesses, at most BATCH_SIZE. Fill some, then add their number to batch_count. */
static inline struct access *decode_reserve(struct decode_worker *worker, size_t count)
{
    if (worker->batch_count + count > BATCH_SIZE)
        decode_flush(worker);
    return &worker->batch[worker->batch_count];
}

/* For decoders of SAMPLE records, whose pieces are the recording's chunks. */

size_t samples_piece_count(const struct trace *trace);

/* Decodes a chunk whose samples bring their own address and data source. */
bool samples_decode(struct decode_worker *worker, size_t piece);

/* Reads a chunk. Take its samples with samples_next until that is false. */
bool samples_read(struct decode_worker *worker, size_t piece, struct cursor *chunk);

/* Reserves `room` accesses and fills the first with all that the next sample says itself, its call chain
 * included; the caller adds to batch_count. NULL at the end of the chunk. */
struct access *samples_next(struct decode_worker *worker, struct cursor *chunk, size_t room,
                            struct sample *sample);
