/* The accesses of a finding that its advice speaks of. */
#pragma once

#include "findings/naming.h"

struct parties {
    /* The heaviest writer; and the heaviest access of another thread to other bytes, or NULL. They are in the
     * order of their bytes if there are two. */
    const struct memory_ref *first, *second;
    /* Among those whose bytes are truly shared, a lock or else the heaviest. Without any, the heaviest. */
    const struct memory_ref *shared;
    bool has_several_writers; /* of those bytes */
};

struct parties parties_find(const struct naming *naming);
