#include "fix/alignment.h"

#include "fix/c/allocations.h"
#include "fix/c/declarations.h"
#include "fix/c/elements.h"
#include "fix/go.h"
#include "fix/rust.h"
#include "symbols/ownership.h"

#include <inttypes.h>

static bool is_c(const struct memory_ref *ref)
{
    return ref->language != LANGUAGE_RUST && ref->language != LANGUAGE_GO;
}

/* "`struct { alignas(64) long value; }`". */
static const char *wrapper_of(struct editor *editor, const char *type)
{
    struct arena *arena = editor->naming->arena;
    switch (editor->ref->language) {
    case LANGUAGE_RUST:
        return rust_crossbeam(editor) ? arena_printf(arena, "`%s<%s>`", rust_crossbeam(editor), type)
                                      : arena_printf(arena, "`Padded<%s>`, after `%s` at the top of the file",
                                                     type, rust_wrapper(editor));
    case LANGUAGE_GO:
        return arena_printf(arena, "`struct { _ [%u]byte; value %s }`", editor->attempt.width, type);
    case LANGUAGE_CPP:
        if (editor->ref->kind == OBJECT_HEAP && !c_program_dialect(editor).has_aligned_new)
            return arena_printf(arena, "`struct Padded { %s value; char padding[%u]; }`", type,
                                editor->attempt.width);
        return arena_printf(arena, "`struct %s Padded { %s value; }`", c_alignment(editor, false), type);
    default:
        return arena_printf(arena, "`struct { %s %s value; }`", c_alignment(editor, false), type);
    }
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
    if (has_edit(editor, "allocation", "aligned_alloc") && !editor->fault)
        text_printf(&advice->text, ", and allocate with aligned_alloc%s",
                    phrase_edit_places(advice, editor, "allocation"));
    else if (has_edit(editor, "size", NULL) && !editor->fault)
        text_printf(&advice->text, ", and allocate more%s", phrase_edit_places(advice, editor, "size"));
    else if (ref->kind == OBJECT_HEAP && ref->language == LANGUAGE_C && editor->fault)
        text_printf(
            &advice->text, ", and allocate with %s%s",
            c_program_dialect(editor).has_aligned_alloc ? "aligned_alloc" : "posix_memalign",
            phrase_place(advice, (struct source_position){ ref->allocated_at.file, ref->allocated_at.line }));
    else if (ref->kind == OBJECT_HEAP && ref->language == LANGUAGE_CPP &&
             !c_program_dialect(editor).has_aligned_new && editor->fault)
        text_printf(&advice->text, ", which `new` honours from C++17 on");
}

static void say_padding(struct advice *advice, const struct reshaping *change, const char *where,
                        const char *kind)
{
    text_printf(&advice->text, "put %u bytes of padding %s%s", advice->attempt.width, where,
                phrase_edit_places(advice, &change->editor, kind));
    if (has_edit(&change->editor, "size", NULL) && !change->editor.fault)
        text_printf(&advice->text, ", and allocate more%s",
                    phrase_edit_places(advice, &change->editor, "size"));
    if (change->uses.misaligned)
        text_printf(&advice->text, ". Alignment would not be safe: %s", change->uses.misaligned);
}

static void finish(struct advice *advice, struct editor *editor, const struct type *type, uint64_t size,
                   const struct type *array)
{
    text_printf(&advice->text, ". ");
    if (size > type->size) {
        text_printf(&advice->text, "`%s` grows from %" PRIu64 " to %" PRIu64 " bytes", type->name, type->size,
                    size);
        if (array && array->count > 1)
            text_printf(&advice->text, ", and the array to %s", phrase_bytes(advice, array->count * size));
        text_printf(&advice->text, ". ");
    }
    if (is_c(editor->ref))
        say_include(advice, editor);
    advice_take_edits(advice, editor);
}

struct reshaping reshaping_begin(const struct advice *advice, const struct memory_ref *ref,
                                 const struct type *type)
{
    struct reshaping change = { advice_editor(advice, ref), type, .pads = ref->language == LANGUAGE_GO };
    if (is_c(ref)) {
        change.uses = c_uses_of_type(&change.editor, type);
        change.pads = change.uses.misaligned || change.editor.doubt;
    }
    return change;
}

void reshaping_free(struct reshaping *change)
{
    c_uses_free(&change->uses);
    VEC_FREE(&change->editor.edits);
}

