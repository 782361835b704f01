/* What a Java lock is called: the field that holds it, as in `Inventory.lock`. */
#pragma once

#include "record/waiters/hotspot/frames.h"

/* A zeroed one is empty. */
struct java_lock_names {
    struct table known;
};

/* The JDK's name for the kind of lock that a thread parks on; NULL for a condition, a latch or a semaphore.
 */
const char *java_lock_kind(struct java_heap *heap, uint64_t blocker);

/* `lock` is what a thread with that stack parks on, or with `is_monitor` synchronizes on. A field is named
 * only if it was seen to refer to the lock. Otherwise a monitor has its class's name, and another lock none.
 */
void java_lock_name(struct java_lock_names *names, struct java_walker *walker, const struct java_stack *stack,
                    uint64_t lock, bool is_monitor, char name[ANSWER_TEXT_SIZE]);
