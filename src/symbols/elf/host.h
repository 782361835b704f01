/* What the machine that c2c runs on holds of a recording's files. The recorder and the reader share it. */
#pragma once

#include "perfdata/features.h"

/* A file without a build id, such as a perf map, is cached under a made-up one. The recording lists that id
 * under this prefix and the file's path, a name that perf ignores. */
#define SAVED_COPY_PREFIX "[copy]"

/* perf's build-id cache, or NULL for a user without a home. The caller frees it. */
char *host_cache_directory(void);
/* Of size 0 if unknown. */
struct build_id host_kernel_id(void);
/* This process's vdso, or NULL. */
const void *host_vdso(size_t *size);
