/* Findings in a SharedArrayBuffer. Workers have a heap each, so their compiled code meets nowhere else. */
#include "base/text.h"
#include "decode/indexes.h"
#include "findings/runtimes/namers.h"

#include <inttypes.h>

/* V8 reaches an element as the typed array's start plus an index. */
static void name_elements(const struct naming *naming, struct managed *managed)
{
    AUTO_FREE struct index_query *queries = xcalloc(naming->count, sizeof *queries);
    for (size_t i = 0; i < naming->count; i++)
        queries[i] =
            (struct index_query){ naming->refs[i].pid, naming->refs[i].code, naming->refs[i].address };
    indexes_find(naming->evidence->trace, queries, naming->count);
    for (size_t i = 0; i < naming->count; i++) {
        if (!queries[i].found)
            continue;
        if (managed->offset_count < 2 && (!managed->offset_count || managed->offsets[0] != queries[i].offset))
            managed->offsets[managed->offset_count++] = queries[i].offset;
        struct finding *finding = naming->finding;
        const struct finding_access *known = naming->refs[i].access;
        for (struct finding_access *access = finding->accesses;
             access < finding->accesses + finding->access_count; access++)
            if (access->offset == known->offset && known->size)
                access->field = access->label =
                    finding->line_count > 1
                        ? "[]"
                        : arena_printf(naming->arena, "[%" PRIu64 "]", queries[i].offset / known->size);
    }
}

static bool is_atomics_call(const struct memory_ref *ref)
{
    const char *function = ref->access->stacks->frames->function;
    return function && text_starts_with(function, "Builtins_Atomics");
}

/* As V8's functions for Atomics look in a stripped build. */
static bool is_nameless_atomic(const struct naming *naming)
{
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++)
        if (ref->access->atomic && !ref->access->stacks->frames->function)
            return true;
    return false;
}

bool javascript_name(const struct naming *naming, struct managed *managed)
{
    const struct memory_ref *ref = naming->heaviest;
    bool is_compiled = managed->generator == MANAGED_JAVASCRIPT;
    bool is_builtin = managed->runtime && managed->runtime->kind == MANAGED_JAVASCRIPT &&
                      (is_atomics_call(ref) || is_nameless_atomic(naming));
    if (!is_compiled && !is_builtin)
        return false;
    name_elements(naming, managed);
    if (!is_compiled && !managed->offset_count && !is_atomics_call(ref))
        return false;
    runtimes_set_object(naming, "SharedArrayBuffer (JavaScript)");
    managed->kind = MANAGED_JAVASCRIPT;
    return true;
}
