/* Writing a perf.data in the file layout, which perf 6.1 and later read.
 *
 * What has been written is a readable recording at all times: the header's sections that come before
 * any record go into the data too, and nothing is held back. The first failure to write sticks, and
 * writer_check reports it. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "perfdata/features.h"

enum {
    WRITER_ATTR_SIZE = 128 /* perf 6.1 refuses larger ones */
};

struct writer_event {
    const char *name;
    const struct perf_event_attr *attr;
    const uint64_t *ids;
    size_t id_count;
    bool in_group; /* with the event before it */
};

/* Bytes from an AUX ring. */
struct writer_aux {
    const void *bytes;
    size_t size;
    uint64_t stream_offset, reference;
    uint32_t ring;
    int32_t cpu, tid;
};

struct writer;

/* Writes to an empty file, which stays the caller's; or with an `fd` of -1, only holds the records. `name` is
 * for messages. `zstd_level` is 0 for no compression. */
struct writer *writer_new(int fd, const char *name, int zstd_level);
/* One that has begun with the events of `model`, and has its sections and build ids. */
struct writer *writer_new_like(const struct writer *model, int fd, const char *name);
void writer_free(struct writer *writer);

/* Comes first, once. */
void writer_begin(struct writer *writer, const struct writer_event *events, size_t count);
/* Takes the bytes of a header section, and leaves `section` empty. */
void writer_feature(struct writer *writer, enum feature_bit feature, struct text *section);
void writer_build_id(struct writer *writer, const char *path, const struct build_id *id, bool kernel);
/* Whole records of the kernel's types, which are compressed if that was asked for. */
void writer_kernel_records(struct writer *writer, const void *bytes, size_t size);
/* One record of the recorder's types. */
void writer_record(struct writer *writer, enum record_type type, const void *body, size_t size);
void writer_aux(struct writer *writer, const struct writer_aux *aux);

/* Those of a writer without a file. The caller may take them out. */
struct text *writer_held_records(struct writer *writer);

bool writer_check(const struct writer *writer, struct error *error);
/* Adds the header's sections, and marks the file as whole. */
bool writer_finish(struct writer *writer, struct error *error);
uint64_t writer_size(const struct writer *writer);
