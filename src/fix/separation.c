#include "fix/separation.h"

#include "fix/edits.h"

enum {
    STRIPED_LINES = 4 /* an array that is contended on this many lines is handed out in stripes */
};

/* What the type's alignment needs in order to hold, where the object is not a variable. */
static void say_allocation(struct advice *advice, const struct memory_ref *ref)
{
    const struct location *site = &ref->allocated_at;
    struct source_position position = { site->file, site->line };
    if (ref->kind == OBJECT_HEAP && edits_dialect(advice)->allocate)
        text_printf(&advice->text, ", and %s%s", edits_dialect(advice)->allocate,
                    phrase_place(advice, position));
    if (ref->kind == OBJECT_HEAP && advice->naming->heaviest->language == LANGUAGE_C) {
        struct finding_edit edit = edits_new(advice, "allocation", "aligned_alloc", position);
        edit.insert =
            arena_printf(advice->naming->arena, "aligned_alloc(%u, size)", advice->naming->line_size);
        edits_add(advice, edit);
    }
    text_printf(&advice->text, ". ");
}

/* Makes every object of a type start a line, and fill whole lines. */
static void say_aligned_type(struct advice *advice, const struct type *type)
{
    while (type->kind == TYPE_ARRAY)
        type = type->element;
    const struct member *first = type->member_count && type->members->name ? type->members : NULL;
    if (type->kind == TYPE_LEAF) {
        text_printf(&advice->text, "replace `%s` with `%s`", type->name, edits_wrapper(advice, type));
    } else if (advice->naming->heaviest->language == LANGUAGE_GO) {
        text_printf(&advice->text, "end `%s` with the field `%s`", type->name, edits_alignment(advice));
        edits_add(advice, edits_new(advice, "type", type->name, type->declared));
    } else if (edits_dialect(advice)->aligns_fields && first && first->declared.line) {
        struct finding_edit edit = edits_new_field(advice, first->name, first, first->declared);
        text_printf(&advice->text, "%s on `%s`, the first field of `%s`,%s", edit.insert, first->name,
                    type->name, phrase_place(advice, first->declared));
        edits_add(advice, edit);
    } else {
        text_printf(&advice->text, "%s on `%s`%s", edits_alignment(advice), type->name,
                    phrase_place(advice, type->declared));
        edits_add(advice, edits_new(advice, "type", type->name, type->declared));
    }
}

/* What comes before an item of "a, b and c". */
static const char *joint(size_t index, size_t count)
{
    return index == 0 ? "" : index + 1 < count ? ", " : " and ";
}

/* " at x.c:1 and x.c:2", as far as they are known. */
static void say_places(struct advice *advice, const struct finding_edit *edits, size_t count)
{
    size_t known = 0;
    for (size_t i = 0; i < count; i++)
        known += edits[i].file && edits[i].line;
    for (size_t i = 0, said = 0; i < count; i++) {
        if (!edits[i].file || !edits[i].line)
            continue;
        text_printf(&advice->text, "%s%s:%u", said ? joint(said, known) : " at ",
                    text_basename(edits[i].file), edits[i].line);
        said++;
    }
}

/* Gives each of some fields or variables, which may be repeated, a line of its own. */
static void say_own_lines(struct advice *advice, struct finding_edit *edits, size_t listed)
{
    sort(edits, listed, sizeof *edits, edits_compare);
    size_t count = 0;
    for (size_t i = 0; i < listed; i++)
        if (!count || edits_compare(&edits[count - 1], &edits[i]) != 0)
            edits[count++] = edits[i];

    const char *insert = edits_alignment(advice); /* one that suits them all */
    text_printf(&advice->text, "give ");
    for (size_t i = 0; i < count; i++) {
        text_printf(&advice->text, "%s`%s`", joint(i, count), edits[i].name);
        edits_add(advice, edits[i]);
        insert = strcmp(edits[i].insert, edits_alignment(advice)) != 0 ? edits[i].insert : insert;
    }
    text_printf(&advice->text, " %s: ", count > 1 ? "lines of their own" : "its own line");
    const char *them = count > 1 ? "each" : "it";
    if (edits_dialect(advice)->aligns_fields)
        text_printf(&advice->text, "%s", insert);
    else if (advice->naming->heaviest->language == LANGUAGE_GO && strcmp(edits->kind, "field") == 0)
        text_printf(&advice->text, "put the field `%s` before %s", edits_alignment(advice), them);
    else
        text_printf(&advice->text, "wrap %s in `%s`", them, edits_wrapper(advice, NULL));
    say_places(advice, edits, count);
}

