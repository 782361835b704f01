/* Advice for workers that share a SharedArrayBuffer. */
#include "fix/runtimes/languages.h"

#include <inttypes.h>

static enum pattern advise_apart(struct advice *advice, const struct managed *managed)
{
    unsigned size = MAX(advice->parties.first->access->size, 1U), bytes = 2 * advice->naming->line_size;
    if (managed->offset_count == 2)
        text_printf(&advice->text,
                    "the workers use bytes %" PRIu64 " and %" PRIu64 " of a SharedArrayBuffer, counted "
                    "from the start of their typed array. ",
                    managed->offsets[0], managed->offsets[1]);
    else
        text_printf(&advice->text, "the workers use neighbouring elements of a SharedArrayBuffer. ");
    text_printf(&advice->text,
                "Give each its own %u bytes: use element i * %u for i, in a buffer that much larger. ", bytes,
                MAX(bytes / size, 1U));
    return PATTERN_ELEMENTS;
}

static enum pattern advise_shared(struct advice *advice, const struct managed *managed)
{
    const char *name = phrase_name(advice, advice->parties.shared);
    if (managed->offset_count)
        name = arena_printf(advice->naming->arena, "byte %" PRIu64 " of a SharedArrayBuffer's typed array",
                            managed->offsets[0]);
    return plain_advise_shared(advice, name, "worker", " with one Atomics.add");
}

static void suggest_more(struct advice *advice, const struct managed *managed)
{
    plain_suggest_names(advice, "run node with --perf-basic-prof");
}

const struct language_advice javascript_advice = { NULL, advise_apart, advise_shared, suggest_more };
