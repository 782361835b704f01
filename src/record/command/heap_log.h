/* The recorder's side of --heap: the log file beside the recording, and preloading the library that fills it.
 */
#pragma once

#include "base/notes.h"
#include "perfdata/writer.h"
#include "record/events/ring.h"
#include "record/files/destination.h"

#include <pthread.h>
#include <stdio.h>

/* A zeroed one stands for no log. */
struct heap_log {
    uint64_t token;
    char *path;
    char *environment[5];       /* for the command; ends in NULL */
    FILE *library;              /* held open, if LD_PRELOAD cannot name it by its path */
    int fd;                     /* the destination's */
    struct heap_header *header; /* mapped, while `ticker` counts its tick up */
    pthread_t ticker;
};

/* Adds the log to the destination, finds the library, and tells it where the log is. */
bool heap_log_plan(struct heap_log *log, struct destination *destination, struct error *error);
/* Writes the log's header, and ties the recording to it. `ticks` is for SPE, else NULL. */
bool heap_log_create(struct heap_log *log, struct writer *writer, const struct tick_clock *ticks,
                     struct error *error);
/* Tells the processes to stop, and notes what they could not do. */
void heap_log_finish(struct heap_log *log, struct notes *notes);
void heap_log_free(struct heap_log *log);
