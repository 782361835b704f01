/* The fix for a finding, as it is put together, and the phrases that all advice uses. */
#pragma once

#include "base/text.h"
#include "findings/naming.h"

struct advice {
    const struct naming *naming;
    struct text text; /* sentences, each with a space after it */
    VEC(struct finding_edit) edits;
};

/* A reference as a sentence has it: "`head`", "the data at byte 8". */
const char *phrase_name(const struct advice *advice, const struct memory_ref *ref);
/* " at queue.h:9", or nothing. */
const char *phrase_place(const struct advice *advice, struct source_position position);
