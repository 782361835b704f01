/* When each JVM may have moved its objects.
 *
 * HotSpot's "VM Thread" wakes for every pause of a collection, so the kernel's records of context switches
 * cut a run into *epochs*. Within one, an address in the heap belongs to one object. */
#pragma once

#include "decode/trace.h"

#define EPOCH_OF_PAUSE UINT32_MAX

/* A zeroed one has no pauses. */
struct pauses {
    struct table processes;
};

/* Fails only if the file cannot be read. */
bool pauses_read(struct pauses *pauses, const struct trace *trace, struct error *error);
void pauses_free(struct pauses *pauses);

/* The same number for two times with no pause between them; EPOCH_OF_PAUSE during one. */
uint32_t pauses_epoch(const struct pauses *pauses, int32_t pid, uint64_t time);
