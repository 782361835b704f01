/* The fix for a finding, as it is put together. Private to analysis/. */
#pragma once

#include "base/text.h"
#include "fix/splits.h"

struct advice {
    const struct naming *naming;
    struct text text; /* sentences, each with a space after it */
    VEC(struct finding_edit) edits;
};

/* A datum as a sentence has it: "`head`", "the data at byte 8". */
const char *advice_name(const struct advice *advice, const struct datum *datum);
/* " at queue.h:9", or nothing. */
const char *advice_place(const struct advice *advice, struct source_position position);

/* separation.c: adds how to part the bytes that are not shared, in the program's language. Returns the main
 * pattern. */
enum pattern separation_advise(struct advice *advice);
/* The same for a lock and the data beside it alone, after other advice. False if there are none. */
bool separation_advise_locks(struct advice *advice);
