#include "fix/phrases.h"

#include "symbols/ownership.h"

#include <inttypes.h>

#define DEFAULT_ALLOCATOR ", alloc::alloc::Global"

enum {
    LISTED_PLACES = 6
};

struct editor advice_editor(const struct advice *advice, const struct memory_ref *ref)
{
    return (struct editor){ advice->naming, advice->sources, advice->attempt, ref };
}

void advice_take_edits(struct advice *advice, struct editor *editor)
{
    if (!advice->left_out)
        advice->left_out = editor->fault;
    if (!advice->doubt && !editor->fault)
        advice->doubt = editor->doubt;
    CLEANUP(table_free) struct table known = { 0 };
    VEC_EACH(edit, &advice->edits)
        table_add_word(&known, edit_hash(edit));
    VEC_EACH(edit, &editor->edits)
        if (!(editor->fault && (edit->text || !editor->lacks_source)) &&
            table_add_word(&known, edit_hash(edit)) == advice->edits.count)
            VEC_PUSH(&advice->edits, *edit);
    VEC_FREE(&editor->edits);
}

const char *phrase_type(const struct advice *advice, const struct type *type)
{
    if (type->language != LANGUAGE_RUST)
        return type->name;
    CLEANUP(text_free) struct text text = { 0 };
    size_t word = 0;
    for (const char *at = type->name; *at; at++) {
        if (text_starts_with(at, DEFAULT_ALLOCATOR)) {
            at += strlen(DEFAULT_ALLOCATOR) - 1;
        } else if (text_starts_with(at, "::")) {
            text_cut(&text, word);
            at++;
        } else {
            text_append(&text, at, 1);
            word = strchr("<([ &", *at) ? text.length : word;
        }
    }
    return arena_strdup(advice->naming->arena, text_string(&text));
}

const char *phrase_name(const struct advice *advice, const struct memory_ref *ref)
{
    const struct finding_access *access = ref->access;
    struct arena *arena = advice->naming->arena;
    /* Classes tend to call their locks alike. */
    if (access->label && !ref->is_variable && ref->in_lock && ref->language == LANGUAGE_CPP &&
        ref->path.count && ref->path.steps->member && memory_ref_is_own(ref))
        return arena_printf(arena, "`%s::%s`", ref->type->name, access->label);
    if (access->label)
        return arena_printf(arena, "`%s`", access->label);
    if (ref->type && ref->path.end == PATH_LEAF) {
        AUTO_FREE char *type = text_brief_type(phrase_type(advice, ref->path.type));
        return arena_printf(arena, "the `%s` at byte %u", type,
                            access->offset - (unsigned)MIN(ref->path.offset, access->offset));
    }
    return arena_printf(arena, "the data at byte %u", access->offset);
}

const char *phrase_place(const struct advice *advice, struct source_position position)
{
    if (!position.file || !position.line || ownership_is_library_file(position.file))
        return "";
    return arena_printf(advice->naming->arena, " at %s:%u", text_basename(position.file), position.line);
}

const char *phrase_one_writer(const struct advice *advice, const char *user, const char *name)
{
    struct arena *arena = advice->naming->arena;
    if (!advice->parties.writer_count)
        return arena_printf(arena, "%ss read %s while something that was not sampled writes it", user, name);
    return arena_printf(arena,
                        advice->parties.writer_count == 1 ? "one %s writes %s while others read it"
                                                          : "%ss write %s in turn while others read it",
                        user, name);
}

const char *phrase_joint(size_t index, size_t count)
{
    return index == 0 ? "" : index + 1 < count ? ", " : " and ";
}

const char *phrase_edit_places(const struct advice *advice, const struct editor *editor, const char *kind)
{
    const struct finding_edit *listed[LISTED_PLACES];
    size_t count = 0;
    VEC_EACH(edit, &editor->edits) {
        bool is_new = strcmp(edit->kind, kind) == 0 && count < LISTED_PLACES;
        for (size_t i = 0; i < count; i++)
            is_new &= listed[i]->line != edit->line || strcmp(listed[i]->file, edit->file) != 0;
        if (is_new)
            listed[count++] = edit;
    }
    CLEANUP(text_free) struct text text = { 0 };
    for (size_t i = 0; i < count; i++)
        text_printf(&text, "%s%s:%u", i ? phrase_joint(i, count) : " at ", text_basename(listed[i]->file),
                    listed[i]->line);
    return arena_strdup(advice->naming->arena, text_string(&text));
}

const char *phrase_code(const struct advice *advice, const struct location *code)
{
    if (!code || !code->function)
        return "";
    return arena_printf(advice->naming->arena, " in %s%s", code->function,
                        phrase_place(advice, (struct source_position){ code->file, code->line }));
}

const char *phrase_bytes(const struct advice *advice, uint64_t bytes)
{
    struct arena *arena = advice->naming->arena;
    if (bytes < 10 << 10)
        return arena_printf(arena, "%" PRIu64 " bytes", bytes);
    return bytes < 1 << 20 ? arena_printf(arena, "%.0f KiB", (double)bytes / (1 << 10))
                           : arena_printf(arena, "%.1f MiB", (double)bytes / (1 << 20));
}
