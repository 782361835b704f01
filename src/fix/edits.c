#include "fix/edits.h"

static const struct dialect dialects[] = {
    [LANGUAGE_UNKNOWN] = { "alignas(%u)", "struct { alignas(%u) %s value; }", "allocate it aligned", true },
    [LANGUAGE_C] = { "alignas(%u)", "struct { alignas(%u) %s value; }", "allocate with aligned_alloc", true },
    [LANGUAGE_CPP] = { "alignas(%u)", "struct alignas(%u) Padded { %s value; }",
                       "build as C++17 or later, so that new aligns it", true },
    [LANGUAGE_RUST] = { "#[repr(align(%u))]", "#[repr(align(%u))] struct Padded(%s)" },
    [LANGUAGE_GO] = { "_ [%u]byte", "struct { _ [%u]byte; value %s }" },
};

const struct dialect *edits_dialect(const struct advice *advice)
{
    return &dialects[advice->naming->heaviest->language];
}

const char *edits_alignment(const struct advice *advice)
{
    return arena_printf(advice->naming->arena, edits_dialect(advice)->align, advice->naming->line_size);
}

const char *edits_wrapper(const struct advice *advice, const struct type *type)
{
    const char *name = type && type->kind != TYPE_ARRAY ? type->name : "T";
    return arena_printf(advice->naming->arena, edits_dialect(advice)->wrapper, advice->naming->line_size,
                        name);
}

struct finding_edit edits_new(const struct advice *advice, const char *kind, const char *name,
                              struct source_position position)
{
    struct arena *arena = advice->naming->arena;
    return (struct finding_edit){ kind, arena_strdup(arena, name), arena_strdup(arena, position.file),
                                  position.line, edits_alignment(advice) };
}

/* C and C++ forbid alignas on a bit-field, but gcc and clang take the attribute. */
struct finding_edit edits_new_field(const struct advice *advice, const char *name,
                                    const struct member *member, struct source_position position)
{
    struct finding_edit edit = edits_new(advice, "field", name, position);
    if (member->bit_size && edits_dialect(advice)->aligns_fields)
        edit.insert =
            arena_printf(advice->naming->arena, "__attribute__((aligned(%u)))", advice->naming->line_size);
    return edit;
}

int edits_compare(const void *left, const void *right)
{
    const struct finding_edit *a = left;
    const struct finding_edit *b = right;
    int order = a->line != b->line ? COMPARE(a->line, b->line) : strcmp(a->name, b->name);
    return order ? order : strcmp(a->file ? a->file : "", b->file ? b->file : "");
}

void edits_add(struct advice *advice, struct finding_edit edit)
{
    VEC_EACH(known, &advice->edits)
        if (edits_compare(known, &edit) == 0)
            return;
    VEC_PUSH(&advice->edits, edit);
}
