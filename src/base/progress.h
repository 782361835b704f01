/* How long work tells cli/ how far it is. */
#pragma once

#include <stdint.h>

struct progress {
    /* Called often, on the thread that started the work. `total` is 0 where it is unknown. May be NULL. */
    void (*update)(void *context, const char *phase, uint64_t done, uint64_t total);
    void *context;
};

static inline void progress_update(const struct progress *progress, const char *phase, uint64_t done,
                                   uint64_t total)
{
    if (progress && progress->update)
        progress->update(progress->context, phase, done, total);
}
