/* The way from the user's code, through a library of others, to its own lock or count. */
#pragma once

#include "findings/findings.h"

/* Each member may be NULL. */
struct library_call {
    const char *library; /* "libsqlite3.so.0"; NULL if the user's code makes the access or takes the lock */
    uint32_t image;
    const struct location *taker; /* the nearest function there that has a name, and is not the lock's own */
    const struct location *own;
};

/* The language's own libraries, such as libc, count as part of their caller. */
struct library_call library_call_of(const struct location *frames, size_t count);
