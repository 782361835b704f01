#include "base/bounds.h"
#include "base/file.h"
#include "base/unpack.h"
#include "perfdata/reader.h"

#include <zstd.h>

enum {
    OUTPUT_SIZE = 256 * 1024,
};

static bool spool(struct reader *reader, const uint8_t *bytes, size_t size)
{
    if (reader->spool < 0) {
        reader->spool = file_temporary(reader->error);
        if (reader->spool < 0)
            return false;
        VEC_PUSH(&reader->recording->fds, reader->spool);
    }
    reader->spool_size += size;
    if (unpack_is_too_large(reader->spool_size, reader->compressed_size))
        return reader_reject(reader, "its records expand more than the limit of %d times",
                             MAX_DECOMPRESSION_RATIO);
    return file_write(reader->spool, bytes, size) || reader_fail_to_spool(reader);
}

bool decompressor_feed(struct decompressor *decompressor, struct reader *reader, struct cursor payload)
{
    if (!decompressor->context) {
        decompressor->context = ZSTD_createDCtx();
        if (!decompressor->context)
            return error_set(reader->error, "%s: no memory to decompress it", reader->recording->name);
        decompressor->output = xmalloc(OUTPUT_SIZE);
    }
    ZSTD_inBuffer in = { payload.at, cursor_left(&payload), 0 };
    for (bool more = !decompressor->damaged; more;) {
        ZSTD_outBuffer out = { decompressor->output, OUTPUT_SIZE, 0 };
        size_t consumed = in.pos;
        size_t result = ZSTD_decompressStream(decompressor->context, &out, &in);
        if (ZSTD_isError(result)) {
            decompressor->damaged = reader->recording->incomplete = true;
            notes_add(reader->notes, NOTE_WARNING,
                      "%s: its compressed data is damaged (%s); using what comes before",
                      reader->recording->name, ZSTD_getErrorName(result));
            return true;
        }
        reader->compressed_size += in.pos - consumed;
        if (!spool(reader, decompressor->output, out.pos))
            return false;
        more = in.pos < in.size || out.pos == out.size;
    }
    return true;
}

void decompressor_free(struct decompressor *decompressor)
{
    ZSTD_freeDCtx(decompressor->context);
    free(decompressor->output);
}
