/* A place in the code, in words. */
#pragma once

#include "findings/findings.h"

/* "queue_new, queue.c:18", or as much of it as is known, or "libfoo.so+0x1a2b"; NULL if nothing is known.
 * The caller frees it. */
char *location_describe(const struct location *location);
