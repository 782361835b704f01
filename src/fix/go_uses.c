#include "fix/go_uses.h"

#include "base/bounds.h"

#define KEYWORDS "return range go defer case if for switch else var const type func chan map struct interface"

enum space {
    SPACE_TYPE,
    SPACE_GLOBAL, /* variables and functions */
    SPACE_FIELD,  /* methods too */
    SPACE_LOCAL,
    SPACE_TAKER, /* functions with a parameter of one of the types */
};

struct go_scan {
    struct editor *editor;
    struct table names; /* those that are, or hold, one of the types */
    const struct editable *source;
    const struct token *item; /* the keyword of the declaration at the top of the file that is being read */
    bool judges;              /* all names are known */
};

static uint64_t key_of(const struct go_scan *scan, enum space space, const struct token *word)
{
    return hash_mix(hash_bytes(word->text, word->length),
                    space == SPACE_LOCAL ? (uintptr_t)scan->item : space);
}

static void add(struct go_scan *scan, enum space space, const struct token *word)
{
    if (word && word->kind == TOKEN_WORD && !token_equals(word, "_"))
        table_add_word(&scan->names, key_of(scan, space, word));
}

static bool has(const struct go_scan *scan, enum space space, const struct token *word)
{
    uint64_t key = word && word->kind == TOKEN_WORD ? key_of(scan, space, word) : 0;
    return key && TABLE_FIND(&scan->names, struct table_word, &key);
}

static bool holds(const struct go_scan *scan, const struct token *word)
{
    return word && (has(scan, SPACE_GLOBAL, word) ||
                    has(scan, token_equals(word - 1, ".") ? SPACE_FIELD : SPACE_LOCAL, word));
}

static void doubt(struct go_scan *scan, const struct token *at, const char *deed)
{
    if (scan->judges)
        editor_doubt(scan->editor, "%s %s", editor_place(scan->editor, scan->source, at), deed);
}

static bool same_line(const struct token *token)
{
    return token[-1].line == token->line;
}

/* Whether the token before another ends an operand, or a name that is being declared. */
static bool follows_operand(const struct token *token)
{
    return same_line(token) &&
           ((token[-1].kind == TOKEN_WORD && !token_is(token - 1, KEYWORDS)) || token_is(token - 1, ") ] }"));
}

static bool is_struct(const struct token *brace)
{
    return token_is(brace, "{") && token_equals(brace - 1, "struct");
}

/* The first token of `a.b[i].c`, given its last. */
static const struct token *chain_start(const struct token *at)
{
    for (;;) {
        bool closes = at->partner && at->partner < at;
        at = closes ? at->partner : at;
        if (closes ? !follows_operand(at) : !token_equals(at - 1, "."))
            return at;
        at -= closes ? 1 : 2;
    }
}

static const struct token *chain_name(const struct token *at)
{
    while (token_equals(at, "]"))
        at = token_previous(at);
    return at;
}

/* The `func` of the signature or the body that a bracket is, or NULL. */
static const struct token *function_of(const struct token *open)
{
    for (const struct token *at = open; at && at->kind != TOKEN_END && at != open->parent;
         at = token_previous(at)) {
        if (token_equals(at, "func"))
            return at;
        const struct token *first = at->partner && at->partner < at ? at->partner : at;
        if (!same_line(first) || (at < open && token_is(at, "} , ; = :=")))
            break;
    }
    return NULL;
}

static const struct token *function_name(const struct token *func)
{
    const struct token *name = token_equals(func + 1, "(") && !func->parent ? token_next(func + 1) : func + 1;
    if (name->kind == TOKEN_WORD && token_is(name + 1, "( ["))
        return name;
    return token_is(func - 1, ":= =") || follows_operand(func) ? func - 1 - token_is(func - 1, ":= =") : func;
}

static void add_function(struct go_scan *scan, enum space space, const struct token *func)
{
    const struct token *name = function_name(func);
    table_add_word(&scan->names, name == func ? hash_mix(space, (uintptr_t)func) : key_of(scan, space, name));
}

static bool has_function(const struct go_scan *scan, enum space space, const struct token *func)
{
    uint64_t key = hash_mix(space, (uintptr_t)func);
    return func &&
           (TABLE_FIND(&scan->names, struct table_word, &key) || has(scan, space, function_name(func)));
}

/* Takes in `a, b` before a token. */
static void add_names(struct go_scan *scan, enum space space, const struct token *last)
{
    for (add(scan, space, last);
         token_equals(last - 1, ",") && !follows_operand(last - 2) && !token_equals(last - 3, "*");
         add(scan, space, last))
        last -= 2;
}

static enum space variable_space(const struct go_scan *scan)
{
    return token_equals(scan->item, "func") ? SPACE_LOCAL : SPACE_GLOBAL;
}

