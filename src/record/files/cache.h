/* Adding to perf's build-id cache. Files are copies or reflinks, never links, so no rebuild changes them. */
#pragma once

#include "base/notes.h"
#include "perfdata/features.h"

/* The entry CACHE/NAME/ID/LEAF, which CACHE/.build-id/ID leads to. */
struct cache_entry {
    const char *name; /* a path, or the like of "[vdso]" */
    struct build_id id;
    const char *leaf; /* "elf", "debug", "vdso" or "kallsyms" */
};

/* Each does nothing if the entry is there, and notes a failure. The first returns how many bytes it added. */
uint64_t cache_add_file(const struct cache_entry *entry, int fd, struct notes *notes);
void cache_add_bytes(const struct cache_entry *entry, const void *bytes, size_t size, struct notes *notes);
