#include "base/bounds.h"
#include "perfdata/burst_record.h"
#include "perfdata/inner_log.h"
#include "perfdata/kept_address.h"
#include "perfdata/lock_answer.h"
#include "perfdata/reader.h"
#include "perfdata/sleep_poll.h"

#include <inttypes.h>

enum {
    WINDOW_SIZE = 128 * 1024, /* holds any record, and stays in the L2 cache */
    PEEK_SIZE = 512,          /* after AUX data, which more AUX data usually follows */
    CHUNK_SIZE = 128 * 1024,
    EVENT_UPDATE_NAME = 2,
};

/* A walk over the records of one range of one file. */
struct walk {
    struct reader *reader;
    int fd;
    uint64_t offset, end; /* `offset` is that of the next record */
    uint8_t *window;
    size_t read_size;
    struct extent chunk;               /* the one being collected, or empty */
    struct decompressor *decompressor; /* NULL inside compressed data */
    struct sample_run *runs;           /* NULL until they are looked for; zeroed as they are taken */
    size_t run_count, next_run;
};

static void end_chunk(struct walk *walk)
{
    if (walk->chunk.size)
        VEC_PUSH(&walk->reader->recording->chunks, walk->chunk);
    walk->chunk.size = 0;
}

static void add_to_chunk(struct walk *walk, uint64_t start, uint64_t end)
{
    if (!walk->chunk.size || end - walk->chunk.offset > CHUNK_SIZE) {
        end_chunk(walk);
        walk->chunk.offset = start;
    }
    walk->chunk.size = (uint32_t)(end - walk->chunk.offset);
}

static void keep(struct recording *recording, struct record record)
{
    size_t size = cursor_left(&record.body);
    record.body = cursor_over(arena_copy(&recording->arena, record.body.at, size), size, recording->swap);
    VEC_PUSH(&recording->side_records, (struct side_record){ record, { 0, -1, -1, -1 } });
}

static void note_damage(struct walk *walk, const char *what)
{
    struct recording *recording = walk->reader->recording;
    if (!recording->incomplete)
        notes_add(walk->reader->notes, NOTE_WARNING, "%s: %s at byte %" PRIu64 "%s; using what comes before",
                  recording->name, what, walk->offset, walk->decompressor ? "" : " of its decompressed data");
    recording->incomplete = true;
    walk->offset = walk->end;
}

/* Steps over bytes that follow a record but are not counted in its size. Returns how many are there. */
static uint64_t skip_payload(struct walk *walk, uint64_t size)
{
    end_chunk(walk);
    walk->read_size = PEEK_SIZE;
    uint64_t left = walk->end - walk->offset;
    if (size > left)
        note_damage(walk, "the file is cut off in the trace data that begins");
    else
        walk->offset += size;
    return MIN(size, left);
}

static bool add_aux_buffer(struct walk *walk, struct cursor body)
{
    struct aux_buffer buffer = { .bytes = { .fd = walk->fd, .offset = walk->offset } };
    uint64_t size = cursor_u64(&body);
    buffer.stream_offset = cursor_u64(&body);
    buffer.reference = cursor_u64(&body);
    buffer.ring = cursor_u32(&body);
    buffer.tid = (int32_t)cursor_u32(&body);
    buffer.cpu = (int32_t)cursor_u32(&body);
    if (body.overrun)
        return reader_reject(walk->reader, "the AUXTRACE record before byte %" PRIu64 " is too short",
                             walk->offset);
    if (size > MAX_AUX_BUFFER_BYTES)
        return reader_reject(walk->reader, "an AUX buffer claims %" PRIu64 " bytes, and the limit is %d",
                             size, MAX_AUX_BUFFER_BYTES);
    if (buffer.cpu < -1 || buffer.cpu >= MAX_CPUS)
        return reader_reject(walk->reader, "an AUX buffer claims CPU %d, and the limit is %d", buffer.cpu,
                             MAX_CPUS);
    buffer.bytes.size = (uint32_t)skip_payload(walk, size);
    VEC_PUSH(&walk->reader->recording->aux_buffers, buffer);
    return true;
}

static bool add_event(struct reader *reader, struct cursor body)
{
    struct cursor fields = body;
    cursor_u32(&fields);
    uint32_t size = cursor_u32(&fields);
    size = size ? size : PERF_ATTR_SIZE_VER0;
    const uint8_t *attr = cursor_take(&body, 1, size);
    if (!attr || size < PERF_ATTR_SIZE_VER0)
        return reader_reject(reader, "an event claims a size of %u bytes", size);
    return reader_add_event(reader, attr, size, body);
}

