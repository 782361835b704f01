#include "perfdata/writer.h"

#include "base/file.h"
#include "perfdata/pack.h"

#include <errno.h>
#include <unistd.h>
#include <zstd.h>

enum {
    FEATURES_WRITTEN = 32,
    COMPRESSION_PIECE = 60000,     /* fits a record even if it does not shrink */
    DECOMPRESSION_BUFFER = 1 << 20 /* what perf is told to set aside for a piece */
};

_Static_assert(sizeof(struct perf_event_attr) >= WRITER_ATTR_SIZE,
               "needs the headers of Linux 5.13 or later");
_Static_assert(ZSTD_COMPRESSBOUND(COMPRESSION_PIECE) < RECORD_MAX_SIZE - RECORD_HEADER_SIZE, "a piece fits");

struct section {
    uint64_t offset, size;
};

struct file_header {
    uint64_t magic, size, attr_size;
    struct section attrs, data, event_types;
    uint64_t features[PERFDATA_FEATURE_BITS / 64];
};

struct writer {
    char *name;
    int fd;
    int failure; /* an errno */
    uint64_t size;
    uint64_t preamble_end; /* of the sections written as records, which a finished file skips */
    struct file_header header;
    struct text events; /* what follows the header: their ids, then their attributes */
    struct text features[FEATURES_WRITTEN];
    struct text held;
    VEC(struct section) aux_index;
    ZSTD_CCtx *zstd;
    int zstd_level;
    uint64_t bytes_in, bytes_out;
};

struct writer *writer_new(int fd, const char *name, int zstd_level)
{
    struct writer *writer = xcalloc(1, sizeof *writer);
    writer->name = xstrdup(name);
    writer->fd = fd;
    writer->zstd_level = zstd_level;
    if (zstd_level) {
        writer->zstd = ZSTD_createCCtx();
        if (writer->zstd)
            ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, zstd_level);
        else
            writer->failure = ENOMEM;
    }
    return writer;
}

void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < FEATURES_WRITTEN; i++)
        text_free(&writer->features[i]);
    text_free(&writer->events);
    text_free(&writer->held);
    VEC_FREE(&writer->aux_index);
    ZSTD_freeCCtx(writer->zstd);
    free(writer->name);
    free(writer);
}

static void put(struct writer *writer, const void *bytes, size_t size)
{
    if (writer->failure)
        return;
    if (writer->fd < 0)
        pack_bytes(&writer->held, bytes, size);
    else if (file_write(writer->fd, bytes, size))
        writer->size += size;
    else
        writer->failure = errno;
}

void writer_record(struct writer *writer, enum record_type type, const void *body, size_t size)
{
    CLEANUP(text_free) struct text record = { 0 };
    pack_record(&record, type, 0);
    pack_bytes(&record, body, size);
    pack_record_end(&record, 0);
    put(writer, record.chars, record.length);
}

void writer_feature(struct writer *writer, enum feature_bit feature, struct text *section)
{
    static const uint64_t padding = 0;
    CLEANUP(text_free) struct text body = { 0 };
    pack_u64(&body, feature);
    pack_bytes(&body, section->chars, section->length);
    pack_bytes(&body, &padding, -body.length % 8);
    if (writer->fd >= 0 && writer->size == writer->preamble_end && section->length &&
        body.length <= RECORD_MAX_SIZE - RECORD_HEADER_SIZE) {
        writer_record(writer, RECORD_FEATURE, body.chars, body.length);
        writer->preamble_end = writer->size;
    }
    text_free(&writer->features[feature]);
    writer->features[feature] = *section;
    *section = (struct text){ 0 };
}

static void describe_events(struct writer *writer, const struct writer_event *events, size_t count)
{
    struct text section = { 0 };
    pack_u32(&section, (uint32_t)count);
    pack_u32(&section, WRITER_ATTR_SIZE);
    for (const struct writer_event *event = events; event < events + count; event++) {
        pack_bytes(&section, event->attr, WRITER_ATTR_SIZE);
        pack_u32(&section, (uint32_t)event->id_count);
        pack_string(&section, event->name);
        pack_bytes(&section, event->ids, event->id_count * sizeof *event->ids);
    }
    writer_feature(writer, FEATURE_EVENT_DESC, &section);
}

