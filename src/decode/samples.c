/* SAMPLE records as accesses, as far as the record itself goes. */
#include "base/bounds.h"
#include "decode/pmu/skid.h"
#include "decode/source.h"

size_t samples_piece_count(const struct trace *trace)
{
    return trace->recording->chunks.count;
}

bool samples_read(struct decode_worker *worker, size_t piece, struct cursor *chunk)
{
    const struct recording *recording = worker->trace->recording;
    return recording_read(recording, recording->chunks.items[piece], &worker->buffer, chunk, &worker->error);
}

static void copy_chain(struct decode_worker *worker, const uint8_t *words, uint32_t count, bool swap,
                       struct access *access)
{
    uint64_t *chain = worker->chain_words + worker->chain_used;
    uint32_t length = 0;
    for (; length < count; length++) {
        chain[length] = load_u64(words + 8 * (size_t)length, swap);
        if (chain[length] == CHAIN_CONTEXT_USER_DEFERRED)
            break; /* a cookie follows, and no addresses */
    }
    worker->chain_used += length;
    access->chain = chain;
    access->chain_length = length;
}

/* A locked load is the first half of an atomic update. Without branches, since loads and stores alternate at
 * random. */
static uint8_t operation(uint64_t data_src)
{
    uint8_t op = !!(data_src & PERF_MEM_S(OP, LOAD)) * ACCESS_READ |
                 !!(data_src & PERF_MEM_S(OP, STORE)) * ACCESS_WRITE;
    bool atomic = (op != 0) & !!(data_src & PERF_MEM_S(LOCK, LOCKED));
    return op | atomic * (ACCESS_READ | ACCESS_WRITE | ACCESS_ATOMIC);
}

static ALWAYS_INLINE const struct event *event_of(struct decode_worker *worker,
                                                  const struct recording *recording, struct cursor body)
{
    uint64_t id = recording_sample_id(recording, body);
    struct recent_event *recent = &worker->recent_events[id % ARRAY_SIZE(worker->recent_events)];
    if (UNLIKELY(recent->id != id || !recent->event))
        *recent = (struct recent_event){ id, recording_sample_event(recording, id) };
    return recent->event;
}

/* Passes over the samples that have none of the `wanted` bits in their data source, unless that is 0. */
static ALWAYS_INLINE struct access *next_access(struct decode_worker *worker, struct cursor *chunk,
                                                size_t room, uint64_t wanted, struct sample *sample)
{
    const struct recording *recording = worker->trace->recording;
    if (UNLIKELY(worker->chain_used > CHAIN_WORDS / 2))
        decode_flush(worker);
    struct access *access = decode_reserve(worker, room);
    struct record record;
    while (record_next(chunk, &record)) {
        if (UNLIKELY(record.type != PERF_RECORD_SAMPLE))
            continue;
        const struct event *event = event_of(worker, recording, record.body);
        if (wanted && event && !event_sample_may_have(event, record.body, wanted))
            continue;
        bool whole = event && event_read_sample(event, record.body, sample);
        if (wanted && !(whole && sample->data_src & wanted))
            continue;
        if (UNLIKELY(!whole || sample->cpu < -1 || sample->cpu >= MAX_CPUS)) {
            worker->bad_samples += !wanted;
            continue;
        }
        /* One by one, because the compiler would clear the whole of a compound literal first, and slowly. */
        access->time = sample->time;
        access->ip = sample->ip;
        access->addr = sample->addr;
        access->phys = sample->phys;
        access->data_src = sample->data_src;
        access->period = sample->period;
        access->cost = sample->weight;
        access->chain = NULL;
        access->chain_length = 0;
        access->pid = sample->pid;
        access->tid = sample->tid;
        access->cpu = sample->cpu;
        access->event = event->index;
        access->size = access->op = access->origin = access->distance = access->nearby = 0;
        access->may_stall = access->conditional = access->spins = false;
        access->cpumode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
        if (sample->chain && worker->scan->chains)
            copy_chain(worker, sample->chain, sample->chain_length, chunk->swap, access);
        return access;
    }
    return NULL;
}

struct access *samples_next(struct decode_worker *worker, struct cursor *chunk, size_t room,
                            struct sample *sample)
{
    const struct trace *trace = worker->trace;
    for (;; worker->batch_count++) {
        struct access *access = next_access(worker, chunk, room, 0, sample);
        if (!access || !trace->overhead.exists)
            return access;
        uint64_t address = overhead_address(&trace->overhead, worker->resolver,
                                            &trace->recording->events.items[access->event], sample);
        if (!address)
            return access;
        /* It needs no decoding: it goes only as far as the filter, and is then counted and removed. */
        access->ip = address;
        access->cost = access->period;
    }
}

static ALWAYS_INLINE void decode_chunk(struct decode_worker *worker, struct cursor chunk, uint64_t wanted)
{
    struct sample sample;
    for (struct access *access; (access = next_access(worker, &chunk, 1, wanted, &sample));
         worker->batch_count++) {
        access->op = operation(sample.data_src);
        access->origin = source_address_is_valid(sample.addr) ? ORIGIN_SAMPLED : ORIGIN_NO_ACCESS;
        access->may_stall = access_has_address(access);
        if (UNLIKELY(access->chain_length) && !worker->scan->chains_as_recorded)
            skid_mend_chain(worker, access);
    }
}

bool samples_decode(struct decode_worker *worker, size_t piece)
{
    struct cursor chunk;
    if (!samples_read(worker, piece, &chunk))
        return false;
    /* The usual cases get loops of their own, without the tests that constants decide. */
    uint64_t wanted = worker->scan->wanted_sources;
    if (chunk.swap)
        decode_chunk(worker, chunk, wanted);
    else if (wanted)
        decode_chunk(worker, cursor_over(chunk.at, cursor_left(&chunk), false), wanted);
    else
        decode_chunk(worker, cursor_over(chunk.at, cursor_left(&chunk), false), 0);
    return true;
}
