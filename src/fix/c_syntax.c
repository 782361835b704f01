#include "fix/c_syntax.h"

#include "base/text.h"

#define ATTRIBUTES "alignas _Alignas __attribute__ __declspec"

/* Whether a bracket holds an attribute's arguments, or a macro's that may stand for one. */
static bool is_attribute_bracket(const struct token *open)
{
    return token_equals(open, "(") && (token_is(open - 1, ATTRIBUTES) || token_is_capitals(open - 1));
}

const struct token *c_struct_key(const struct token *brace)
{
    if (!brace || !token_is(brace, "{"))
        return NULL;
    for (const struct token *at = brace - 1; at->kind != TOKEN_END && at != brace->parent;
         at = token_previous(at)) {
        if (token_is(at, "struct class union"))
            return token_equals(at - 1, "enum") ? NULL : at;
        if (token_is(at, "; } = namespace") ||
            (token_equals(at, ")") && !(at->partner && is_attribute_bracket(at->partner))))
            return NULL;
    }
    return NULL;
}

const struct token *c_struct_tag(const struct token *key)
{
    const struct token *tag = NULL;
    for (const struct token *at = key + 1; at->kind != TOKEN_END && !token_is(at, "{ : <");
         at = token_next(at))
        if (at->kind == TOKEN_WORD && !token_equals(at + 1, "(") && !token_equals(at, "final"))
            tag = at;
    return tag;
}

static bool is_parameter_list(const struct token *open)
{
    return token_is(open, "(") && !token_equals(open - 1, "for");
}

static bool ends_statement(const struct token *at, const struct token *parent)
{
    if (at->kind == TOKEN_END || at == parent || token_equals(at, ";"))
        return true;
    if (token_equals(at, "}"))
        return !c_struct_key(at->partner) && !token_equals(at + 1, ",");
    if (token_equals(at, ","))
        return is_parameter_list(parent);
    return token_equals(at, ":") && token_is(at - 1, "public private protected default signals slots");
}

const struct token *c_statement_start(const struct token *token)
{
    const struct token *start = token;
    while (!ends_statement(start - 1, token->parent))
        start = token_previous(start - 1) + 1;
    return start;
}

bool c_is_declarator(const struct token *name)
{
    const struct token *before = name - 1, *after = name + 1;
    if (name->kind != TOKEN_WORD || token_is(before, "struct class union enum") ||
        !(token_is(after, "; , [ : = { ) ( " ATTRIBUTES) ||
          (token_is_capitals(after) && token_is(after + 1, "( ; = {"))))
        return false;
    while (token_is(before, "* & const volatile restrict __restrict") &&
           token_is(before - 1, "* & , const volatile"))
        before--;
    if (token_equals(before, ",") && is_parameter_list(name->parent))
        return false;
    const struct token *start = c_statement_start(name);
    if (token_equals(before, "*") && before - 1 == name->parent)
        return token_is(name->parent->partner, ")") && token_is(name->parent->partner + 1, "( [");
    if (start->kind != TOKEN_WORD && !token_is(start, "[ ::"))
        return false;
    /* After a macro such as `list_for_each(...)`, a statement begins. */
    if (token_equals(before, ")") && before->partner && before->partner - 1 == start &&
        token_equals(after, "=") && !token_is(start, "typeof __typeof__ decltype _Atomic"))
        return false;
    bool in_initialiser = false;
    for (const struct token *at = start; at < name; at = token_next(at)) {
        if (token_is(at, "return if else for while do switch case goto sizeof new delete throw") &&
            !in_initialiser)
            return false;
        if (token_is(at, "= ,"))
            in_initialiser = token_equals(at, "=");
    }
    return start < name && !in_initialiser &&
           (before->kind == TOKEN_WORD || token_is(before, "* & > , } ) ] ::"));
}

const struct token *c_find_declarator(const struct tokens *tokens, unsigned line, const char *name,
                                      bool is_member)
{
    const struct token *found = NULL;
    EACH_TOKEN(token, tokens)
    {
        if (token->line != line || !token_equals(token, name) || !c_is_declarator(token))
            continue;
        const struct token *scope = token->parent;
        if (token_is(scope, "(") && token - 2 == scope && token_equals(token - 1, "*"))
            scope = scope->parent;
        if ((scope && !token_equals(scope, "{")) ||
            (is_member != (c_struct_key(scope) != NULL) &&
             (is_member || !token_is(c_statement_start(token), "static inline"))))
            continue;
        if (found)
            return NULL;
        found = token;
    }
    return found;
}

const struct token *c_find_body(const struct editor *editor, const struct tokens *tokens,
                                const struct type *type)
{
    /* A member tells best: a type may have no name, and one line may begin several. */
    for (const struct member *member = type->members; member < type->members + type->member_count; member++) {
        const struct token *name =
            member->name ? c_find_declarator(tokens, member->declared.line, member->name, true) : NULL;
        if (name && token_equals(name->parent, "{"))
            return name->parent;
    }
    const char *name = editor_plain_name(editor, type->name);
    EACH_TOKEN(token, tokens)
    {
        const struct token *key = c_struct_key(token), *tag = key ? c_struct_tag(key) : NULL;
        if (tag && token_equals(tag, name) && key->line <= type->declared.line &&
            type->declared.line <= token->line)
            return token;
    }
    return NULL;
}

static bool is_directive(const struct token *directive, const char *word)
{
    return text_starts_with(directive->text + 1 + strspn(directive->text + 1, " \t"), word);
}

const char *c_after_includes(const struct editable *source)
{
    const struct token *directives = source->tokens.directives.items, *code = source->tokens.list.items + 1;
    size_t count = source->tokens.directives.count;
    const struct token *last_code = &source->tokens.list.items[source->tokens.list.count - 2];
    bool is_guarded = count > 2 && is_directive(directives, "if") && is_directive(directives + 1, "define") &&
                      directives[1].text < code->text && last_code->branch &&
                      directives[count - 1].text > last_code->text;
    const struct token *last = NULL;
    for (size_t i = 0; i < count && directives[i].text < code->text; i++)
        if (directives[i].branch == (is_guarded ? directives->branch : 0) &&
            (!last || !is_directive(last, "include") || is_directive(&directives[i], "include")))
            last = &directives[i];
    if (last)
        return source_next_line(token_end(last));
    const char *first = count && directives->text < code->text ? directives->text : code->text;
    const char *line = source_line_start(source, first);
    return line + strspn(line, " \t") == first ? line : source_line_start(source, source->text);
}

bool c_include(struct editor *editor, const struct editable *source, const char *header)
{
    const char *at = c_after_includes(source);
    VEC_EACH(directive, &source->tokens.directives)
        if (directive->text < at && is_directive(directive, "include") && token_contains(directive, header))
            return true;
    AUTO_FREE char *line = xasprintf("#include %s", header);
    return editor_replace(editor, source, at, at, (struct purpose){ "include", header, line }, "%s\n", line);
}