static void cut_c_fields(struct advice *advice, struct reshaping *change, const struct cuts *cuts,
                         bool pads_end)
{
    struct editor *editor = &change->editor;
    const struct c_declaration *record = change->uses.record;
    VEC_EACH(cut, &cuts->members) {
        const struct member *member = *cut;
        size_t before = editor->edits.count;
        if (!record || !(change->pads ? c_pad_member : c_align_member)(editor, record, member))
            keep_place(
                editor, before,
                (struct purpose){ "field", member->name ?: member->type->name,
                                  change->pads ? c_padding(editor) : c_alignment(editor, member->bit_size) },
                member->declared.line ? member->declared : change->type->declared);
    }
    if (record && pads_end)
        c_pad_type(editor, record, change->type, false);
    if (record)
        c_adapt_allocations(editor, &change->uses, change->type,
                            cuts->size + (pads_end ? advice->attempt.width : 0), change->pads);
    if (change->pads) {
        say_padding(advice, change,
                    arena_printf(advice->naming->arena, "%sbefore %s",
                                 pads_end ? "at the struct's end, and " : "",
                                 cuts->members.count > 1 ? "each" : "it"),
                    "field");
        return;
    }
    text_printf(&advice->text, "%s%s", inserted(editor), phrase_edit_places(advice, editor, "field"));
    say_allocation(advice, editor);
}

void alignment_of_fields(struct advice *advice, struct reshaping *change, const struct cuts *cuts,
                         bool has_neighbours)
{
    struct editor *editor = &change->editor;
    const char *them = cuts->members.count > 1 ? "each" : "it";
    uint64_t size = cuts->size;
    if (editor->ref->language == LANGUAGE_RUST) {
        rust_wrap_fields(editor, change->type, cuts->members.items, cuts->members.count);
        text_printf(&advice->text, "wrap %s type%s in %s", cuts->members.count > 1 ? "each one's" : "its",
                    phrase_edit_places(advice, editor, "field"),
                    has_edit(editor, "helper", NULL) && !editor->fault
                        ? arena_printf(advice->naming->arena,
                                       "`CachePadded<T>`, which the patch defines; or in %s",
                                       wrapper_of(editor, "T"))
                        : wrapper_of(editor, "T"));
        size = 0;
    } else if (editor->ref->language == LANGUAGE_GO) {
        go_pad_type(editor, change->type, cuts->members.items, cuts->members.count);
        text_printf(&advice->text, "put the field `_ [%u]byte` before %s%s", advice->attempt.width, them,
                    phrase_edit_places(advice, editor, "field"));
    } else {
        cut_c_fields(advice, change, cuts, change->pads && has_neighbours);
        size += change->pads && has_neighbours ? advice->attempt.width : 0;
    }
    finish(advice, editor, change->type, size, NULL);
}

/* The name that ends an expression such as "pool->seeds". */
static const char *last_name(const char *expression)
{
    const char *start = expression + strlen(expression);
    while (start > expression && token_is_word_byte(start[-1]))
        start--;
    return start;
}

static void wrap_type(struct advice *advice, struct editor *editor, const struct type *type,
                      const struct type *array)
{
    const struct memory_ref *ref = editor->ref;
    const char *name = phrase_type(advice, type);
    if (is_c(ref) && type->kind != TYPE_ARRAY && ref->is_variable && array == ref->variable.type)
        c_wrap_elements(editor, editor_plain_name(editor, ref->variable.name), ref->variable.declared);
    else if (is_c(ref) && !ref->is_variable && !array && ref->pointer && *last_name(ref->pointer) &&
             ref->pointer_declared.file)
        c_wrap_elements(editor, last_name(ref->pointer), ref->pointer_declared);
    else if (ref->language == LANGUAGE_RUST && !array)
        rust_wrap_elements(editor, type);
    else
        editor_fail(editor, "a wrapper around `%s` changes the code that uses it", name);
    if (type->kind == TYPE_ARRAY)
        text_printf(&advice->text, "put each row in a struct, as in %s with T as `%s`",
                    wrapper_of(editor, "T"), name);
    else
        text_printf(&advice->text, "replace `%s` with %s", name, wrapper_of(editor, name));
    if (ref->kind == OBJECT_HEAP && ref->language == LANGUAGE_C)
        say_allocation(advice, editor);
}

