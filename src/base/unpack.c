#include "base/unpack.h"

#include "base/bounds.h"

enum {
    FREE_BYTES = 64 << 20, /* to which no ratio applies */
};

struct archive *unpack_new(void)
{
    struct archive *archive = archive_read_new();
    if (!archive)
        abort();
    /* Not all filters: some of the others run a program. */
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_empty(archive);
    return archive;
}

void unpack_free(struct archive **archive)
{
    archive_read_free(*archive);
}

const char *unpack_failure(struct archive *archive)
{
    return archive_error_string(archive) ?: "it ends too soon";
}

bool unpack_is_too_large(uint64_t size, uint64_t packed_size)
{
    return size > FREE_BYTES + packed_size * MAX_DECOMPRESSION_RATIO;
}
