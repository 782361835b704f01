#include "fix/c/declarations.h"

#include "base/text.h"
#include "syntax/c_specifiers.h"

const char *c_alignment(const struct editor *editor, bool as_attribute)
{
    if (editor->ref->kind == OBJECT_KERNEL && editor->attempt.width == editor->naming->line_size)
        return "____cacheline_aligned_in_smp";
    bool has_alignas = !as_attribute && c_program_dialect(editor).has_alignas;
    return arena_printf(editor->naming->arena, has_alignas ? "alignas(%u)" : "__attribute__((aligned(%u)))",
                        editor->attempt.width);
}

const char *c_padding(const struct editor *editor)
{
    CLEANUP(text_free) struct text text = { 0 };
    text_add(&text, "long");
    for (unsigned bytes = 0; bytes < editor->attempt.width; bytes += sizeof(uint64_t))
        text_add(&text, bytes ? ", : 64" : " : 64");
    return arena_printf(editor->naming->arena, "%s;", text_string(&text));
}

bool c_include_alignas(struct editor *editor, const struct token *token)
{
    const struct editable *source = c_program_source(editor, token);
    struct c_dialect dialect = c_program_dialect(editor);
    bool may_be_c = !token->in_cpp || (text_ends_with(source->path, ".h") &&
                                       (dialect.has_c || strstr(source->text, "__cplusplus")));
    return !may_be_c || !dialect.has_alignas || c_include(editor, token, "<stdalign.h>");
}

const struct token *c_own_start(const struct c_declaration *declaration)
{
    const struct token *start = declaration->start, *name = declaration->name ?: declaration->last;
    while (start->line < name->line && start < name &&
           (start->branch != name->branch || (token_is_capitals(start) && start != declaration->type) ||
            token_equals(start, "(")))
        start = token_next(start);
    return start->branch == name->branch ? start : NULL;
}

/* Whether alignas at its start would apply to this declarator alone, and get on with all that stands there. A
 * macro may export the name, with an attribute or a linkage that alignas cannot precede. */
static bool takes_alignas(const struct c_declaration *declaration, const struct token *start)
{
    if (!start || declaration->is_shared || declaration->defined || declaration->is_extern ||
        declaration->type_parameters)
        return false;
    for (const struct token *at = start; !c_is_member(declaration) && at->in_cpp && at < declaration->name;
         at = token_next(at))
        if (c_looks_like_macro(at) && at != declaration->type)
            return false;
    return true;
}

static bool align_declarator(struct editor *editor, const struct c_declaration *declaration,
                             struct purpose purpose, bool is_bit_field)
{
    const struct token *start = c_own_start(declaration), *last = declaration->last;
    bool in_front =
        !is_bit_field && c_program_dialect(editor).has_alignas && takes_alignas(declaration, start);
    purpose.insert = c_alignment(editor, !in_front);
    const char *text = arena_printf(editor->naming->arena, in_front ? "%s " : " %s", purpose.insert);
    if (in_front)
        return c_insert_before(editor, start, purpose, text) && c_include_alignas(editor, start);
    if (last->branch != declaration->name->branch)
        return editor_fail(editor, "the declaration at %s depends on an #if",
                           c_program_place(editor, declaration->name));
    return c_insert_after(editor, last, purpose, text);
}

/* An anonymous struct is found by a member of its own. */
static const struct c_declaration *find_member(struct editor *editor, const struct c_declaration *record,
                                               const struct member *member)
{
    const char *name = member->name
                           ?: !member->is_base && member->type->member_count ? member->type->members->name
                                                                             : NULL;
    for (const struct c_declaration *child = record->child; name && child; child = child->sibling) {
        const struct c_declaration *named = !member->name && child->defined ? child->defined->child : child;
        if (named && named->kind == C_VARIABLE && named->name && token_equals(named->name, name) &&
            (!member->name || named->name->line == member->declared.line))
            return child;
    }
    if (member->is_base)
        editor_fail(editor, "%s has the base class `%s`, which is no field that could move",
                    c_program_place(editor, record->start), member->type->name);
    else
        editor_fail(editor,
                    "%s does not plainly declare `%s`: a macro does, or the file has changed since the build",
                    c_program_place(editor, record->start), name ?: "its field");
    return NULL;
}

bool c_align_member(struct editor *editor, const struct c_declaration *record, const struct member *member)
{
    const struct c_declaration *declaration = find_member(editor, record, member);
    if (declaration && !member->name)
        return c_align_member(editor, declaration->defined, member->type->members);
    return declaration &&
           align_declarator(editor, declaration, (struct purpose){ "field", member->name }, member->bit_size);
}

