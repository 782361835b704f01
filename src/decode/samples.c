/* SAMPLE records as accesses, as far as the record itself goes. */
#include "base/bounds.h"
#include "decode/decoder.h"

size_t samples_piece_count(const struct trace *trace)
{
    return trace->recording->chunks.count;
}

bool samples_read(struct decode_worker *worker, size_t piece, struct cursor *chunk)
{
    const struct recording *recording = worker->trace->recording;
    return recording_read(recording, recording->chunks.items[piece], &worker->buffer, chunk, &worker->error);
}

static void copy_chain(struct decode_worker *worker, const struct sample *sample, bool swap,
                       struct access *access)
{
    uint64_t *chain = worker->chain_words + worker->chain_used;
    uint32_t length = 0;
    for (; length < sample->chain_length; length++) {
        chain[length] = load_u64(sample->chain + 8 * (size_t)length, swap);
        if (chain[length] == CHAIN_CONTEXT_USER_DEFERRED)
            break; /* a cookie follows, and no addresses */
    }
    worker->chain_used += length;
    access->chain = chain;
    access->chain_length = length;
}

struct access *samples_next(struct decode_worker *worker, struct cursor *chunk, size_t room,
                            struct sample *sample)
{
    const struct recording *recording = worker->trace->recording;
    struct record record;
    while (record_next(chunk, &record)) {
        if (record.type != PERF_RECORD_SAMPLE)
            continue;
        const struct event *event = recording_sample_event(recording, record.body);
        if (!event || !event_read_sample(event, record.body, sample) || sample->cpu < -1 ||
            sample->cpu >= MAX_CPUS) {
            worker->bad_samples++;
            continue;
        }
        if (worker->chain_used > CHAIN_WORDS / 2)
            decode_flush(worker);
        struct access *access = decode_reserve(worker, room);
        bool has_period = event->attr.sample_type & PERF_SAMPLE_PERIOD;
        *access = (struct access){
            .time = sample->time,
            .ip = sample->ip,
            .addr = sample->addr,
            .phys = sample->phys,
            .data_src = sample->data_src,
            .period = has_period ? sample->period : event->attr.sample_period,
            .cost = sample->weight,
            .pid = sample->pid,
            .tid = sample->tid,
            .cpu = sample->cpu,
            .event = event->index,
            .cpumode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK,
        };
        if (worker->scan->chains)
            copy_chain(worker, sample, chunk->swap, access);
        return access;
    }
    return NULL;
}
