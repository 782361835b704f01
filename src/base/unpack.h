/* Compressed files and tar archives, which libarchive reads. */
#pragma once

#include "base/alloc.h"

#include <archive.h>
#include <stdbool.h>
#include <stdint.h>

#define AUTO_ARCHIVE CLEANUP(unpack_free)

/* A reader that undoes gzip, bzip2, xz and zstd, and passes on anything else. The caller adds a format. */
struct archive *unpack_new(void);
void unpack_free(struct archive **archive);

/* The cause of its last failure. */
const char *unpack_failure(struct archive *archive);

/* Whether `size` bytes are more than MAX_DECOMPRESSION_RATIO allows for `packed_size`. */
bool unpack_is_too_large(uint64_t size, uint64_t packed_size);
