#include "base/bounds.h"
#include "base/file.h"
#include "perfdata/reader.h"

#include <errno.h>

struct event_id {
    uint64_t key;
    uint16_t event;
};

void reader_write_rejection(struct reader *reader, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *cause = xvasprintf(format, args);
    va_end(args);
    error_set(reader->error, "%s: %s", reader->recording->name, cause);
    error_hint(reader->error, "the file is probably damaged: copy it again, or record again");
}

bool reader_fail_to_read(const struct recording *recording, struct error *error)
{
    error_set(error, "%s: cannot read it: %s", recording->name,
              errno ? strerror(errno) : "it has become shorter");
    return error_hint(error, "check that the disk is sound and that nothing is writing the file");
}

bool reader_read(const struct recording *recording, int fd, void *buffer, size_t size, uint64_t offset,
                 struct error *error)
{
    errno = 0;
    return file_read_at(fd, buffer, size, offset) == (ssize_t)size || reader_fail_to_read(recording, error);
}

bool reader_fail_to_spool(struct reader *reader)
{
    error_set(reader->error, "%s: cannot copy it to a temporary file: %s", reader->recording->name,
              strerror(errno));
    return error_hint(reader->error, "set TMPDIR to a directory with room for the uncompressed recording");
}

bool reader_may_be_magic(const void *bytes, size_t size)
{
    return memcmp(bytes, "PERFILE2", MIN(size, 8)) == 0 || memcmp(bytes, "2ELIFREP", MIN(size, 8)) == 0;
}

bool recording_has_magic(const void *bytes, size_t size)
{
    return size >= 8 && reader_may_be_magic(bytes, size);
}

bool reader_has_magic(int fd)
{
    char start[8];
    return file_read_at(fd, start, sizeof start, 0) == sizeof start &&
           reader_may_be_magic(start, sizeof start);
}

static void merge_source_offset(struct reader *reader, const struct sample_layout *layout)
{
    struct recording *recording = reader->recording;
    if (layout->data_src < 0)
        return;
    size_t offset = layout->size ? layout->head_size + (size_t)layout->data_src : 0;
    recording->source_offset = !reader->has_sources || offset == recording->source_offset ? offset : 0;
    reader->has_sources = true;
}

bool reader_add_event(struct reader *reader, const uint8_t *attr, size_t attr_size, struct cursor ids)
{
    struct recording *recording = reader->recording;
    if (recording->events.count == MAX_EVENTS)
        return reader_reject(reader, "it has more than the limit of %d events", MAX_EVENTS);
    if (recording->event_ids.count + cursor_left(&ids) / 8 > MAX_EVENT_IDS)
        return reader_reject(reader, "it has more than the limit of %d event ids", MAX_EVENT_IDS);
    struct event event = { .index = (uint16_t)recording->events.count };
    event_read_attr(&event, attr, attr_size, recording->swap);
    VEC_PUSH(&recording->events, event);
    while (cursor_left(&ids) >= 8) {
        uint64_t id = cursor_u64(&ids);
        TABLE_GET(&recording->event_ids, struct event_id, &id)->event = event.index;
    }
    bool one_event = recording->events.count == 1 || !recording->event_ids.count;
    recording->sample_id_position = one_event ? -1 : event_sample_id_position(recording->events.items);
    merge_source_offset(reader, &event.layout);
    if (reader->observer && recording->record_counts[PERF_RECORD_SAMPLE])
        reader->observer->abandoned = true; /* the samples so far may be this event's */
    return true;
}

struct event *reader_find_event(const struct recording *recording, uint64_t id)
{
    const struct event_id *entry = TABLE_FIND(&recording->event_ids, struct event_id, &id);
    return entry ? &recording->events.items[entry->event] : NULL;
}

const struct event *recording_sample_event(const struct recording *recording, uint64_t id)
{
    return id ? reader_find_event(recording, id) : recording->events.items;
}

bool recording_read(const struct recording *recording, struct extent extent, struct read_buffer *buffer,
                    struct cursor *bytes, struct error *error)
{
    struct extent held = buffer->held;
    if (!held.size || extent.fd != held.fd || extent.offset < held.offset ||
        extent.offset + extent.size > held.offset + held.size) {
        buffer->held.size = 0;
        buffer->bytes = vec_reserve(buffer->bytes, &buffer->capacity, extent.size, 1);
        if (!reader_read(recording, extent.fd, buffer->bytes, extent.size, extent.offset, error))
            return false;
        buffer->held = extent;
    }
    *bytes = cursor_over(buffer->bytes + (extent.offset - buffer->held.offset), extent.size, recording->swap);
    return true;
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    VEC_EACH(fd, &recording->fds)
        file_close(fd);
    VEC_FREE(&recording->fds);
    VEC_FREE(&recording->events);
    VEC_FREE(&recording->side_records);
    VEC_FREE(&recording->chunks);
    VEC_FREE(&recording->aux_buffers);
    VEC_FREE(&recording->bursts);
    features_free(&recording->features);
    table_free(&recording->event_ids);
    table_free(&recording->kept_addresses);
    text_free(&recording->code_log);
    text_free(&recording->kernel_copy);
    arena_free(&recording->arena);
    free(recording);
}

const struct record *recording_spe_info(const struct recording *recording)
{
    VEC_EACH(side, &recording->side_records) {
        struct cursor body = side->record.body;
        if (side->record.type == RECORD_AUXTRACE_INFO && cursor_u32(&body) == AUXTRACE_TYPE_ARM_SPE)
            return &side->record;
    }
    return NULL;
}

const char *record_type_name(uint32_t type)
{
    static const char *const kernel[] = {
        NULL,
        "MMAP",
        "LOST",
        "COMM",
        "EXIT",
        "THROTTLE",
        "UNTHROTTLE",
        "FORK",
        "READ",
        "SAMPLE",
        "MMAP2",
        "AUX",
        "ITRACE_START",
        "LOST_SAMPLES",
        "SWITCH",
        "SWITCH_CPU_WIDE",
        "NAMESPACES",
        "KSYMBOL",
        "BPF_EVENT",
        "CGROUP",
        "TEXT_POKE",
        "AUX_OUTPUT_HW_ID",
        "CALLCHAIN_DEFERRED",
    };
    static const char *const recorder[] = {
        "ATTR",          "EVENT_TYPE",  "TRACING_DATA",   "BUILD_ID",      "FINISHED_ROUND",   "ID_INDEX",
        "AUXTRACE_INFO", "AUXTRACE",    "AUXTRACE_ERROR", "THREAD_MAP",    "CPU_MAP",          "STAT_CONFIG",
        "STAT",          "STAT_ROUND",  "EVENT_UPDATE",   "TIME_CONV",     "FEATURE",          "COMPRESSED",
        "FINISHED_INIT", "COMPRESSED2", "BPF_METADATA",   "SCHEDSTAT_CPU", "SCHEDSTAT_DOMAIN",
    };
    if (type >= RECORD_ATTR)
        return type - RECORD_ATTR < ARRAY_SIZE(recorder) ? recorder[type - RECORD_ATTR] : NULL;
    return type < ARRAY_SIZE(kernel) ? kernel[type] : NULL;
}
