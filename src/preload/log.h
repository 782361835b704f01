/* Writing the heap log from inside the recorded program.
 *
 * Each thread writes to a mapped chunk of its own, so threads share no written line, and a killed program
 * loses nothing. Nothing here allocates, changes errno or keeps a descriptor. Nor is there thread-local
 * storage: that would enlarge a block that pthread_create allocates, and so move the program's blocks. */
#pragma once

#include "preload/unwind.h"
#include "target/heap_format.h"

#include <stdbool.h>
#include <time.h>

enum {
    RECENT_CALLERS = 512
};

struct thread_log {
    bool busy;            /* in the allocator or in here, whose own calls are not logged */
    uint64_t allocations; /* how many it has logged */
    const void *last_block;

    clockid_t owner; /* tells the threads apart that had this pthread_t */
    bool introduced; /* the chunk names the thread */
    uint64_t last_time;
    uint64_t *chunk, *at, *end;
    uint64_t chunk_offset;
    struct {
        uint64_t hash, offset;
    } recent[RECENT_CALLERS];
};

/* Finds the log. Call it once, before there are threads. */
void log_start(void);
/* The calling thread's log, or NULL if nothing is to be logged. */
struct thread_log *log_of_thread(void);

/* Later than the thread's last. Take it before a block is freed, and log an allocation after it is made. */
uint64_t log_time(struct thread_log *log);
void log_allocation(struct thread_log *log, const void *block, size_t size, const struct call_site *site);
void log_free(struct thread_log *log, const void *block, uint64_t time);
