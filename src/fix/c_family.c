#include "fix/c_family.h"

#include "base/text.h"
#include "fix/c_syntax.h"

#define NOT_OF_FAMILY (-1)

static const struct family_name *find_name(const struct family *family, const struct token *word)
{
    VEC_EACH(name, &family->names)
        if (token_same(name->token, word) && (!name->is_tag || token_is(word - 1, "struct union")) &&
            !token_is(word - 1, ". ->"))
            return name;
    return NULL;
}

bool family_has(const struct family *family, const struct token *word)
{
    const struct family_name *name = find_name(family, word);
    return name && !name->stars;
}

static void add_name(struct family *family, struct family_name name)
{
    VEC_EACH(known, &family->names)
        if (token_same(known->token, name.token) && known->is_tag == name.is_tag)
            return;
    VEC_PUSH(&family->names, name);
}

static bool has_body(const struct family *family, const struct token *brace)
{
    VEC_EACH(body, &family->bodies)
        if (*body == brace)
            return true;
    return false;
}

static unsigned stars_before(const struct token *name)
{
    unsigned stars = 0;
    for (const struct token *at = name - 1; token_is(at, "* const volatile restrict __restrict"); at--)
        stars += token_equals(at, "*");
    return stars;
}

static void add_body(struct family *family, const struct token *brace);

/* Follows the declarators after a mention of the type, which ends with `last`. */
static void add_declarators(struct family *family, const struct token *last, unsigned stars)
{
    bool is_typedef = token_equals(
        c_statement_start(last->partner && last->partner < last ? last->partner : last), "typedef");
    for (const struct token *at = last + 1; at->kind != TOKEN_END && !token_is(at, "; ) } { =");
         at = token_next(at)) {
        if (at->kind != TOKEN_WORD || token_equals(at + 1, "(") || !c_is_declarator(at))
            continue;
        if (is_typedef)
            add_name(family, (struct family_name){ at, false, stars + stars_before(at) });
        else if (!stars && !stars_before(at) && !token_equals(at - 1, "&") && c_struct_key(at->parent))
            add_body(family, at->parent);
    }
}

static void add_body(struct family *family, const struct token *brace)
{
    if (has_body(family, brace) || !brace->partner)
        return;
    VEC_PUSH(&family->bodies, brace);
    const struct token *tag = c_struct_tag(c_struct_key(brace));
    if (tag)
        add_name(family, (struct family_name){ tag, family->editor->ref->language != LANGUAGE_CPP });
    else if (token_equals(brace->partner + 1, ";") && c_struct_key(brace->parent))
        add_body(family, brace->parent);
    add_declarators(family, brace->partner, 0);
}

static bool mentions(const struct family *family, const struct editable *source)
{
    size_t size = strlen(source->text);
    VEC_EACH(name, &family->names)
        if (memmem(source->text, size, name->token->text, name->token->length))
            return true;
    return false;
}

bool family_gather(struct family *family, struct editor *editor, const struct type *type)
{
    family->editor = editor;
    struct editable *home = editor_open(editor, type->declared.file);
    const struct token *body = home ? c_find_body(editor, &home->tokens, type) : NULL;
    if (!body)
        return editor_fail(editor,
                           "`%s` is not plainly defined where the debug information says: a macro defines "
                           "it, or the file has changed since the build",
                           type->name);
    add_body(family, body);
    struct source_set all = editor_all_sources(editor);
    VEC_PUSH(&family->sources.list, home);
    for (size_t known = SIZE_MAX; known != family->names.count;) {
        known = family->names.count;
        VEC_EACH(source, &all.list) {
            if (*source && (*source)->hash != home->hash && mentions(family, *source)) {
                VEC_PUSH(&family->sources.list, *source);
                *source = NULL;
            }
        }
        VEC_EACH(source, &family->sources.list) {
            EACH_TOKEN(token, source_tokens(*source, editor->ref->language))
            {
                const struct family_name *name = find_name(family, token);
                if (name && !token_is(token->parent, "("))
                    add_declarators(family, token, name->stars);
            }
        }
    }
    VEC_FREE(&all.list);
    return true;
}

void family_free(struct family *family)
{
    VEC_FREE(&family->sources.list);
    VEC_FREE(&family->names);
    VEC_FREE(&family->bodies);
}

/* How many stars and subscripts lead from a declarator to one of the types. */
static int declared_depth(const struct family *family, const struct token *name)
{
    int depth = (int)stars_before(name);
    for (const struct token *at = name + 1; token_equals(at, "["); at = token_next(at))
        depth++;
    for (const struct token *at = c_statement_start(name); at < name && !token_is(at, "= < ,");
         at = token_next(at)) {
        const struct family_name *known = find_name(family, at);
        if (known || has_body(family, at))
            return depth + (known ? (int)known->stars : 0);
    }
    return NOT_OF_FAMILY;
}