static const char *member_name(const struct member *member)
{
    return member->name ? member->name : member->type->name;
}

static void say_fields(struct advice *advice, const struct split *splits, size_t count)
{
    const struct split *main = splits;
    if (main->pattern == PATTERN_READ_MOSTLY) {
        bool low_written = splits_is_written(advice->naming, main->low);
        text_printf(&advice->text, "%s is only read, but each write to %s takes it from its readers. So ",
                    phrase_name(advice, low_written ? main->high : main->low),
                    phrase_name(advice, low_written ? main->low : main->high));
    } else if (main->pattern == PATTERN_LOCK_AND_DATA) {
        bool low_lock = memory_ref_is_lock(main->low);
        text_printf(&advice->text, "threads that wait for %s take %s away from the thread that uses it. So ",
                    phrase_name(advice, low_lock ? main->low : main->high),
                    phrase_name(advice, low_lock ? main->high : main->low));
    }
    AUTO_FREE struct finding_edit *edits = xcalloc(count, sizeof *edits);
    size_t listed = 0;
    for (const struct split *split = splits; split < splits + count; split++) {
        const struct member *member = split->member;
        if (member && split->pattern != PATTERN_UNALIGNED)
            edits[listed++] =
                edits_new_field(advice, member_name(member), member,
                                member->declared.line ? member->declared : split->type->declared);
    }
    say_own_lines(advice, edits, listed);
    say_allocation(advice, main->high);
}

static void say_globals(struct advice *advice, const struct split *splits, size_t count)
{
    AUTO_FREE struct finding_edit *edits = xcalloc(2 * count, sizeof *edits);
    size_t listed = 0;
    for (const struct split *split = splits; split < splits + count; split++) {
        const struct variable *low = &split->low->variable, *high = &split->high->variable;
        if (split->pattern != PATTERN_GLOBALS)
            continue;
        if (!low->is_linkers)
            edits[listed++] = edits_new(advice, "variable", low->name, low->declared);
        if (!high->is_linkers)
            edits[listed++] = edits_new(advice, "variable", high->name, high->declared);
    }
    text_printf(&advice->text, "the linker put separate variables on one line. So ");
    say_own_lines(advice, edits, listed);
    text_printf(&advice->text, ". ");
}

static void say_elements(struct advice *advice, const struct split *split, size_t count)
{
    const struct memory_ref *ref = split->high;
    struct source_position array = ref->is_variable ? ref->variable.declared : ref->pointer_declared;
    const char *name = ref->is_variable ? ref->variable.name : ref->is_element ? ref->pointer : NULL;
    text_printf(&advice->text, "give each element");
    if (name)
        text_printf(&advice->text, " of `%s`%s", name, phrase_place(advice, array));
    text_printf(&advice->text, " its own line: ");
    if (split->type->kind == TYPE_ARRAY)
        text_printf(&advice->text, "put each row in a struct, as in `%s` with T as `%s`",
                    edits_wrapper(advice, NULL), split->type->name);
    else
        say_aligned_type(advice, split->type);
    say_allocation(advice, ref);
    if (advice->naming->finding->line_count >= STRIPED_LINES)
        text_printf(&advice->text,
                    "If threads take the elements in turn, rather give each thread one long run of them. ");
    else if (!memory_ref_is_lock(ref))
        text_printf(&advice->text, "Or let each thread work on a local copy, and store it once at the end. ");
}

