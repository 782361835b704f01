/* The heap log's file, from inside the recorded program. No descriptor is kept open. */
#pragma once

#include "target/heap_format.h"

#include <stdbool.h>
#include <stddef.h>

/* Finds the log that the environment names. The rest is only for after this has succeeded. */
bool log_file_open(void);

/* Now, on the samples' clock. */
uint64_t log_file_time(void);

/* The header's word, which the recorder counts up. */
const uint32_t *log_file_tick(void);

/* Maps a new chunk, whose size is a multiple of the page size. Returns 0, or the reason for a heap_loss. */
int log_file_add_chunk(size_t size, struct heap_chunk **chunk, uint64_t *offset);

/* Tells that this process logs no events from `time` on. */
void log_file_report_loss(uint64_t time, int reason);
/* Stands in for the event of a free, after a loss. */
void log_file_mark_freed(const void *block);
