/* SAMPLE records as accesses, as far as the record itself goes. */
#include "decode/pmu/skid.h"
#include "decode/source.h"
#include "perfdata/burst_record.h"

size_t samples_piece_count(const struct trace *trace)
{
    return trace->recording->chunks.count;
}

bool samples_read(struct decode_worker *worker, size_t piece, struct cursor *chunk)
{
    const struct recording *recording = worker->trace->recording;
    if (!recording_read(recording, recording->chunks.items[piece], &worker->buffer, chunk, &worker->error))
        return false;
    worker->chunk = *chunk;
    return true;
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
static void describe_use(struct access *access)
{
    enum {
        UPDATE = ACCESS_READ | ACCESS_WRITE | ACCESS_ATOMIC
    };
    static const uint8_t operations[2][4] = {
        { 0, ACCESS_READ, ACCESS_WRITE, ACCESS_READ | ACCESS_WRITE },
        { 0, UPDATE, UPDATE, UPDATE },
    };
    bool locked = access->data_src & PERF_MEM_S(LOCK, LOCKED), valid = source_address_is_valid(access->addr);
    access->op = operations[locked][access->data_src / PERF_MEM_S(OP, LOAD) % 4];
    access->origin = valid ? ORIGIN_SAMPLED : ORIGIN_NO_ACCESS;
    access->may_stall = valid;
}

/* One by one, because the compiler would clear the whole of a compound literal first, and slowly. */
static ALWAYS_INLINE void copy_sample(struct access *access, const struct sample *sample,
                                      const struct event *event, uint16_t misc)
{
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
    access->distorted = misc & SAMPLE_MISC_DISTORTED;
    access->cpumode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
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
        const struct event *event = recording_event_of(recording, &worker->recent_events, record.body);
        if (wanted && event && !event_sample_may_have(event, record.body, wanted))
            continue;
        bool whole = event && event_read_sample(event, record.body, sample);
        if (wanted && !(whole && sample->data_src & wanted))
            continue;
        if (UNLIKELY(!whole || !sample_has_valid_cpu(sample))) {
            worker->bad_samples += !wanted;
            continue;
        }
        copy_sample(access, sample, event, record.misc);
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
        if (!access)
            return NULL;
        const struct event *event = &trace->recording->events.items[access->event];
        uint64_t address =
            trace->overhead.exists ? overhead_address(&trace->overhead, worker->resolver, event, sample) : 0;
        if (!address && !(access->distorted && trace->overhead.has_distorted))
            return access;
        /* It needs no decoding: it goes only as far as the filter, and is then counted and removed. */
        access->ip = address ?: access->ip;
        access->cost = event_sample_time(event, access->period);
    }
}

/* Adds samples of the usual layout, in this machine's byte order, for as long as they are like the first and
 * the batch has room. Returns where it stopped. Nearly all samples pass here, so it asks as little as it can.
 */
static NEVER_INLINE const uint8_t *decode_usual(struct decode_worker *worker, const uint8_t *at,
                                                const uint8_t *end)
{
    const struct recording *recording = worker->trace->recording;
    struct record record;
    struct cursor chunk = cursor_over(at, (size_t)(end - at), false);
    if (!record_next(&chunk, &record) || record.type != PERF_RECORD_SAMPLE)
        return at;
    const struct event *first = recording_event_of(recording, &worker->recent_events, record.body);
    if (!first || !first->layout.is_usual || cursor_left(&record.body) < first->layout.size)
        return at;

    const struct sample_layout layout = first->layout;
    const uint64_t type = first->attr.sample_type, header = record_likeness(at);
    const size_t size = (size_t)(chunk.at - at),
                 id_offset = 8 * (size_t)MAX(recording->sample_id_position, 0);
    if (id_offset >= cursor_left(&record.body))
        return at;
    const uint64_t id_mask = recording->sample_id_position < 0 ? 0 : UINT64_MAX;
    struct access *access = &worker->batch[worker->batch_count];
    const struct access *stop = access + MIN((size_t)(end - at) / size, BATCH_SIZE - worker->batch_count);
    for (; access < stop && record_likeness(at) == header; at += size, access++) {
        const uint8_t *body = at + RECORD_HEADER_SIZE;
        const struct event *event =
            recent_events_find(&worker->recent_events, load_u64(body + id_offset, false) & id_mask);
        if (!event || event->attr.sample_type != type)
            break;
        struct sample sample;
        event_read_usual_sample(event, &layout, body, &sample);
        if (!sample_has_valid_cpu(&sample))
            break;
        copy_sample(access, &sample, event, load_u16(at + 4, false));
        describe_use(access);
    }
    worker->batch_count = (size_t)(access - worker->batch);
    return at;
}

static ALWAYS_INLINE void decode_chunk(struct decode_worker *worker, struct cursor chunk, uint64_t wanted)
{
    struct sample sample;
    for (;; worker->batch_count++) {
        if (!wanted && !chunk.swap && worker->trace->recording->source_offset)
            chunk.at = decode_usual(worker, chunk.at, chunk.end);
        struct access *access = next_access(worker, &chunk, 1, wanted, &sample);
        if (!access)
            return;
        describe_use(access);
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
    uint64_t wanted = worker->scan->snoops_only ? SOURCE_SNOOP_BITS : 0;
    if (chunk.swap)
        decode_chunk(worker, chunk, wanted);
    else if (wanted)
        decode_chunk(worker, cursor_over(chunk.at, cursor_left(&chunk), false), SOURCE_SNOOP_BITS);
    else
        decode_chunk(worker, cursor_over(chunk.at, cursor_left(&chunk), false), 0);
    return true;
}
