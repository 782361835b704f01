#include "fix/phrases.h"

const char *phrase_name(const struct advice *advice, const struct memory_ref *ref)
{
    const struct finding_access *access = ref->access;
    if (access->label)
        return arena_printf(advice->naming->arena, "`%s`", access->label);
    if (ref->type && ref->path.end == PATH_LEAF)
        return arena_printf(advice->naming->arena, "the `%s` at byte %u", ref->path.type->name,
                            access->offset);
    return arena_printf(advice->naming->arena, "the data at byte %u", access->offset);
}

const char *phrase_place(const struct advice *advice, struct source_position position)
{
    if (!position.file || !position.line)
        return "";
    return arena_printf(advice->naming->arena, " at %s:%u", text_basename(position.file), position.line);
}