static void describe_groups(struct writer *writer, const struct writer_event *events, size_t count)
{
    CLEANUP(text_free) struct text groups = { 0 };
    uint32_t group_count = 0;
    for (uint32_t leader = 0, size; leader < count; leader += size) {
        for (size = 1; leader + size < count && events[leader + size].in_group;)
            size++;
        if (size == 1)
            continue;
        pack_string(&groups, "{anon_group}");
        pack_u32(&groups, leader);
        pack_u32(&groups, size);
        group_count++;
    }
    if (group_count) {
        pack_u32(&writer->features[FEATURE_GROUP_DESC], group_count);
        pack_bytes(&writer->features[FEATURE_GROUP_DESC], groups.chars, groups.length);
    }
}

static void put_head(struct writer *writer)
{
    put(writer, &writer->header, sizeof writer->header);
    put(writer, writer->events.chars, writer->events.length);
    writer->preamble_end = writer->size;
}

void writer_begin(struct writer *writer, const struct writer_event *events, size_t count)
{
    CLEANUP(text_free) struct text ids = { 0 };
    CLEANUP(text_free) struct text attrs = { 0 };
    for (const struct writer_event *event = events; event < events + count; event++) {
        pack_bytes(&attrs, event->attr, WRITER_ATTR_SIZE);
        pack_u64(&attrs, PERFDATA_HEADER_SIZE + ids.length);
        pack_u64(&attrs, event->id_count * sizeof *event->ids);
        pack_bytes(&ids, event->ids, event->id_count * sizeof *event->ids);
    }
    writer->header = (struct file_header){
        .magic = PERFDATA_MAGIC,
        .size = PERFDATA_HEADER_SIZE,
        .attr_size = WRITER_ATTR_SIZE + sizeof(struct section),
        .attrs = { PERFDATA_HEADER_SIZE + ids.length, attrs.length },
        .data = { PERFDATA_HEADER_SIZE + ids.length + attrs.length, 0 },
    };
    pack_bytes(&writer->events, ids.chars, ids.length);
    pack_bytes(&writer->events, attrs.chars, attrs.length);
    if (writer->fd >= 0)
        put_head(writer);
    describe_events(writer, events, count);
    describe_groups(writer, events, count);
}

struct writer *writer_new_like(const struct writer *model, int fd, const char *name)
{
    struct writer *writer = writer_new(fd, name, 0);
    writer->header = model->header;
    pack_bytes(&writer->events, model->events.chars, model->events.length);
    put_head(writer);
    for (size_t i = 0; i < FEATURES_WRITTEN; i++)
        pack_bytes(&writer->features[i], model->features[i].chars, model->features[i].length);
    return writer;
}

void writer_build_id(struct writer *writer, const char *path, const struct build_id *id, bool kernel)
{
    uint8_t field[BUILD_ID_MAX + 4] = { [BUILD_ID_MAX] = id->size };
    memcpy(field, id->bytes, id->size);
    uint16_t mode = kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    struct text *section = &writer->features[FEATURE_BUILD_ID];
    size_t start = pack_record(section, RECORD_BUILD_ID, mode | BUILD_ID_MISC_HAS_SIZE);
    pack_u32(section, (uint32_t)-1);
    pack_bytes(section, field, sizeof field);
    pack_name(section, path, 8);
    pack_u32(section, 0);
    pack_record_end(section, start);
    put(writer, section->chars + start, section->length - start);
}