/* Puts padding before a token: on a line of its own if the token begins one. */
static bool pad_before(struct editor *editor, const struct token *token, const struct token *model,
                       struct purpose purpose)
{
    const struct editable *source = c_program_source(editor, token);
    const char *start = source_line_start(source, token->text),
               *indent = source_line_start(source, model->text);
    if (start + strspn(start, " \t") != token->text)
        return editor_replace(editor, source, token->text, token->text, purpose, "%s ", purpose.insert);
    return editor_replace(editor, source, start, start, purpose,
                          "%.*s%s /* padding against false sharing */\n", (int)strspn(indent, " \t"), indent,
                          purpose.insert);
}

bool c_pad_member(struct editor *editor, const struct c_declaration *record, const struct member *member)
{
    const struct c_declaration *declaration = find_member(editor, record, member);
    if (!declaration)
        return false;
    struct purpose purpose = { "field", member->name ?: member->type->name, c_padding(editor) };
    const struct token *start = declaration->name ? c_own_start(declaration) : declaration->start;
    const struct token *types_end = c_read_specifiers(declaration->start).end, *comma = declaration->name;
    while (comma && comma > types_end && !token_equals(comma, ","))
        comma = comma->parent != types_end->parent ? comma->parent : token_previous(comma);
    if (start && !(comma && token_equals(comma, ",")))
        return pad_before(editor, start, start, purpose);
    if (!start || declaration->defined || start->line != types_end[-1].line)
        return editor_fail(editor, "the declaration at %s cannot be split for the padding",
                           c_program_place(editor, declaration->start));
    return c_replace(editor, (struct c_span){ comma, comma }, purpose,
                     arena_printf(editor->naming->arena, "; %s %.*s%s", purpose.insert,
                                  (int)(token_end(types_end - 1) - start->text), start->text,
                                  token_end(comma) == comma[1].text ? " " : ""));
}

/* C has no alignas for a struct, but its first member's holds for it. */
bool c_align_type(struct editor *editor, const struct c_declaration *record, const struct type *type)
{
    const struct token *key = record->start;
    const struct editable *source = c_program_source(editor, key);
    bool may_be_c =
        !key->in_cpp || (text_ends_with(source->path, ".h") &&
                         (c_program_dialect(editor).has_c || strstr(source->text, "__cplusplus")));
    if (may_be_c && type->member_count && !type->members->is_base &&
        !strstr(type->members->name ?: "", "_vptr"))
        return c_align_member(editor, record, type->members);
    /* gcc does not take alignas beside an attribute, and an export macro is one. */
    bool is_bare = key + 1 == (record->name ?: record->body) || token_equals(key + 1, "alignas");
    struct purpose purpose = { "type", type->name, c_alignment(editor, !is_bare || may_be_c) };
    return c_insert_after(editor, key, purpose, arena_printf(editor->naming->arena, " %s", purpose.insert));
}

bool c_pad_type(struct editor *editor, const struct c_declaration *record, const struct type *type,
                bool in_front)
{
    /* Beside a field, the padding has that field's access, which keeps an aggregate one. */
    const struct c_declaration *first = NULL, *last = NULL;
    for (const struct c_declaration *child = record->child; child; child = child->sibling) {
        if (child->kind == C_VARIABLE && !child->is_static && !child->is_base &&
            child->last->branch == record->body->branch) {
            first = first ?: child;
            last = child;
        }
    }
    struct purpose purpose = { "type", type->name, c_padding(editor) };
    const struct token *model = first ? c_own_start(first) : NULL;
    if (!model)
        return editor_fail(editor, "%s has no plain field that padding could stand beside",
                           c_program_place(editor, record->start));
    if (in_front || type_is_open_ended(type))
        return pad_before(editor, model, model, purpose);
    const struct token *end = c_widen((struct c_span){ last->last, last->last }, "").last + 1;
    bool is_next = token_equals(end, ";") && end[1].branch == record->body->branch && !last->sibling;
    return pad_before(editor, is_next ? end + 1 : record->body->partner, last->start, purpose);
}

bool c_align_variable(struct editor *editor, const char *name, struct source_position declared)
{
    name = editor_plain_name(editor, name);
    const struct c_declaration *declaration = c_program_find(editor, name, declared, C_VARIABLE);
    if (!declaration)
        return false;
    for (const struct token *at = declaration->start; at <= declaration->last; at++)
        if (token_is(at, "section __section__") &&
            !editor_doubt(editor, "%s puts it in a section of its own, which other code may walk",
                          c_program_place(editor, at)))
            return false;
    return align_declarator(editor, declaration, (struct purpose){ "variable", name }, false);
}