static void say_blocks(struct advice *advice, const struct split *split, size_t count)
{
    bool certain = split->low->block_size && split->high->block_size;
    text_printf(&advice->text, certain ? "the allocator put two small blocks on one line. "
                                       : "two objects, probably separate heap blocks, lie on one line. ");
    text_printf(&advice->text, "Give each its own: ");
    if (split->type && split->type->kind != TYPE_LEAF) {
        say_aligned_type(advice, split->type);
        say_allocation(advice, split->high);
        return;
    }
    const struct location *site = &split->high->allocated_at;
    unsigned line_size = advice->naming->line_size;
    if (edits_dialect(advice)->aligns_fields)
        text_printf(&advice->text,
                    "allocate with aligned_alloc(%u, size), with the size rounded up to %u%s. ", line_size,
                    line_size, phrase_place(advice, (struct source_position){ site->file, site->line }));
    else
        text_printf(&advice->text, "allocate each as `%s`. ", edits_wrapper(advice, split->type));
}

static void say_unaligned(struct advice *advice, const struct split *split, size_t count)
{
    const struct memory_ref *ref = split->high;
    text_printf(&advice->text,
                "`%s` is padded to whole lines, but does not begin on one. Align it: ", split->type->name);
    if (ref->is_variable && edits_dialect(advice)->aligns_fields && split->type->kind != TYPE_STRUCT) {
        text_printf(&advice->text, "%s on `%s`%s", edits_alignment(advice), ref->variable.name,
                    phrase_place(advice, ref->variable.declared));
        edits_add(advice, edits_new(advice, "variable", ref->variable.name, ref->variable.declared));
    } else if (split->type->alignment >= advice->naming->line_size) {
        text_printf(&advice->text,
                    "the type asks for that already, so see to it that its memory is aligned too");
    } else {
        say_aligned_type(advice, split->type);
    }
    say_allocation(advice, ref);
}

static void say_unnamed(struct advice *advice, const struct split *splits, size_t count)
{
    unsigned line_size = advice->naming->line_size;
    if (count == 1)
        text_printf(&advice->text, "move %s and %s to different %u-byte lines, with padding or alignment. ",
                    phrase_name(advice, splits->low), phrase_name(advice, splits->high), line_size);
    else
        text_printf(&advice->text,
                    "give each thread's bytes a %u-byte line of their own, with padding or alignment. ",
                    line_size);
}

/* Each gets the splits from the first of its patterns on, and speaks once for all of them. */
typedef void speaker(struct advice *advice, const struct split *splits, size_t count);

static speaker *const speakers[PATTERN_COUNT] = {
    [PATTERN_UNNAMED] = say_unnamed,    [PATTERN_FIELDS] = say_fields,
    [PATTERN_READ_MOSTLY] = say_fields, [PATTERN_LOCK_AND_DATA] = say_fields,
    [PATTERN_ELEMENTS] = say_elements,  [PATTERN_GLOBALS] = say_globals,
    [PATTERN_BLOCKS] = say_blocks,      [PATTERN_UNALIGNED] = say_unaligned,
};

static bool is_said(const struct split *splits, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (speakers[splits[i].pattern] == speakers[splits[index].pattern])
            return true;
    /* Beside advice that names things, that for unnamed bytes adds nothing. */
    return index > 0 && splits[index].pattern == PATTERN_UNNAMED;
}

static void say_splits(struct advice *advice, const struct split *splits, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (is_said(splits, i))
            continue;
        if (advice->text.length)
            text_printf(&advice->text, "Also, ");
        speakers[splits[i].pattern](advice, splits + i, count - i);
    }
}

enum pattern separation_advise(struct advice *advice)
{
    size_t count;
    AUTO_FREE struct split *splits = splits_find(advice->naming, false, &count);
    if (!count) {
        say_unnamed(advice, splits, count);
        return PATTERN_UNNAMED;
    }
    say_splits(advice, splits, count);
    return splits->pattern;
}

bool separation_advise_locks(struct advice *advice)
{
    size_t count;
    AUTO_FREE struct split *splits = splits_find(advice->naming, true, &count);
    say_splits(advice, splits, count);
    return count > 0;
}