static void compress_piece(struct writer *writer, const void *bytes, size_t size)
{
    uint8_t packed[RECORD_MAX_SIZE - RECORD_HEADER_SIZE];
    ZSTD_inBuffer in = { bytes, size, 0 };
    ZSTD_outBuffer out = { packed, sizeof packed, 0 };
    if (ZSTD_compressStream2(writer->zstd, &out, &in, ZSTD_e_flush) != 0)
        writer->failure = ENOMEM;
    writer_record(writer, RECORD_COMPRESSED, packed, out.pos);
    writer->bytes_in += size;
    writer->bytes_out += out.pos;
}

void writer_kernel_records(struct writer *writer, const void *bytes, size_t size)
{
    if (!writer->zstd) {
        put(writer, bytes, size);
        return;
    }
    for (size_t done = 0; done < size && !writer->failure; done += COMPRESSION_PIECE)
        compress_piece(writer, (const char *)bytes + done, MIN(size - done, (size_t)COMPRESSION_PIECE));
}

void writer_aux(struct writer *writer, const struct writer_aux *aux)
{
    static const uint64_t padding = 0;
    size_t padding_size = -aux->size % 8;
    struct {
        uint64_t size, offset, reference;
        uint32_t ring;
        int32_t tid, cpu, reserved;
    } body = {
        aux->size + padding_size, aux->stream_offset, aux->reference, aux->ring, aux->tid, aux->cpu, 0
    };
    if (writer->fd >= 0)
        VEC_PUSH(&writer->aux_index, (struct section){ writer->size, RECORD_HEADER_SIZE + sizeof body });
    writer_record(writer, RECORD_AUXTRACE, &body, sizeof body);
    put(writer, aux->bytes, aux->size);
    put(writer, &padding, padding_size);
}

struct text *writer_held_records(struct writer *writer)
{
    return &writer->held;
}

bool writer_check(const struct writer *writer, struct error *error)
{
    if (!writer->failure)
        return true;
    error_set(error, "%s: cannot write: %s", writer->name, strerror(writer->failure));
    return error_hint(error, "make room, or record elsewhere with -o");
}

static void describe_contents(struct writer *writer)
{
    if (writer->aux_index.count) {
        struct text *index = &writer->features[FEATURE_AUXTRACE];
        pack_u64(index, writer->aux_index.count);
        pack_bytes(index, writer->aux_index.items, writer->aux_index.count * sizeof(struct section));
    }
    if (writer->zstd) {
        uint32_t ratio = (uint32_t)(writer->bytes_in / MAX(writer->bytes_out, 1));
        uint32_t words[] = { 0 /* version */, 1 /* zstd */, writer->zstd_level, ratio, DECOMPRESSION_BUFFER };
        pack_bytes(&writer->features[FEATURE_COMPRESSED], words, sizeof words);
    }
}

bool writer_finish(struct writer *writer, struct error *error)
{
    if (!writer_check(writer, error))
        return false;
    describe_contents(writer);
    uint64_t data_end = writer->size;
    writer->header.data = (struct section){ writer->preamble_end, data_end - writer->preamble_end };
    for (size_t i = 0; i < FEATURES_WRITTEN; i++)
        writer->header.features[0] |= (uint64_t)(writer->features[i].length != 0) << i;

    uint64_t offset = data_end + __builtin_popcountll(writer->header.features[0]) * sizeof(struct section);
    for (const struct text *section = writer->features; section < writer->features + FEATURES_WRITTEN;
         section++) {
        if (section->length)
            put(writer, &(struct section){ offset, section->length }, sizeof(struct section));
        offset += section->length;
    }
    for (size_t i = 0; i < FEATURES_WRITTEN; i++)
        put(writer, writer->features[i].chars, writer->features[i].length);

    if (!writer->failure && pwrite(writer->fd, &writer->header, sizeof writer->header, 0) < 0)
        writer->failure = errno;
    /* Half a table of sections would be taken for records. */
    if (writer->failure && ftruncate(writer->fd, (off_t)data_end) == 0)
        writer->size = data_end;
    return writer_check(writer, error);
}

uint64_t writer_size(const struct writer *writer)
{
    return writer->size;
}
