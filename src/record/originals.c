#include "record/originals.h"

#include "base/file.h"
#include "decode/timer/timer.h"

enum {
    /* Of each kind of record. That is about 70,000 samples, which show even the largest pool. */
    MOST_BYTES = 32 << 20,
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

static void drop_every_second(struct text *samples)
{
    struct cursor rest = records_of(samples);
    size_t length = 0;
    for (struct record record; record_next(&rest, &record); record_next(&rest, &record)) {
        size_t size = RECORD_HEADER_SIZE + cursor_left(&record.body);
        memmove(samples->chars + length, record.body.at - RECORD_HEADER_SIZE, size);
        length += size;
    }
    text_cut(samples, length);
}

/* Once the side band is full, later mappings are unknown, so later samples could be misread. */
static bool is_full(const struct originals *originals)
{
    return originals->side_band.length >= MOST_BYTES;
}

void originals_hold_sample(struct originals *originals, const uint8_t *record, size_t size)
{
    if (is_full(originals) || originals->offered++ % (UINT64_C(1) << originals->shift))
        return;
    if (originals->samples.length + size >= MOST_BYTES) {
        drop_every_second(&originals->samples);
        originals->shift++;
    }
    text_append(&originals->samples, (const char *)record, size);
}

void originals_hold_side_band(struct originals *originals, const uint8_t *record, size_t size)
{
    if (!is_full(originals))
        text_append(&originals->side_band, (const char *)record, size);
}

static void write_addresses(const struct originals *originals, const struct redactor *redactor,
                            const struct trace *trace, struct writer *writer)
{
    VEC(struct kept_address) addresses = { 0 };
    CLEANUP(text_free) struct text bytes = { 0 };
    struct recent_events events = { 0 };
    struct resolver *resolver = resolver_new(trace->target);
    struct cursor rest = records_of(&originals->samples);
    for (struct record record; record_next(&rest, &record);) {
        const struct event *event = recording_event_of(trace->recording, &events, record.body);
        text_cut(&bytes, 0);
        text_append(&bytes, (const char *)record.body.at, cursor_left(&record.body));
        struct sample original, blanked;
        if (!event || !event_read_sample(event, record.body, &original) ||
            !event_read_sample(event, records_of(&bytes), &blanked))
            continue;
        redactor_apply(redactor, event, &blanked);
        struct kept_address found;
        /* What lies in no mapping is no address, and may be the program's data. */
        if (timer_find_blanked_address(trace, resolver, event, &original, &blanked, &found) &&
            redactor_is_mapped(redactor, found.addr))
            VEC_PUSH(&addresses, found);
    }
    text_cut(&bytes, 0);
    kept_addresses_pack(&bytes, addresses.items, addresses.count);
    writer_kernel_records(writer, bytes.chars, bytes.length);
    resolver_free(resolver);
    VEC_FREE(&addresses);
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

static bool decode_originals(const struct originals *originals, const struct redactor *redactor,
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
        write_addresses(originals, redactor, trace, writer);
    return trace;
}

void originals_keep_addresses(const struct originals *originals, const struct redactor *redactor,
                              struct writer *writer, const struct destination *destination,
                              struct notes *notes)
{
    struct error error;
    if (originals->samples.length &&
        !decode_originals(originals, redactor, writer, &destination->sides[SIDE_FILE_JIT], &error))
        notes_add(notes, NOTE_WARNING, "addresses that were computed from a hash are lost: %s", error.cause);
}
