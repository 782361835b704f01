#include "fix/alignment.h"

#include "fix/c_allocations.h"
#include "fix/c_declarations.h"
#include "fix/rust_and_go.h"
#include "symbols/ownership.h"

#include <inttypes.h>

static bool is_c(const struct memory_ref *ref)
{
    return ref->language != LANGUAGE_RUST && ref->language != LANGUAGE_GO;
}

static const char *wrapper_of(const struct advice *advice, const struct memory_ref *ref, const char *type)
{
    const char *format = ref->language == LANGUAGE_RUST  ? "#[repr(align(%u))] struct Padded(%s)"
                         : ref->language == LANGUAGE_GO  ? "struct { _ [%u]byte; value %s }"
                         : ref->language == LANGUAGE_CPP ? "struct alignas(%u) Padded { %s value; }"
                                                         : "struct { alignas(%u) %s value; }";
    return arena_printf(advice->naming->arena, format, advice->attempt.width, type);
}

/* Where the source could not be edited, the debug information still says where to look. */
static void keep_place(struct editor *editor, size_t edits_before, struct purpose purpose,
                       struct source_position declared)
{
    struct arena *arena = editor->naming->arena;
    if (editor->edits.count == edits_before && declared.file && declared.line &&
        !ownership_is_library_file(declared.file))
        VEC_PUSH(&editor->edits,
                 (struct finding_edit){ purpose.kind, arena_strdup(arena, purpose.name),
                                        arena_strdup(arena, declared.file), declared.line, purpose.insert });
}

/* What the edits insert, in the one form that suits them all. */
static const char *inserted(const struct editor *editor)
{
    VEC_EACH(edit, &editor->edits)
        if (edit_is_declaration(edit) && text_starts_with(edit->insert, "__attribute__"))
            return edit->insert;
    return c_alignment(editor, false);
}

static bool has_edit(const struct editor *editor, const char *kind, const char *name)
{
    VEC_EACH(edit, &editor->edits)
        if (strcmp(edit->kind, kind) == 0 && (!name || strcmp(edit->name, name) == 0))
            return true;
    return false;
}

static void say_include(struct advice *advice, const struct editor *editor)
{
    bool is_needed =
        editor->fault ? editor->ref->language == LANGUAGE_C && text_starts_with(inserted(editor), "alignas")
                      : has_edit(editor, "include", "<stdalign.h>");
    if (is_needed && strstr(text_string(&advice->text), "alignas") &&
        !strstr(text_string(&advice->text), "<stdalign.h>"))
        text_printf(&advice->text, "(alignas is in <stdalign.h>.) ");
}

static void say_allocation(struct advice *advice, const struct editor *editor)
{
    const struct memory_ref *ref = editor->ref;
    const char *producer = ref->language == LANGUAGE_CPP ? editor_build(editor).producer : NULL;
    if (has_edit(editor, "allocation", "aligned_alloc") && !editor->fault)
        text_printf(&advice->text, ", and allocate with aligned_alloc%s",
                    phrase_edit_places(advice, editor, "allocation"));
    else if (has_edit(editor, "size", NULL) && !editor->fault)
        text_printf(&advice->text, ", and allocate more%s", phrase_edit_places(advice, editor, "size"));
    else if (ref->kind == OBJECT_HEAP && ref->language == LANGUAGE_C && editor->fault)
        text_printf(
            &advice->text, ", and allocate with aligned_alloc%s",
            phrase_place(advice, (struct source_position){ ref->allocated_at.file, ref->allocated_at.line }));
    else if (ref->kind == OBJECT_HEAP && ref->language == LANGUAGE_CPP &&
             !(producer &&
               (strstr(producer, "++17") || strstr(producer, "++2") || strstr(producer, "-faligned-new"))))
        text_printf(&advice->text, ", which `new` honours from C++17 on");
}

static void finish(struct advice *advice, struct editor *editor, const struct type *type, uint64_t size,
                   const struct type *array)
{
    text_printf(&advice->text, ". ");
    if (size > type->size) {
        text_printf(&advice->text, "`%s` grows from %" PRIu64 " to %s", type->name, type->size,
                    phrase_bytes(advice, size));
        if (array && array->count > 1)
            text_printf(&advice->text, ", and the array to %s", phrase_bytes(advice, array->count * size));
        text_printf(&advice->text, ". ");
    }
    if (is_c(editor->ref))
        say_include(advice, editor);
    advice_take_edits(advice, editor);
}

void alignment_of_fields(struct advice *advice, const struct memory_ref *ref, const struct type *type,
                         const struct cuts *cuts)
{
    struct editor editor = advice_editor(advice, ref);
    const char *them = cuts->members.count > 1 ? "each" : "it";
    VEC_EACH(cut, &cuts->members) {
        const struct member *member = *cut;
        size_t before = editor.edits.count;
        if (ref->language == LANGUAGE_GO)
            go_pad_type(&editor, type, member);
        else if (is_c(ref) && !c_align_member(&editor, member))
            keep_place(&editor, before,
                       (struct purpose){ "field", member->name ?: member->type->name,
                                         c_alignment(&editor, member->bit_size) },
                       member->declared.line ? member->declared : type->declared);
    }
    if (ref->language == LANGUAGE_RUST) {
        editor_fail(&editor, "Rust cannot align a field, and a wrapper changes the code that uses it");
        text_printf(&advice->text, "wrap %s in `%s`", them, wrapper_of(advice, ref, "T"));
    } else if (ref->language == LANGUAGE_GO) {
        text_printf(&advice->text, "put the field `_ [%u]byte` before %s%s", advice->attempt.width, them,
                    phrase_edit_places(advice, &editor, "field"));
    } else {
        c_align_objects(&editor, type, cuts->size);
        text_printf(&advice->text, "%s%s%s", inserted(&editor), phrase_edit_places(advice, &editor, "field"),
                    has_edit(&editor, "field", NULL) ? "" : phrase_edit_places(advice, &editor, "type"));
        say_allocation(advice, &editor);
    }
    finish(advice, &editor, type, ref->language == LANGUAGE_RUST ? 0 : cuts->size, NULL);
}

