/* The recorder's side of --heap: the log file beside the recording, and preloading the tracker that fills it.
 */
#pragma once

#include "base/notes.h"
#include "perfdata/writer.h"
#include "record/ring.h"

/* A zeroed one stands for no log. */
struct heap_log {
    uint64_t token;
    char *path, *draft;
    char *environment[3]; /* for the command; ends in NULL */
    bool exists;
    int fd;
};

/* Chooses the names, and finds the tracker. */
bool heap_log_plan(struct heap_log *log, const char *output, struct error *error);
/* Makes the file under a temporary name, and ties the recording to it. `ticks` is for SPE, else NULL. */
bool heap_log_create(struct heap_log *log, struct writer *writer, const struct tick_clock *ticks,
                     struct error *error);
/* Follows writer_publish, with or without a log: an earlier log stays with its recording. */
void heap_log_publish(struct heap_log *log, const char *output, bool rotated, struct notes *notes);
/* Tells the trackers to stop, and notes what they could not do. */
void heap_log_finish(struct heap_log *log, struct notes *notes);
void heap_log_free(struct heap_log *log);
