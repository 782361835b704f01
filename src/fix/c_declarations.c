#include "fix/c_declarations.h"

#include "base/text.h"
#include "fix/c_syntax.h"

const char *c_alignment(const struct editor *editor, bool as_attribute)
{
    return arena_printf(editor->naming->arena, as_attribute ? "__attribute__((aligned(%u)))" : "alignas(%u)",
                        editor->attempt.width);
}

static bool include_alignas(struct editor *editor, const struct editable *source)
{
    bool may_be_c = editor->ref->language != LANGUAGE_CPP || strstr(source->text, "__cplusplus");
    return !may_be_c || c_include(editor, source, "<stdalign.h>");
}

static const struct token *find_declarator(struct editor *editor, const char *name,
                                           struct source_position declared, bool is_member,
                                           struct editable **source)
{
    *source = editor_open(editor, declared.file);
    const struct token *token =
        *source ? c_find_declarator(&(*source)->tokens, declared.line, name, is_member) : NULL;
    if (*source && !token)
        editor_fail(
            editor,
            "%s:%u does not plainly declare `%s`: a macro does, or the file has changed since the build",
            text_basename(declared.file), declared.line, name);
    return token;
}

/* The last token before the declarator's initialiser, or before what follows it. */
static const struct token *declarator_end(const struct token *name)
{
    const struct token *at = name + 1;
    while (at->kind != TOKEN_END && !token_is(at, "; , = {"))
        at = token_next(at);
    return at - 1;
}

/* Where alignas would apply to this declarator alone, in every build; or NULL. */
static const struct token *place_for_alignas(const struct token *name)
{
    if (token_is(name->parent, "("))
        return NULL;
    const struct token *start = c_statement_start(name);
    /* A macro on a line before, such as Q_OBJECT, may be a declaration of its own. */
    while (start->line < name->line &&
           (start->branch != name->branch || token_is_capitals(start) || token_equals(start, "(")))
        start = token_next(start);
    int angles = 0;
    for (const struct token *at = start; at->kind != TOKEN_END && !token_is(at, "; }"); at = token_next(at)) {
        angles += at < name ? token_equals(at, "<") - token_equals(at, ">") : 0;
        if ((token_equals(at, ",") && !angles) || (at < name && token_is(at, "{ template extern")))
            return NULL;
    }
    return start < name && start->branch == name->branch ? start : NULL;
}

static bool align_declarator(struct editor *editor, const char *kind, const char *name,
                             struct source_position declared, bool is_bit_field)
{
    struct editable *source;
    const struct token *token = find_declarator(editor, name, declared, strcmp(kind, "field") == 0, &source);
    if (!token)
        return false;
    const struct token *start = is_bit_field ? NULL : place_for_alignas(token);
    struct purpose purpose = { kind, name, c_alignment(editor, !start) };
    if (start)
        return editor_replace(editor, source, start->text, start->text, purpose, "%s ", purpose.insert) &&
               include_alignas(editor, source);
    const struct token *last = declarator_end(token);
    if (token_equals(last, ")") && token_equals(token + 1, "(")) /* C++'s initialiser in brackets */
        last = token;
    if (last->branch != token->branch)
        return editor_fail(editor, "the declaration at %s depends on an #if",
                           editor_place(editor, source, token));
    return editor_replace(editor, source, token_end(last), token_end(last), purpose, " %s", purpose.insert);
}

bool c_align_member(struct editor *editor, const struct member *member)
{
    if (!member->name)
        return c_align_type(editor, member->type);
    return align_declarator(editor, "field", member->name, member->declared, member->bit_size);
}

/* C has no alignas for a struct, but its first member's holds for it. */
bool c_align_type(struct editor *editor, const struct type *type)
{
    if (!type->member_count || !memory_ref_owns(editor->ref, type))
        return editor_fail(editor, "`%s` is a library's type", type->name);
    struct editable *source = editor_open(editor, type->declared.file);
    if (!source)
        return false;
    const struct token *key = c_struct_key(c_find_body(editor, &source->tokens, type));
    if (editor->ref->language != LANGUAGE_CPP || !key || strstr(source->text, "__cplusplus"))
        return c_align_member(editor, type->members);
    struct purpose purpose = { "type", type->name, c_alignment(editor, false) };
    return editor_replace(editor, source, token_end(key), token_end(key), purpose, " %s", purpose.insert);
}

bool c_align_variable(struct editor *editor, const struct variable *variable)
{
    return align_declarator(editor, "variable", editor_plain_name(editor, variable->name), variable->declared,
                            false);
}

/* An element's address may be used to reach its neighbours, unless it is a lock's or an atomic's. */
static bool wrap_use(struct editor *editor, const struct editable *source, const struct token *use,
                     const struct variable *variable)
{
    const struct token *close = token_equals(use + 1, "[") ? use[1].partner : NULL;
    bool is_operand =
        token_is(use->parent, "(") && use - 2 == use->parent &&
        (token_contains(use->parent - 1, "atomic_") || token_contains(use->parent - 1, "__sync_"));
    if (!close || c_is_declarator(use) ||
        (token_equals(use - 1, "&") && !variable->type->element->class && !is_operand))
        return editor_fail(editor, "%s uses `%s` other than by one element",
                           editor_place(editor, source, use), variable->name);
    return editor_replace(editor, source, token_end(close), token_end(close),
                          (struct purpose){ "use", variable->name, ".value" }, ".value");
}

bool c_wrap_elements(struct editor *editor, const struct variable *variable)
{
    const char *name = editor_plain_name(editor, variable->name);
    struct editable *source;
    const struct token *token = find_declarator(editor, name, variable->declared, false, &source);
    if (!token)
        return false;
    const struct token *start = place_for_alignas(token), *type = start;
    /* Of `static ALIGNED unsigned long`, the last two words are the type. */
    bool is_static = false;
    for (;
         type && type + 1 < token && (token_is(type, "static alignas _Alignas (") || token_is_capitals(type));
         type = token_next(type))
        is_static |= token_equals(type, "static");
    const char *suffix = strrchr(text_basename(source->path), '.');
    if (!is_static || !type || type >= token || !suffix || (suffix[1] | 0x20) != 'c' ||
        c_struct_key(token->parent))
        return editor_fail(editor, "`%s` is not plainly static, so other files may use it", name);
    if (!token_equals(token + 1, "[") || !token_equals(token_next(token + 1), ";") ||
        type->line != token->line)
        return editor_fail(
            editor, "`%s` has an initialiser or several dimensions, which would have to change too", name);
    VEC_EACH(directive, &source->tokens.directives)
        if (token_contains(directive, "define") && token_contains(directive, name))
            return editor_fail(editor, "the macro at %s may use `%s`",
                               editor_place(editor, source, directive), name);

    struct purpose purpose = { "variable", name, c_alignment(editor, false) };
    bool done =
        editor_replace(editor, source, type->text, type->text, purpose, "struct { %s ", purpose.insert) &&
        editor_replace(editor, source, token->text, token->text, (struct purpose){ "use", name, "value" },
                       "value; } ") &&
        include_alignas(editor, source);
    const struct token *scope_end = token->parent ? token->parent->partner : NULL;
    if (scope_end && !variable->function) /* a namespace can be opened again */
        scope_end = NULL;
    for (const struct token *use = token + 1; done && use->kind != TOKEN_END && use != scope_end; use++)
        if (token_same(use, token) && !token_is(use - 1, ". -> struct union enum"))
            done = wrap_use(editor, source, use, variable);
    return done;
}
