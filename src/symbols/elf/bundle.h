/* What `perf archive` writes: a tar file of a part of the build-id cache. Internal to symbols/.
 *
 * Its files are held in one nameless temporary file, so no name or link in it reaches the file system, and
 * it needs two descriptors however many it has. */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "base/table.h"

/* A zeroed one is empty. */
struct bundle {
    struct table files;
    bool is_open;
    int contents; /* of all files */
    int found;    /* those of the last that was asked for */
};

/* Free the bundle even after a failure. */
bool bundle_read(struct bundle *bundle, const char *path, struct error *error);
void bundle_free(struct bundle *bundle);

/* A path that opens the file of a build id, given in hex, or NULL. `leaf` is what follows the id in the
 * cache, such as "/elf". The caller frees it, and must open it before the next call. */
char *bundle_find(const struct bundle *bundle, const char *id, const char *leaf, struct notes *notes);
