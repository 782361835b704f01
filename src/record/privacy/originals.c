#include "record/privacy/originals.h"

#include "base/file.h"
#include "decode/timer/timer.h"

enum {
    /* Of each kind of record. That is about 35,000 samples, which show even the largest pool. */
    MOST_BYTES = 32 << 20,
    /* Decoding a new code address takes some 40 us, and a compiler has thousands that are sampled once. So
     * only stretches of code are decoded whose samples could add up to a finding. */
    STRETCH_BITS = 8,
    LEAST_SAMPLES = 8,
    LEAST_PART = 1000, /* of all samples: a tenth of what is shown by default */
};

struct stretch {
    struct place key; /* with the offset in stretches */
    uint64_t samples;
};

/* Goes through the samples that are held. */
struct held_reader {
    const struct trace *trace;
    struct resolver *resolver;
    struct recent_events events;
    struct table stretches;
    struct cursor rest;

    const struct event *event;
    struct sample original, blanked;
};

void originals_free(struct originals *originals)
{
    text_free(&originals->samples);
    text_free(&originals->side_band);
}

static struct cursor records_of(const struct text *text)
{
    return cursor_over(text_string(text), text->length, false);
}

static bool next_pair(struct cursor *rest, struct record *original, struct record *blanked)
{
    return record_next(rest, original) && record_next(rest, blanked);
}

static void drop_every_second(struct text *samples)
{
    struct cursor rest = records_of(samples);
    size_t length = 0;
    for (struct record first, last; next_pair(&rest, &first, &last); next_pair(&rest, &first, &last)) {
        const uint8_t *start = first.body.at - RECORD_HEADER_SIZE;
        memmove(samples->chars + length, start, (size_t)(rest.at - start));
        length += (size_t)(rest.at - start);
    }
    text_cut(samples, length);
}

/* Once the side band is full, later mappings are unknown, so later samples could be misread. */
static bool is_full(const struct originals *originals)
{
    return originals->side_band.length >= MOST_BYTES;
}

bool originals_hold_sample(struct originals *originals, const uint8_t *record, size_t size)
{
    if (is_full(originals) || originals->offered++ % (UINT64_C(1) << originals->shift))
        return false;
    if (originals->samples.length + 2 * size >= MOST_BYTES) {
        drop_every_second(&originals->samples);
        originals->shift++;
    }
    text_append(&originals->samples, (const char *)record, size);
    return true;
}

void originals_hold_blanked(struct originals *originals, const uint8_t *record, size_t size)
{
    text_append(&originals->samples, (const char *)record, size);
}

void originals_hold_side_band(struct originals *originals, const uint8_t *record, size_t size)
{
    if (!is_full(originals))
        text_append(&originals->side_band, (const char *)record, size);
}

/* The stretch of the next sample, or NULL at the end. */
static struct stretch *read_next(struct held_reader *reader)
{
    const struct sample *sample = &reader->original;
    for (struct record original, blanked; next_pair(&reader->rest, &original, &blanked);) {
        reader->event = recording_event_of(reader->trace->recording, &reader->events, original.body);
        if (!reader->event || !event_read_sample(reader->event, original.body, &reader->original) ||
            !event_read_sample(reader->event, blanked.body, &reader->blanked))
            continue;
        struct place key = resolver_place(reader->resolver, sample->pid, sample->ip, sample->time);
        key.offset >>= STRETCH_BITS;
        return TABLE_GET(&reader->stretches, struct stretch, &key);
    }
    return NULL;
}

static bool find_address(const struct held_reader *reader, const struct process_maps *maps,
                         struct kept_address *found)
{
    const struct sample *sample = &reader->original;
    /* What lies far from any mapping is no address, and may be the program's data. */
    return timer_find_blanked_address(reader->trace, reader->resolver, reader->event, &reader->original,
                                      &reader->blanked, found) &&
           (resolver_mapping(reader->resolver, sample->pid, found->addr, sample->time) ||
            process_map_is_near(process_maps_find(maps, sample->pid, sample->time), found->addr));
}

static void write_addresses(const struct originals *originals, const struct process_maps *maps,
                            const struct trace *trace, struct writer *writer)
{
    struct held_reader reader = { trace, resolver_new(trace->target),
                                  .rest = records_of(&originals->samples) };
    uint64_t total = 0;
    for (struct stretch *stretch; (stretch = read_next(&reader)); total++)
        stretch->samples++;

    VEC(struct kept_address) addresses = { 0 };
    struct kept_address found;
    reader.rest = records_of(&originals->samples);
    for (const struct stretch *stretch; (stretch = read_next(&reader));)
        if (stretch->samples >= MAX(total / LEAST_PART, LEAST_SAMPLES) && find_address(&reader, maps, &found))
            VEC_PUSH(&addresses, found);
    CLEANUP(text_free) struct text records = { 0 };
    kept_addresses_pack(&records, addresses.items, addresses.count);
    writer_kernel_records(writer, records.chars, records.length);
    VEC_FREE(&addresses);
    table_free(&reader.stretches);
    resolver_free(reader.resolver);
}

/* A recording like the real one but without samples, which opens at once however long that is. */
static bool write_outline(const struct originals *originals, const struct writer *model, int fd,
                          struct error *error)
{
    struct writer *outline = writer_new_like(model, fd, "a temporary file");
    writer_kernel_records(outline, originals->side_band.chars, originals->side_band.length);
    bool written = writer_finish(outline, error);
    writer_free(outline);
    return written;
}

static bool decode_originals(const struct originals *originals, const struct process_maps *maps,
                             struct writer *writer, const struct output_file *code_log, struct error *error)
{
    AUTO_CLOSE int fd = file_temporary(error);
    if (fd < 0 || !write_outline(originals, writer, fd, error))
        return false;
    AUTO_FREE char *path = file_descriptor_path(fd);
    AUTO_FREE char *log_path = code_log->is_open ? file_descriptor_path(code_log->fd) : NULL;
    const struct trace_options options = {
        .path = path, .held_sides[SIDE_FILE_JIT] = log_path, .symbols.offline = true, .jobs = 1
    };
    CLEANUP(notes_free) struct notes unheard = { 0 }; /* whoever reads the recording gets them */
    AUTO_TRACE struct trace *trace = trace_open(&options, &unheard, error);
    if (trace)
        write_addresses(originals, maps, trace, writer);
    return trace;
}

void originals_keep_addresses(const struct originals *originals, const struct process_maps *maps,
                              struct writer *writer, const struct destination *destination,
                              struct notes *notes)
{
    if (is_full(originals))
        notes_add(notes, NOTE_WARNING,
                  "so many tasks and mappings came and went that addresses which were computed from a hash "
                  "are lost from some time on: record a shorter part, with --delay and --duration");
    struct error error;
    if (originals->samples.length &&
        !decode_originals(originals, maps, writer, &destination->sides[SIDE_FILE_JIT], &error))
        notes_add(notes, NOTE_WARNING, "addresses that were computed from a hash are lost: %s", error.cause);
}