static void follow(struct go_scan *scan, const struct token *first, const struct token *last);

static void follow_argument(struct go_scan *scan, const struct token *first)
{
    const struct token *open = first->parent, *callee = open - 1;
    if (token_equals(callee, "append"))
        follow(scan, callee, open->partner);
    else if (token_equals(callee, "}")
                 ? !has_function(scan, SPACE_TAKER, function_of(callee->partner))
                 : !has(scan, SPACE_TAKER, callee) && !token_is(callee, "len cap copy delete close clear"))
        doubt(scan, first, "hands it to a function that does not name its type, and may look at its fields");
}

static void follow_return(struct go_scan *scan, const struct token *first)
{
    const struct token *body = first->parent;
    while (body && !function_of(body))
        body = body->parent;
    if (!body || !has_function(scan, SPACE_GLOBAL, function_of(body)))
        doubt(scan, first, "returns it as another type");
}

/* The span is a whole value. */
static void finish(struct go_scan *scan, const struct token *first, const struct token *last)
{
    const struct token *before = first - 1, *next = last + 1, *open = first->parent, *mark = before;
    while (token_equals(mark, ",") && same_line(mark + 1) && token_is(open, "{"))
        mark = chain_start(mark - 1) - 1;
    if (token_is(before, "== !=") || (same_line(next) && token_is(next, "== != := <-")))
        return;
    if (same_line(next) && token_equals(next, "=")) {
        if (token_equals(next + 1, "struct"))
            doubt(scan, next, "gives it the value of another struct");
    } else if (token_equals(before, "range")) {
        if (token_equals(before - 3, ","))
            add(scan, SPACE_LOCAL, before - 2);
    } else if (token_equals(mark, ":=") || (token_equals(mark, "=") && token_equals(mark - 2, "var"))) {
        add_names(scan, variable_space(scan), mark - 1);
    } else if (token_is(before, "= <-") || (token_equals(before, ":") && !token_equals(before - 2, "case"))) {
        const struct token *name = chain_name(before - 1);
        if (token_is(open, "(") && token_equals(open - 1, "var") && !same_line(name))
            add(scan, variable_space(scan), name);
        else if (!holds(scan, name) && !has(scan, SPACE_FIELD, name) && !has(scan, SPACE_TYPE, name) &&
                 !token_equals(name, "_"))
            doubt(scan, first, "keeps it as another type, which may be an interface");
    } else if (token_equals(mark, "return")) {
        follow_return(scan, first);
    } else if (token_is(open, "(") && follows_operand(open)) {
        follow_argument(scan, first);
    } else if (!(token_is(open, "{") && token_is(before, "{ ,") && has(scan, SPACE_TYPE, open - 1) &&
                 !function_of(open)) &&
               !(token_equals(last, ")") && (!same_line(first) || token_is(before, "go defer { ;")))) {
        doubt(scan, first, "uses it in a way that c2c cannot follow");
    }
}

static void follow(struct go_scan *scan, const struct token *first, const struct token *last)
{
    for (const struct token *open = first->parent; token_is(open, "("); open = open->parent)
        if (token_equals(open - 2, ".") && token_is(open - 3, "unsafe C reflect"))
            doubt(scan, first, "hands it, or a part of it, to code that sees its bytes");
    for (;;) {
        const struct token *next = last + 1;
        if (token_equals(next, "."))
            return;
        if (same_line(next) && token_is(next, "[ ( ..."))
            last = token_next(next) - 1;
        else if (token_is(first - 1, "& * <-") && !follows_operand(first - 1))
            first--;
        else if (token_equals(first - 1, "(") && first[-1].partner == next && !follows_operand(first - 1))
            first--, last++;
        else
            break;
    }
    finish(scan, first, last);
}

static bool lacks_keys(const struct token *brace)
{
    return token_equals(brace, "{") && brace[1].kind != TOKEN_END && !token_equals(brace + 1, "}") &&
           !token_equals(brace + 2, ":");
}

/* `T{1, 2}` or `[]T{{1, 2}}`, which a new field breaks. */
static void check_literal(struct go_scan *scan, const struct token *brace, bool is_list)
{
    bool breaks = !is_list && lacks_keys(brace);
    for (const struct token *at = brace + 1; at < brace->partner; at++)
        breaks |= token_is(at - 1, "{ , :") && lacks_keys(at) &&
                  (at->parent == brace || token_is(at->parent - 1, "{ , :"));
    if (breaks && scan->judges)
        editor_fail(scan->editor, "the literal at %s gives the fields without their names",
                    editor_place(scan->editor, scan->source, brace));
}

