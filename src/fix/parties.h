/* The accesses of a finding that its advice speaks of. */
#pragma once

#include "findings/naming.h"

enum {
    STRIPED_LINES = 4 /* with this many contended lines, an array is more than a slot for each thread */
};

struct parties {
    /* The heaviest writer; and the heaviest access of another thread to other bytes, or NULL. They are in the
     * order of their bytes if there are two. */
    const struct memory_ref *first, *second;
    /* Among those whose bytes are truly shared, a lock or else the heaviest. Without any, the heaviest. */
    const struct memory_ref *shared;
    size_t writer_count; /* the threads that the finding shows to write those bytes, up to 2 */
    bool is_rivalled;    /* several write them at once */
    bool is_handed_over; /* they are in each of many elements, and every thread that writes them also waits
                            for them */
};

struct parties parties_find(const struct naming *naming);
/* How many threads the finding shows to write a reference's field, up to 2. */
size_t parties_count_writers(const struct naming *naming, const struct memory_ref *ref);