static void align_c_type(struct advice *advice, struct reshaping *change, uint64_t size)
{
    struct editor *editor = &change->editor;
    const struct type *type = change->type;
    const struct c_declaration *record = change->uses.record;
    const struct member *first =
        editor->ref->language != LANGUAGE_CPP && type->members && type->members->name ? type->members : NULL;
    bool is_aligned = type->alignment >= advice->attempt.width;
    if (!is_aligned && !(record && c_align_type(editor, record, type)))
        keep_place(editor, 0,
                   (struct purpose){ first ? "field" : "type", first ? first->name : type->name,
                                     c_alignment(editor, first && first->bit_size) },
                   first ? first->declared : type->declared);
    if (record)
        c_adapt_allocations(editor, &change->uses, type, size, false);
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

static void pad_c_type(struct advice *advice, struct reshaping *change, uint64_t size, bool in_front)
{
    if (c_pad_type(&change->editor, change->uses.record, change->type, in_front))
        c_adapt_allocations(&change->editor, &change->uses, change->type, size, true);
    say_padding(advice, change,
                arena_printf(advice->naming->arena, "at the %s of `%s`", in_front ? "start" : "end",
                             change->type->name),
                "type");
}

void alignment_of_type(struct advice *advice, const struct memory_ref *ref, const struct conflict *conflict,
                       const char *doubt)
{
    const struct type *type = conflict->type;
    unsigned width = advice->attempt.width;
    bool is_own = memory_ref_owns(ref, type);
    CLEANUP(reshaping_free)
    struct reshaping change =
        is_own ? reshaping_begin(advice, ref, type)
               : (struct reshaping){ advice_editor(advice, ref), .pads = ref->language == LANGUAGE_GO };
    struct editor *editor = &change.editor;
    uint64_t size =
        change.pads ? cuts_round_up(type->size + width, type->alignment) : cuts_round_up(type->size, width);
    if (!is_own) {
        wrap_type(advice, editor, type, conflict->array);
        if (size > type->size)
            text_printf(&advice->text, ". Each then takes %" PRIu64 " bytes, not %" PRIu64, size, type->size);
        size = 0;
    } else if (ref->language == LANGUAGE_GO) {
        go_pad_type(editor, type, NULL, 0);
        text_printf(&advice->text, "end `%s` with the field `_ [%u]byte`%s", type->name, width,
                    phrase_edit_places(advice, editor, "type"));
    } else if (ref->language == LANGUAGE_RUST) {
        rust_align_type(editor, type);
        text_printf(&advice->text, "#[repr(align(%u))] on `%s`%s", width, type->name,
                    phrase_edit_places(advice, editor, "type"));
    } else if (change.pads) {
        pad_c_type(advice, &change, size, conflict->pattern == PATTERN_COUNT_AND_OBJECT);
    } else {
        align_c_type(advice, &change, size);
    }
    if (doubt)
        editor_doubt(editor, "%s", doubt);
    finish(advice, editor, type, size, conflict->array);
}

void alignment_of_variables(struct advice *advice, const struct memory_ref *const *refs, size_t count)
{
    struct editor editor = advice_editor(advice, refs[0]);
    if (!is_c(refs[0])) {
        editor_fail(&editor, "a wrapper around a variable changes the code that uses it");
        text_printf(&advice->text, "change the type of %s from `T` to %s. ", count > 1 ? "each" : "it",
                    wrapper_of(&editor, "T"));
        advice_take_edits(advice, &editor);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const char *name = refs[i]->is_variable ? refs[i]->variable.name : refs[i]->pointer;
        struct source_position declared =
            refs[i]->is_variable ? refs[i]->variable.declared : refs[i]->pointer_declared;
        size_t before = editor.edits.count;
        editor.ref = refs[i];
        if (!c_align_variable(&editor, name, declared))
            keep_place(&editor, before, (struct purpose){ "variable", name, c_alignment(&editor, false) },
                       declared);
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
        c_part_blocks(&editor, allocation);
        bool aligns = has_edit(&editor, "allocation", NULL) ||
                      (editor.fault && c_program_dialect(&editor).has_aligned_alloc);
        text_printf(&advice->text,
                    aligns ? "allocate with aligned_alloc(%1$u, size), with the size rounded up to %1$u%2$s. "
                           : "allocate %1$u bytes more than is used%2$s. ",
                    line_size,
                    *phrase_code(advice, allocation)
                        ? arena_printf(advice->naming->arena, ",%s", phrase_code(advice, allocation))
                        : "");
    } else {
        editor_fail(&editor, "a wrapper changes the code that uses the blocks");
        text_printf(&advice->text, "allocate each as %s. ", wrapper_of(&editor, "T"));
    }
    advice_take_edits(advice, &editor);
}