static void update_event(struct recording *recording, struct cursor body)
{
    uint64_t kind = cursor_u64(&body);
    struct event *event = reader_find_event(recording, cursor_u64(&body));
    if (event && kind == EVENT_UPDATE_NAME && cursor_left(&body))
        event->name = arena_strndup(&recording->arena, (const char *)body.at, cursor_left(&body));
}

static bool decompress(struct walk *walk, struct record record)
{
    if (!walk->decompressor)
        return reader_reject(walk->reader, "it has compressed records inside compressed records");
    if (record.type == RECORD_COMPRESSED2) {
        uint64_t size = cursor_u64(&record.body);
        if (size > cursor_left(&record.body))
            return reader_reject(walk->reader,
                                 "the compressed record before byte %" PRIu64 " is shorter than it claims",
                                 walk->offset);
        record.body.end = record.body.at + size;
    }
    return decompressor_feed(walk->decompressor, walk->reader, record.body);
}

/* Any record but a sample. walk->offset is already past it. */
static bool visit(struct walk *walk, struct record record)
{
    struct reader *reader = walk->reader;
    switch (record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
    case PERF_RECORD_AUX:
    case PERF_RECORD_ITRACE_START:
    case PERF_RECORD_KSYMBOL:
    case PERF_RECORD_LOST_SAMPLES:
    case RECORD_AUXTRACE_INFO:
    case RECORD_TIME_CONV:
        keep(reader->recording, record);
        return true;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        if (reader->recording->record_counts[RECORD_AUXTRACE_INFO])
            keep(reader->recording, record);
        return true;
    case PERF_RECORD_LOST:
        cursor_u64(&record.body);
        reader->ring_losses += cursor_u64(&record.body);
        return true;
    case RECORD_ATTR:
        return add_event(reader, record.body);
    case RECORD_EVENT_UPDATE:
        update_event(reader->recording, record.body);
        charged_time_read(record.body, &reader->recording->charged);
        inner_log_read(record, INNER_LOG_CODE, &reader->recording->code_log);
        inner_log_read(record, INNER_LOG_KERNEL, &reader->recording->kernel_copy);
        kept_addresses_read(record, &reader->recording->kept_addresses);
        reader->recording->has_polls |= sleep_poll_read(record, &(struct sleep_poll){ 0 }) ||
                                        lock_answer_read(record, &(struct lock_answer){ 0 });
        return true;
    case RECORD_BUILD_ID:
        return features_read_build_id(reader, record);
    case RECORD_FEATURE: {
        uint64_t bit = cursor_u64(&record.body);
        return features_read(reader, bit, record.body);
    }
    case RECORD_TRACING_DATA:
        skip_payload(walk, ((uint64_t)cursor_u32(&record.body) + 7) / 8 * 8);
        return true;
    case RECORD_AUXTRACE:
        return add_aux_buffer(walk, record.body);
    case RECORD_COMPRESSED:
    case RECORD_COMPRESSED2:
        return decompress(walk, record);
    default:
        return true;
    }
}

/* Shows the observer the samples that have come in a row. */
static void show_samples(const struct reader *reader, struct cursor *samples)
{
    if (cursor_left(samples) && reader_is_observed(reader))
        reader->observer->see(reader->observer, 0, reader->recording, *samples);
    samples->at = samples->end;
}

/* Visits the whole records of a window that begins at walk->offset. */
static bool walk_window(struct walk *walk, struct cursor window)
{
    uint64_t *counts = walk->reader->recording->record_counts;
    struct cursor samples = cursor_over(window.at, 0, window.swap);
    struct record record;
    while (record_next(&window, &record)) {
        uint64_t start = walk->offset;
        uint64_t end = start + RECORD_HEADER_SIZE + cursor_left(&record.body);
        walk->offset = end;
        counts[MIN(record.type, RECORD_TYPE_LIMIT)]++;
        if (record.type == PERF_RECORD_SAMPLE || record.type == RECORD_EVENT_UPDATE ||
            record_shows_scheduling(record.type))
            add_to_chunk(walk, start, end);
        if (record.type == PERF_RECORD_SAMPLE) {
            samples.end = window.at;
            continue;
        }
        show_samples(walk->reader, &samples);
        bursts_index(walk->reader->recording, record,
                     (struct extent){ walk->fd, (uint32_t)(end - start), start });
        if (!visit(walk, record))
            return false;
        if (!cursor_take(&window, walk->offset - end, 1))
            break;
        samples.at = samples.end = window.at;
    }
    show_samples(walk->reader, &samples);
    return true;
}

