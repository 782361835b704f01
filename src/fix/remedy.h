/* Advice without edits, as it is put together, and the accesses that it is about. For the runtimes' advice.
 */
#pragma once

#include "base/text.h"
#include "findings/naming.h"

struct remedy {
    const struct naming *naming;
    struct text text, more; /* sentences, each with a space after it */
    /* The heaviest writer; and the heaviest access to other bytes, or NULL. They are in the order of their
     * bytes if there are two. */
    const struct memory_ref *first, *second;
    const struct memory_ref *shared; /* the heaviest whose bytes are truly shared, or else the heaviest */
    bool has_several_writers;        /* of those bytes */
};

struct remedy remedy_begin(const struct naming *naming);
/* Gives it to the finding, and frees it. `pattern` is the key. */
void remedy_finish(struct remedy *remedy, const char *pattern);

/* "`head`", or "the data at byte 8". */
const char *remedy_name(const struct remedy *remedy, const struct memory_ref *ref);
