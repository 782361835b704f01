/* What the fuzz targets share. */
#pragma once

#include "base/file.h"

#include <stdio.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Unlike assert, in every build. */
#define REQUIRE(condition) \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

struct memory_file {
    int fd;
    char path[32];
};

/* Close its `fd` at the end. */
static inline struct memory_file memory_file_new(void)
{
    struct memory_file file = { memfd_create("input", 0) };
    REQUIRE(file.fd >= 0);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

static inline void memory_file_append(struct memory_file *file, const void *bytes, size_t size)
{
    REQUIRE(file_write(file->fd, bytes, size));
}