/* Leaps over the runs that begin where the walk is. Returns how far it may read before the next one. */
static uint64_t take_runs(struct walk *walk)
{
    struct recording *recording = walk->reader->recording;
    for (; walk->next_run < walk->run_count; walk->next_run++) {
        struct sample_run *run = &walk->runs[walk->next_run];
        if (run->offset > walk->offset)
            return run->offset - walk->offset;
        if (run->offset < walk->offset)
            continue;
        end_chunk(walk);
        VEC_PUSH(&recording->chunks, (struct extent){ walk->fd, run->size, run->offset });
        recording->record_counts[PERF_RECORD_SAMPLE] += run->samples;
        recording->record_counts[RECORD_FINISHED_ROUND] += run->rounds;
        recording->record_counts[PERF_RECORD_SWITCH] += run->switches;
        recording->record_counts[PERF_RECORD_SWITCH_CPU_WIDE] += run->cpu_switches;
        walk->offset += run->size;
        *run = (struct sample_run){ 0 };
    }
    return walk->end - walk->offset;
}

/* Reads and visits at most `limit` bytes. */
static bool step(struct walk *walk, uint64_t limit)
{
    struct reader *reader = walk->reader;
    uint64_t start = walk->offset;
    const uint64_t *counts = reader->recording->record_counts;
    uint64_t samples = counts[PERF_RECORD_SAMPLE];
    size_t side_records = reader->recording->side_records.count;
    size_t wanted = MIN(walk->read_size, limit);
    bool peeked = wanted < MIN(WINDOW_SIZE, walk->end - start);
    if (!reader_read(reader->recording, walk->fd, walk->window, wanted, start, reader->error))
        return false;
    walk->read_size = WINDOW_SIZE;
    if (!walk_window(walk, cursor_over(walk->window, wanted, reader->recording->swap)))
        return false;

    if (walk->offset == start && !peeked) {
        bool too_small = wanted >= RECORD_HEADER_SIZE &&
                         load_u16(walk->window + 6, reader->recording->swap) < RECORD_HEADER_SIZE;
        note_damage(walk, too_small ? "a record is damaged" : "the file is cut off in the record");
    } else if (walk->offset == start && wanted == limit) {
        walk->next_run++; /* it was guessed to begin inside this record */
    }
    bool only_samples = counts[PERF_RECORD_SAMPLE] > samples &&
                        reader->recording->side_records.count == side_records && !peeked &&
                        !counts[RECORD_AUXTRACE_INFO];
    if (only_samples && !walk->runs && reader->jobs > 1)
        walk->runs = runs_find(reader, walk->fd, walk->offset, walk->end, &walk->run_count);
    return true;
}

static bool walk_range(struct reader *reader, int fd, uint64_t offset, uint64_t size,
                       struct decompressor *decompressor)
{
    AUTO_FREE uint8_t *window = xmalloc(WINDOW_SIZE);
    struct walk walk = { reader, fd, offset, offset + size, window, WINDOW_SIZE, { .fd = fd }, decompressor };
    bool done = true;
    for (uint64_t limit; done && (limit = take_runs(&walk));) {
        progress_update(reader->progress, "indexing", walk.offset - offset, size);
        done = step(&walk, limit);
    }
    end_chunk(&walk);
    for (size_t i = 0; i < walk.run_count && reader->observer; i++)
        if (walk.runs[i].offset)
            reader->observer->abandoned = true; /* it has seen a wrong guess */
    free(walk.runs);
    return done;
}

bool index_records(struct reader *reader, int fd, uint64_t offset, uint64_t size)
{
    CLEANUP(decompressor_free) struct decompressor decompressor = { 0 };
    uint64_t spooled = reader->spool_size;
    return walk_range(reader, fd, offset, size, &decompressor) &&
           (reader->spool_size == spooled ||
            walk_range(reader, reader->spool, spooled, reader->spool_size - spooled, NULL));
}