static void take_member(struct go_scan *scan, const struct token *first, const struct token *type)
{
    const struct token *owner = chain_name(first->parent - 2);
    if (follows_operand(first))
        add_names(scan, SPACE_FIELD, first - 1);
    else
        add(scan, SPACE_FIELD, type);
    if (token_equals(type - 1, "*") || (token_equals(type - 1, "]") && token_equals(type - 2, "[")))
        return;
    if (token_equals(owner - 1, "type") ||
        (token_is(owner->parent, "(") && token_equals(owner->parent - 1, "type")))
        add(scan, SPACE_TYPE, owner);
    else if (token_equals(owner - 1, "var"))
        add(scan, variable_space(scan), owner);
    else
        doubt(scan, type, "puts it in a struct without a name");
}

static void take_signature(struct go_scan *scan, const struct token *func, const struct token *first)
{
    const struct token *open = first->parent != func->parent ? first->parent : NULL,
                       *name = function_name(func);
    if (open && follows_operand(first))
        add_names(scan, SPACE_LOCAL, first - 1);
    if (!open || token_equals(open - 1, ")"))
        add_function(scan, SPACE_GLOBAL, func);
    else if (open > name || name < func)
        add_function(scan, SPACE_TAKER, func);
}

static void take_mention(struct go_scan *scan, const struct token *type)
{
    const struct token *first = type - (token_equals(type - 1, ".") ? 2 : 0), *open = type->parent, *func;
    while (token_is(first - 1, "* ] map chan ... <-") && same_line(first))
        first = token_previous(first - 1) + 1;
    const struct token *next =
        token_equals(type + 1, "[") && type[1].text == token_end(type) ? token_next(type + 1) : type + 1;
    if (token_equals(first - 1, "type") ||
        (token_is(open, "(") && token_equals(open - 1, "type") && !same_line(first)))
        return;
    if (token_equals(next, "{") && next->partner && next->text == token_end(next - 1)) {
        check_literal(scan, next, token_equals(first, "[") || token_equals(first, "map"));
        follow(scan, first, next->partner);
    } else if (token_is(open, "(") && open + 1 == first && token_is(open - 1, "new make .")) {
        follow(scan, token_equals(open - 1, ".") ? chain_start(open - 2) : open - 1, open->partner);
    } else if (is_struct(open)) {
        take_member(scan, first, type);
    } else if ((func = function_of(token_is(open, "(") && function_of(open) ? open : first)) &&
               !(same_line(next) && token_equals(next, "("))) {
        take_signature(scan, func, first);
    } else if (token_equals(first - 2 - token_equals(first - 1, "="), "type")) {
        add(scan, SPACE_TYPE, first - 1 - token_equals(first - 1, "="));
    } else if (follows_operand(first) && first[-1].kind == TOKEN_WORD) {
        add_names(scan,
                  token_is(open, "(") && token_equals(open - 1, "type") ? SPACE_TYPE : variable_space(scan),
                  first - 1);
    } else {
        doubt(scan, type, "converts to the type, or uses it in a way that c2c cannot follow");
    }
}

/* `name T`, `name, other T` or `name: value`. */
static bool is_declared(const struct token *word)
{
    const struct token *at = word + 1, *open = word->parent;
    if (token_is(word - 1, "func var") || is_struct(open) ||
        (token_equals(at, ":") && token_is(word - 1, "{ ,")))
        return true;
    if (token_is(open, "(") && (function_of(open) || (token_equals(open - 1, "var") && !same_line(word))))
        return true;
    while (token_equals(at, ",") && at[1].kind == TOKEN_WORD)
        at += 2;
    return token_equals(at, ":=") || (at > word + 1 && token_equals(at, "=")) || (!open && function_of(word));
}

static void scan_file(struct go_scan *scan, const struct editable *source)
{
    scan->source = source;
    scan->item = source->tokens.list.items;
    EACH_TOKEN(token, &source->tokens) {
        if (!token->parent && token_is(token, "func var type const") &&
            (!same_line(token) || token_equals(token - 1, ";")))
            scan->item = token;
        if (holds(scan, token) && !(has(scan, SPACE_TYPE, token) && !token_equals(token - 1, "."))) {
            if (!is_declared(token))
                follow(scan, chain_start(token), token);
        } else if (has(scan, SPACE_TYPE, token) && !token_equals(token + 1, ":")) {
            take_mention(scan, token);
        }
    }
}

bool go_uses_allow_padding(struct editor *editor, const struct struct_definition *definition)
{
    struct go_scan scan = { editor };
    add(&scan, SPACE_TYPE, definition->name);
    for (size_t known = 0, rounds = 0; !scan.judges; rounds++) {
        scan.judges = known == scan.names.count || rounds == MAX_TYPE_DEPTH;
        known = scan.names.count;
        VEC_EACH(source, &definition->files.list)
            scan_file(&scan, *source);
        if (scan.judges && known < scan.names.count)
            editor_doubt(editor, "the type is handed on too often to follow");
    }
    table_free(&scan.names);
    return !editor->fault;
}
