/* Where a command's result goes: standard output, or a file that is replaced only by a whole new one. */
#pragma once

#include "base/error.h"

#include <stdio.h>

struct output {
    FILE *stream;
    const char *path;
    char *target, *draft; /* the draft takes the target's name at the end; NULL when writing in place */
};

/* NULL, "-" and /dev/stdout are standard output. */
bool output_is_standard(const char *path);
/* Whether `path` could be written, and holds nothing but a report. To be asked before long work. */
bool output_check(const char *path, struct error *error);
/* Whether writing to `path` would replace the file `other`, which need not exist yet. */
bool output_would_replace(const char *path, const char *other);

/* Fills a zeroed output. Devices, FIFOs and this process's own descriptors are written in place. */
bool output_open(struct output *output, const char *path, struct error *error);
/* Ends an output that was opened. Failures of standard output are left to main(). */
bool output_close(struct output *output, struct error *error);
