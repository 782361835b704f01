/* What the files that open a recording share. Private to perfdata/. */
#pragma once

#include "perfdata/recording.h"

enum {
    PROBE_SIZE = 64 /* the first bytes of a file, which tell what it is */
};

struct reader {
    struct recording *recording;
    struct notes *notes;
    const struct progress *progress;
    struct error *error;
    unsigned jobs;
    struct sample_observer *observer; /* or NULL */
    bool has_sources;                 /* some event so far has data sources */
    uint64_t ring_losses;             /* the sum of the kernel's LOST records */
    int spool;                        /* what was decompressed, or -1 */
    uint64_t spool_size, compressed_size;
};

/* Fails with "NAME: cause", for a file that contradicts itself or passes a limit. */
#define reader_reject(...) (reader_write_rejection(__VA_ARGS__), (bool)false)
void reader_write_rejection(struct reader *reader, const char *format, ...) PRINTF_LIKE(2, 3);

/* Fails with errno's cause, for the recording or for the temporary file. */
bool reader_fail_to_read(const struct recording *recording, struct error *error);
bool reader_fail_to_spool(struct reader *reader);
/* Fails unless all `size` bytes are there. */
bool reader_read(const struct recording *recording, int fd, void *buffer, size_t size, uint64_t offset,
                 struct error *error);

/* Fewer than eight bytes may be what is left of a recording. */
bool reader_may_be_magic(const void *bytes, size_t size);
bool reader_has_magic(int fd);

/* Appends an event, given its attributes and its ids. */
bool reader_add_event(struct reader *reader, const uint8_t *attr, size_t attr_size, struct cursor ids);

static inline bool reader_is_observed(const struct reader *reader)
{
    return reader->observer && !atomic_load_explicit(&reader->observer->abandoned, memory_order_relaxed);
}

/* The event with an id, or NULL. */
struct event *reader_find_event(const struct recording *recording, uint64_t id);

/* spool.c: copies a pipe or a compressed file, in its plain form, to a temporary file that the recording
 * holds; or gives -1. Of what is no recording, it copies only the start. */
int spool_file(struct reader *reader, int from, uint64_t *size);

/* header.c: reads the header of the file layout, with its events and features. */
struct data_section {
    uint64_t offset, size;
    bool in_directory; /* the samples are in files beside this one */
};
bool header_read(struct reader *reader, int fd, uint64_t file_size, struct data_section *data);

/* feature_sections.c: whether c2c reads a feature, and reading it. A later copy replaces an earlier one. */
bool features_wanted(uint64_t bit);
bool features_read(struct reader *reader, uint64_t bit, struct cursor bytes);
bool features_read_build_id(struct reader *reader, struct record record);

/* index.c: walks the records of `size` bytes of a file, and those that they hold compressed. */
bool index_records(struct reader *reader, int fd, uint64_t offset, uint64_t size);

/* runs.c: records that are all samples, switches or ends of rounds, if a record begins at `offset` at all. */
struct sample_run {
    uint64_t offset; /* 0 for none */
    uint32_t size;
    uint16_t samples, rounds, switches, cpu_switches;
};
/* Such runs of a range of a file, in order, all of which the observer has seen. The caller frees them. */
struct sample_run *runs_find(const struct reader *reader, int fd, uint64_t offset, uint64_t end,
                             size_t *count);

/* decompress.c: appends one file's COMPRESSED payloads, which are one zstd stream, to the spool. A zeroed
 * decompressor is ready. */
struct decompressor {
    struct ZSTD_DCtx_s *context;
    uint8_t *output;
    bool damaged; /* the rest of the stream is lost */
};
bool decompressor_feed(struct decompressor *decompressor, struct reader *reader, struct cursor payload);
void decompressor_free(struct decompressor *decompressor);
