/* The files that go with a recording, each under the recording's name plus a suffix. A new kind needs only a
 * row in `side_file_kinds`: the recorder then guards, publishes and rotates it with the recording. */
#pragma once

#include "perfdata/recording.h"

enum side_file {
    SIDE_FILE_HEAP,
    SIDE_FILE_JIT,
    SIDE_FILE_COUNT,
};

struct side_file_kind {
    const char *suffix;
    const char *noun;
    uint64_t magic;         /* its first bytes, in this machine's byte order */
    const char *token_name; /* under which a recording lists the file's token among its build ids */
};

extern const struct side_file_kind side_file_kinds[SIDE_FILE_COUNT];

/* Beside the file that a symbolic link leads to, if there is one there; else beside the name. The caller
 * frees the path. */
char *side_file_find(const char *recording, enum side_file side);
/* What ties a recording to its side file, or NULL if it was made without one. */
const struct build_id *side_file_token(const struct recording *recording, enum side_file side);
