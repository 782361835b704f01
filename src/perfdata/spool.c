#include "base/bounds.h"
#include "base/file.h"
#include "base/unpack.h"
#include "perfdata/reader.h"

enum {
    READ_SIZE = 256 * 1024
};

static bool copy_blocks(struct reader *reader, struct archive *archive, int to, uint64_t *size)
{
    const void *block;
    size_t length;
    int status;
    for (la_int64_t offset;
         (status = archive_read_data_block(archive, &block, &length, &offset)) == ARCHIVE_OK;) {
        bool is_probed = *size >= PROBE_SIZE;
        *size += length;
        if (unpack_is_too_large(*size, (uint64_t)archive_filter_bytes(archive, -1)))
            return reader_reject(reader, "it expands more than the limit of %d times",
                                 MAX_DECOMPRESSION_RATIO);
        if (!file_write(to, block, length))
            return reader_fail_to_spool(reader);
        if (!is_probed && *size >= PROBE_SIZE && !reader_has_magic(to))
            return true;
        progress_update(reader->progress, "receiving", *size, 0);
    }
    if (status == ARCHIVE_EOF)
        return true;
    reader->recording->incomplete = true;
    notes_add(reader->notes, NOTE_WARNING, "%s: the file is cut off or damaged (%s); using what comes before",
              reader->recording->name, unpack_failure(archive));
    return true;
}

int spool_file(struct reader *reader, int from, uint64_t *size)
{
    AUTO_ARCHIVE struct archive *archive = unpack_new();
    archive_read_support_format_raw(archive);
    struct archive_entry *entry;
    int status = archive_read_open_fd(archive, from, READ_SIZE);
    if (status == ARCHIVE_OK)
        status = archive_read_next_header(archive, &entry);
    if (status < ARCHIVE_WARN) {
        reader_write_rejection(reader, "cannot read it: %s", unpack_failure(archive));
        return -1;
    }
    int fd = file_temporary(reader->error);
    if (fd < 0)
        return -1;
    VEC_PUSH(&reader->recording->fds, fd);
    *size = 0;
    return status == ARCHIVE_EOF || copy_blocks(reader, archive, fd, size) ? fd : -1;
}