/* Whether a declaration can be the one that a use of its name means. */
static bool is_visible(const struct token *declarator, const struct token *use, bool in_same_file)
{
    const struct token *scope = declarator->parent;
    if (token_is(use - 1, ". ->") || c_struct_key(scope))
        return c_struct_key(scope) && (token_is(use - 1, ". ->") || (in_same_file && use < scope->partner));
    if (token_is(scope, "(") && scope->partner)
        scope = token_equals(scope->partner + 1, "{") ? scope->partner + 1 : scope;
    return !scope || (in_same_file && use < scope->partner);
}

/* The same for the variable or the member that a word means. */
static int depth_of(const struct family *family, const struct editable *source, const struct token *use)
{
    for (const struct token *at = use; at->kind != TOKEN_END; at--)
        if (token_same(at, use) && c_is_declarator(at) && (at == use || is_visible(at, use, true)))
            return declared_depth(family, at);
    VEC_EACH(other, &family->sources.list)
        EACH_TOKEN(at, &(*other)->tokens)
    if (*other != source && token_same(at, use) && c_is_declarator(at) && is_visible(at, use, false) &&
        declared_depth(family, at) != NOT_OF_FAMILY)
        return declared_depth(family, at);
    return NOT_OF_FAMILY;
}

/* The depth of an expression such as `*a->b[i]`, given by its last token. */
static int expression_depth(const struct family *family, const struct editable *source,
                            const struct token *last)
{
    int steps = 0;
    for (; token_equals(last, "]") && last->partner; last = last->partner - 1)
        steps++;
    int depth = last->kind == TOKEN_WORD ? depth_of(family, source, last) : NOT_OF_FAMILY;
    if (depth == NOT_OF_FAMILY || c_is_declarator(last))
        return depth;
    const struct token *first = last;
    while (token_is(first - 1, ". ->") || (token_equals(first, "[") && first[-1].kind != TOKEN_END))
        first = token_previous(first - 1 - !token_equals(first, "[")) + 1;
    for (; token_equals(first - 1, "*"); first--)
        steps++;
    return depth - steps;
}

bool family_is_pointed_to(const struct family *family, const struct editable *source,
                          const struct token *last)
{
    return expression_depth(family, source, last) == 1;
}

bool family_is_measured(const struct family *family, const struct editable *source,
                        const struct token *size_of)
{
    if (!token_equals(size_of, "sizeof"))
        return false;
    const struct token *last = size_of + 1;
    if (token_equals(last, "(") && last->partner) {
        last = last->partner - 1;
        for (const struct token *at = size_of + 2; at <= last && !token_equals(last, "*"); at++)
            if (family_has(family, at))
                return true;
    } else {
        while (token_equals(last, "*"))
            last++;
        while (last->kind != TOKEN_END && token_is(last + 1, ". -> ["))
            last = token_equals(last + 1, "[") ? token_next(last + 1) - 1
                                               : last + 1 + (last[2].kind != TOKEN_END);
    }
    return expression_depth(family, source, last) == 0;
}

static bool is_packed(const struct editable *source, const struct token *body)
{
    const struct token *key = c_struct_key(body);
    for (const struct token *at = key;
         at->kind != TOKEN_END && (at <= body->partner || !token_equals(at, ";"));
         at = at == body ? body->partner : at + 1)
        if (token_is(at, "packed __packed __packed__") ||
            (token_is_capitals(at) && token_contains(at, "PACKED")))
            return true;
    bool packs = false;
    VEC_EACH(directive, &source->tokens.directives)
        if (directive->text < key->text && token_contains(directive, "pragma") &&
            token_contains(directive, "pack"))
            packs = !token_contains(directive, "pop") && !token_contains(directive, "()");
    return packs;
}

/* The call that has a token among its arguments and treats a size as fixed, or NULL. */
static const struct token *fixing_call(const struct token *token)
{
    for (const struct token *open = token->parent; token_is(open, "( ["); open = open->parent)
        if (token_is(open - 1,
                     "read write pread pwrite fread fwrite send recv sendto recvfrom ioctl lseek fseek "
                     "static_assert _Static_assert BUILD_BUG_ON"))
            return open - 1;
    return NULL;
}

bool family_may_change(const struct family *family)
{
    VEC_EACH(source, &family->sources.list) {
        EACH_TOKEN(token, &(*source)->tokens)
        {
            if (has_body(family, token) && is_packed(*source, token))
                return editor_fail(family->editor, "the struct at %s is packed",
                                   editor_place(family->editor, *source, token));
            const struct token *call = token_is(token, "sizeof offsetof") ? fixing_call(token) : NULL;
            if (call && (family_is_measured(family, *source, token) ||
                         (token_equals(token, "offsetof") && token[1].kind != TOKEN_END &&
                          token[2].kind != TOKEN_END &&
                          (family_has(family, token + 2) || family_has(family, token + 3)))))
                return editor_fail(family->editor, "`%.*s` at %s depends on the type's layout",
                                   (int)call->length, call->text,
                                   editor_place(family->editor, *source, call));
        }
    }
    return true;
}