static void wrap_type(struct advice *advice, struct editor *editor, const struct type *type,
                      const struct type *array)
{
    const struct memory_ref *ref = editor->ref;
    const char *name = phrase_type(advice, type);
    if (is_c(ref) && type->kind != TYPE_ARRAY && ref->is_variable && array == ref->variable.type)
        c_wrap_elements(editor, &ref->variable);
    else
        editor_fail(editor, "a wrapper around `%s` changes the code that uses it", name);
    if (type->kind == TYPE_ARRAY)
        text_printf(&advice->text, "put each row in a struct, as in `%s` with T as `%s`",
                    wrapper_of(advice, ref, "T"), name);
    else
        text_printf(&advice->text, "replace `%s` with `%s`", name, wrapper_of(advice, ref, name));
    if (ref->kind == OBJECT_HEAP)
        say_allocation(advice, editor);
}

static void align_c_type(struct advice *advice, struct editor *editor, const struct type *type, uint64_t size)
{
    const struct member *first =
        editor->ref->language != LANGUAGE_CPP && type->members && type->members->name ? type->members : NULL;
    bool is_aligned = type->alignment >= advice->attempt.width;
    if (!is_aligned && !c_align_type(editor, type))
        keep_place(editor, 0,
                   (struct purpose){ first ? "field" : "type", first ? first->name : type->name,
                                     c_alignment(editor, first && first->bit_size) },
                   first ? first->declared : type->declared);
    c_align_objects(editor, type, size);
    if (is_aligned && !editor->edits.count)
        editor_fail(editor, "the type is aligned already, but not the memory that it is put in");
    if (is_aligned)
        text_printf(&advice->text,
                    "the type asks for that already, so see to it that its memory is aligned too");
    else if (has_edit(editor, "field", NULL))
        text_printf(&advice->text, "%s on `%s`, the first field of `%s`,%s", inserted(editor),
                    editor->edits.items->name, type->name, phrase_edit_places(advice, editor, "field"));
    else
        text_printf(&advice->text, "%s on `%s`%s", inserted(editor), type->name,
                    phrase_edit_places(advice, editor, "type"));
    say_allocation(advice, editor);
}

void alignment_of_type(struct advice *advice, const struct memory_ref *ref, const struct type *type,
                       const struct type *array)
{
    struct editor editor = advice_editor(advice, ref);
    unsigned line_size = advice->attempt.width;
    uint64_t size =
        ref->language == LANGUAGE_GO ? type->size + line_size : cuts_round_up(type->size, line_size);
    if (!memory_ref_owns(ref, type)) {
        wrap_type(advice, &editor, type, array);
        text_printf(&advice->text, ". Each then takes %s, not %" PRIu64, phrase_bytes(advice, size),
                    type->size);
        size = 0;
    } else if (ref->language == LANGUAGE_GO) {
        go_pad_type(&editor, type, NULL);
        text_printf(&advice->text, "end `%s` with the field `_ [%u]byte`%s", type->name, line_size,
                    phrase_edit_places(advice, &editor, "type"));
    } else if (ref->language == LANGUAGE_RUST) {
        rust_align_type(&editor, type);
        text_printf(&advice->text, "#[repr(align(%u))] on `%s`%s", line_size, type->name,
                    phrase_edit_places(advice, &editor, "type"));
    } else {
        align_c_type(advice, &editor, type, size);
    }
    finish(advice, &editor, type, size, array);
}

void alignment_of_variables(struct advice *advice, const struct memory_ref *const *refs, size_t count)
{
    struct editor editor = advice_editor(advice, refs[0]);
    if (!is_c(refs[0])) {
        editor_fail(&editor, "a wrapper around a variable changes the code that uses it");
        text_printf(&advice->text, "wrap %s in `%s`. ", count > 1 ? "each" : "it",
                    wrapper_of(advice, refs[0], "T"));
        advice_take_edits(advice, &editor);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const struct variable *variable = &refs[i]->variable;
        size_t before = editor.edits.count;
        editor.ref = refs[i];
        if (!c_align_variable(&editor, variable))
            keep_place(&editor, before,
                       (struct purpose){ "variable", variable->name, c_alignment(&editor, false) },
                       variable->declared);
    }
    text_printf(&advice->text, "%s%s. ", inserted(&editor), phrase_edit_places(advice, &editor, "variable"));
    say_include(advice, &editor);
    advice_take_edits(advice, &editor);
}

void alignment_of_blocks(struct advice *advice, const struct memory_ref *ref,
                         const struct location *allocation)
{
    struct editor editor = advice_editor(advice, ref);
    unsigned line_size = advice->attempt.width;
    if (is_c(ref)) {
        c_align_blocks(&editor, allocation);
        text_printf(&advice->text,
                    "allocate with aligned_alloc(%u, size), with the size rounded up to %u%s. ", line_size,
                    line_size,
                    *phrase_code(advice, allocation)
                        ? arena_printf(advice->naming->arena, ",%s", phrase_code(advice, allocation))
                        : "");
    } else {
        editor_fail(&editor, "a wrapper changes the code that uses the blocks");
        text_printf(&advice->text, "allocate each as `%s`. ", wrapper_of(advice, ref, "T"));
    }
    advice_take_edits(advice, &editor);
}
