/* What `perf archive` writes: a tar file of a part of the build-id cache. Internal to symbols/.
 *
 * Its files are held as nameless temporary ones, so no name or link in it reaches the file system. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct bundled_file {
    char *name; /* in the bundle */
    int fd;
};

/* A zeroed one is empty. */
struct bundle {
    VEC(struct bundled_file) files;
};

/* Free the bundle even after a failure. */
bool bundle_read(struct bundle *bundle, const char *path, struct error *error);
void bundle_free(struct bundle *bundle);

/* A path that opens the file of a build id, given in hex, or NULL. `leaf` is what follows the id in the
 * cache, such as "/elf". The caller frees it. */
char *bundle_find(const struct bundle *bundle, const char *id, const char *leaf);
