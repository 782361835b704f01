/* What a binary says of where glibc puts a thread's descriptor, which the thread pointer points to. */
#pragma once

#include "symbols/symbols.h"

struct thread_layout {
    uint64_t descriptor_size; /* 0 unless the binary holds glibc's thread library */
    uint64_t storage_size;    /* of its own thread-local variables */
    uint64_t alignment;       /* that the descriptor and the binary's thread-local variables need */
};

struct thread_layout symbols_thread_layout(struct symbols *symbols, const struct image *image);
