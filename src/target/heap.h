/* The program's heap blocks over time, from the log that `c2c record --heap` leaves beside a recording. */
#pragma once

#include "target/heap_format.h"
#include "target/target.h"

#define HEAP_NEVER_FREED UINT64_MAX

struct heap_block {
    uint64_t start, size;      /* as the program asked for it, without the allocator's overhead */
    uint64_t allocated, freed; /* on the samples' clock; realloc ends one block and begins another */
    /* Blocks that followed each other within milliseconds may be given as one: see HEAP_SERIES_LIVE. */
    int32_t pid, tid; /* that allocated it; `pid` is an ancestor's for a block from before a fork */
    /* Return addresses, innermost first, in `pid` at the time `allocated`: look up each minus one. The first
     * is in the caller of malloc or operator new. Other wrappers (std::allocator, Rust's alloc) are there. */
    uint32_t caller_count;
    uint64_t callers[HEAP_MAX_CALLERS];
};

struct heap_query {
    int32_t pid;
    uint64_t addr, time;

    bool found; /* a block was alive there then. Two blocks are the same if `start` and `allocated` are */
    struct heap_block block;
};

struct heap;

/* NULL if the recording was made without --heap; also, with a note, if its log is missing or is another
 * recording's. `path` is the recording's. Unless `held` is NULL, it is opened instead of the log beside that.
 * `target` and `notes` must outlive the heap. */
struct heap *heap_open(const char *path, const char *held, const struct recording *recording,
                       const struct target *target, struct notes *notes);
void heap_close(struct heap *heap);

/* Notes which process stopped logging, and why. */
void heap_note_loss(struct notes *notes, const char *path, const struct heap_loss *loss);

/* Answers queries, which may come in any order. Each call reads the whole log twice, and its memory grows
 * only with `count`, so ask everything at once: a million queries are fine. Any thread may call it. */
void heap_find(const struct heap *heap, struct heap_query *queries, size_t count);
