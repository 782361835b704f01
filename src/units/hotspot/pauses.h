/* When each JVM may have moved its objects.
 *
 * HotSpot's "VM Thread" wakes for every pause of a collection, so the kernel's records of context switches
 * cut a run into *epochs*. Within one, an address in the heap belongs to one object. */
#pragma once

#include "decode/trace.h"

#define EPOCH_OF_PAUSE UINT32_MAX

/* Set the first member, and zero the rest. */
struct pauses {
    const struct trace *trace;
    struct table processes;
};

struct listener pauses_listen(struct pauses *pauses);
/* After the pass, and before the epochs are asked for. */
void pauses_finish(struct pauses *pauses);
void pauses_free(struct pauses *pauses);

/* The same number for two times with no pause between them; EPOCH_OF_PAUSE during one. */
uint32_t pauses_epoch(const struct pauses *pauses, int32_t pid, uint64_t time);
