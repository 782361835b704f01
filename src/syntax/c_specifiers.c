#include "syntax/c_specifiers.h"

#define MODIFIERS                                                                                    \
    "static extern typedef inline __inline __inline__ register _Thread_local thread_local __thread " \
    "_Noreturn "                                                                                     \
    "__extension__"
#define CPP_MODIFIERS "mutable constexpr consteval constinit virtual explicit friend typename"

const struct token *c_skip_name(const struct token *at, const struct token **word)
{
    for (at += token_equals(at, "::");; at++) {
        at += at->in_cpp && token_is(at, "template ~");
        if (at->kind != TOKEN_WORD)
            return at;
        *word = at++;
        if (at->in_cpp && token_equals(*word, "operator")) {
            at = token_next(at);
            while (at->kind != TOKEN_END && !token_is(at, "( ; )"))
                at++;
            return at;
        }
        at = token_equals(at, "<") && at->partner ? at->partner + 1 : at;
        if (!token_equals(at, "::"))
            return at;
    }
}

static const struct token *skip_true_attribute(const struct token *at)
{
    if (token_is(at, C_ATTRIBUTES) && token_equals(at + 1, "("))
        return token_next(at + 1);
    return token_equals(at, "[") && token_equals(at + 1, "[") ? token_next(at) : at;
}

const struct token *c_skip_attributes(const struct token *at)
{
    for (const struct token *next;; at = next) {
        next = skip_true_attribute(at);
        if (next == at && c_looks_like_macro(at))
            next = token_equals(at + 1, "(") ? token_next(at + 1) : at + 1;
        if (next == at)
            return at;
    }
}

/* After `struct`: macros and attributes, a tag, base classes and a body, each if it is there. */
static const struct token *read_record(struct c_specifiers *specifiers, const struct token *key)
{
    const struct token *at = key + 1 + (token_equals(key, "enum") && token_is(key + 1, C_RECORD_KEYS));
    const struct token *tag = NULL, *first_tag = NULL, *after_first = NULL;
    bool is_closed = false; /* a word now is a declarator's */
    specifiers->key = key;
    for (const struct token *next; at->kind != TOKEN_END; at = next) {
        if ((next = skip_true_attribute(at)) != at)
            continue;
        if (at->kind != TOKEN_WORD || (is_closed && !token_equals(at, "final")))
            break;
        if (token_equals(at, "final") || (c_looks_like_macro(at) && token_equals(at + 1, "("))) {
            next = token_equals(at, "final") ? at + 1 : token_next(at + 1);
            continue;
        }
        next = c_skip_name(at, &tag);
        is_closed = !c_looks_like_macro(tag);
        if (!first_tag || (is_closed && next->kind == TOKEN_WORD)) {
            first_tag = tag;
            after_first = next;
        }
    }
    if (at->in_cpp && token_equals(at, ":"))
        while (at->kind != TOKEN_END && !token_is(at, "{ ; )"))
            at = token_next(at);
    specifiers->body = token_equals(at, "{") && at->partner ? at : NULL;
    specifiers->type = specifiers->body ? tag : first_tag;
    return specifiers->body ? at->partner + 1 : after_first ?: at;
}

static bool begins_nested_declarator(const struct token *open)
{
    return token_equals(open, "(") && open->partner && token_is(open + 1, "* &") &&
           token_is(open->partner + 1, "( [");
}

/* Whether the name from `at` up to `after` is a type or a macro, and not yet the declarator. */
static bool is_specifier(const struct c_specifiers *specifiers, bool has_type, const struct token *at,
                         const struct token *after)
{
    if (!specifiers->type && !specifiers->key)
        return !token_equals(after, "(") || begins_nested_declarator(after);
    if (token_is(after, "* & &&"))
        return true;
    if (after->kind != TOKEN_WORD || token_is(after, C_ATTRIBUTES))
        return false;
    return !has_type || c_looks_like_macro(at) || !c_looks_like_macro(after) ||
           !token_is(c_skip_attributes(after), "; , = { : )");
}

struct c_specifiers c_read_specifiers(const struct token *at)
{
    struct c_specifiers specifiers = { 0 };
    bool has_type = false; /* that is certainly no macro */
    for (const struct token *next; at->kind != TOKEN_END; at = next) {
        const struct token *word = at;
        if ((next = skip_true_attribute(at)) != at)
            continue;
        next = at + 1;
        if (token_is(at, C_TYPEOF " _Atomic") && token_equals(next, "(")) {
            next = token_next(next);
        } else if (token_is(at, C_QUALIFIERS " " MODIFIERS) || (at->in_cpp && token_is(at, CPP_MODIFIERS))) {
            specifiers.is_typedef |= token_equals(at, "typedef");
            specifiers.is_static |= token_equals(at, "static");
            specifiers.is_extern |= token_equals(at, "extern");
            next += next->kind == TOKEN_STRING;
            continue;
        } else if (token_is(at, "struct union enum") || (at->in_cpp && token_equals(at, "class"))) {
            next = read_record(&specifiers, at);
            has_type = true;
            continue;
        } else if (!token_is(at, C_NUMBER_TYPES " void auto __auto_type")) {
            if ((at->kind != TOKEN_WORD && !token_equals(at, "::")) || c_is_keyword(at))
                break;
            next = c_skip_name(at, &word);
            bool is_macro = c_looks_like_macro(at);
            if (is_macro && token_equals(next, "(") && token_next(next)->kind == TOKEN_WORD &&
                !token_is(token_next(next), "noexcept override final throw " C_ATTRIBUTES) &&
                !(has_type && token_equals(token_next(next), "const"))) {
                next = token_next(next);
                continue;
            }
            if (token_equals(word, "operator") || !is_specifier(&specifiers, has_type, at, next))
                break;
            if (is_macro) {
                specifiers.type = has_type ? specifiers.type : word;
                continue;
            }
        }
        specifiers.type = word;
        has_type = true;
    }
    specifiers.end = at;
    return specifiers;
}

static const struct token *read_pointers(struct c_declarator *declarator, const struct token *at)
{
    for (const struct token *next;; at = next) {
        next = skip_true_attribute(at);
        if (next != at)
            continue;
        if (!token_is(at, "* & && ... " C_QUALIFIERS) &&
            !(c_looks_like_macro(at) && at[1].kind == TOKEN_WORD))
            return at;
        declarator->stars += token_equals(at, "*");
        declarator->is_reference |= token_is(at, "& &&");
        next = at + 1;
    }
}

struct c_declarator c_read_declarator(const struct token *at)
{
    struct c_declarator declarator = { 0 };
    at = read_pointers(&declarator, at);
    if (begins_nested_declarator(at)) {
        struct c_declarator inner = { 0 };
        const struct token *name = read_pointers(&inner, at + 1);
        declarator.name = name->kind == TOKEN_WORD ? name : NULL;
        declarator.is_nested = true;
        at = at->partner + 1;
        declarator.stars += token_equals(at, "[") ? inner.stars : 0;
    } else if (!c_is_keyword(at) && (at->kind == TOKEN_WORD || token_is(at, ":: ~"))) {
        at = c_skip_name(at, &declarator.name);
    }
    for (; token_equals(at, "[") && !token_equals(at + 1, "["); at = token_next(at))
        declarator.dimensions += !declarator.is_nested || declarator.is_reference;
    if (token_equals(at, "(") && at->partner) {
        declarator.parameters = at;
        at = at->partner + 1;
    }
    declarator.end = at;
    return declarator;
}
