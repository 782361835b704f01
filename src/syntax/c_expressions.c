#include "syntax/c_expressions.h"

#include "base/bounds.h"
#include "base/text.h"
#include "syntax/c_specifiers.h"

static bool is_name(const struct token *token)
{
    return token->kind == TOKEN_WORD && !c_is_keyword(token);
}

bool c_is_cast(const struct token *open)
{
    if (!token_is(open, "(") || !open->partner ||
        (is_name(open - 1) && !(open[-1].declaration && open->in_macro)) ||
        token_is(open - 1, "] if while for switch sizeof new") ||
        (token_equals(open - 1, ">") && open[-1].partner))
        return false;
    const struct token *next = open->partner + 1;
    if (next->kind == TOKEN_END || (next->kind == TOKEN_MARK && !token_is(next, "( { & * - ~ ! ++ -- ::")))
        return false;
    struct c_specifiers specifiers = c_read_specifiers(open + 1);
    struct c_declarator declarator = c_read_declarator(specifiers.end);
    if (!specifiers.type || declarator.name || declarator.end != open->partner ||
        (declarator.dimensions && !token_equals(next, "{")))
        return false;
    const struct c_entity *entity = specifiers.type->entity;
    return open->partner > open + 2 || !entity || !entity->has_variable || next->kind != TOKEN_MARK;
}

bool c_ends_operand(const struct token *token)
{
    token -= token_is(token, "++ --");
    if (token->in_macro && token->declaration && token->declaration->kind == C_MACRO)
        return false;
    if (token_equals(token, ")"))
        return token->partner && !c_is_cast(token->partner) &&
               !token_is(token->partner - 1, "if while for switch");
    if (token_is(token, "> }"))
        return token->partner && (*token->text == '>' || token->partner->is_list);
    return is_name(token) || token->kind == TOKEN_NUMBER || token->kind == TOKEN_STRING ||
           token_equals(token, "]");
}

const struct token *c_chain_start(const struct token *at)
{
    for (;;) {
        bool closes = at->partner && at->partner < at;
        at = closes ? at->partner : at;
        if (closes && c_ends_operand(at - 1))
            at--;
        else if (!closes && token_is(at - 1, ". -> ::") && c_ends_operand(at - 2))
            at -= 2;
        else
            return at - (!closes && token_is(at - 1, ":: ."));
    }
}

const struct token *c_operand_end(const struct token *at)
{
    while (token_is(at, "* & - ~ ! ++ -- :: sizeof") ||
           (c_is_cast(at) && !token_equals(at->partner + 1, "{")))
        at = token_next(at);
    for (at = token_next(at);
         (at->partner > at && (!token_equals(at, "{") || at->is_list)) || token_is(at, ". -> :: ++ --");)
        at = token_next(at + token_is(at, ". -> ::"));
    return at - 1;
}

const struct token *c_chain_name(const struct token *at)
{
    while (token_is(at, ") ] > ++ --"))
        at = token_equals(at, ")") && at->partner && !c_ends_operand(at->partner - 1) ? at - 1
                                                                                      : token_previous(at);
    return is_name(at) ? at : NULL;
}

static bool stops_at(const struct token *token, const char *stops)
{
    return token->kind == TOKEN_END || token_is(token, ", ; return co_return else do") ||
           (!token->partner && token_is(token, stops));
}

struct c_span c_widen(struct c_span span, const char *stops)
{
    const struct token *parent = span.first->parent;
    for (const struct token *at = span.first - 1; at != parent && !stops_at(at, stops); at = span.first - 1) {
        bool is_head = at->in_macro && at->declaration && at->declaration->kind == C_MACRO;
        if (is_head || (token_is(at, ") }") && !c_ends_operand(at) && !c_is_cast(at->partner)))
            break;
        span.first = token_previous(at) + 1;
    }
    for (const struct token *at = span.last + 1; !(parent && at == parent->partner) && !stops_at(at, stops);
         at = span.last + 1)
        span.last = token_next(at) - 1;
    return span;
}

struct c_span c_item(const struct token *open, size_t position)
{
    const struct token *first = open + 1, *at = first;
    for (; at < open->partner && (position || !token_equals(at, ",")); at = token_next(at)) {
        if (token_equals(at, ",")) {
            position--;
            first = at + 1;
        }
    }
    return (struct c_span){ position ? at : first, at - 1 };
}

size_t c_position(const struct token *token)
{
    size_t position = 0;
    for (const struct token *at = token->parent + 1; at < token; at = token_next(at))
        position += token_equals(at, ",");
    return position;
}

const struct token *c_callee(const struct token *open)
{
    if (!token_is(open, "( {") || !open->partner || !c_ends_operand(open - 1))
        return NULL;
    const struct token *name = token_equals(open - 1, ">") ? token_previous(open - 1) : open - 1;
    return is_name(name) ? name : NULL;
}

static bool evaluate(struct c_index *index, struct c_span span, uint64_t *value, int depth)
{
    if (token_equals(span.first, "(") && span.first->partner == span.last)
        span = (struct c_span){ span.first + 1, span.last - 1 };
    if (span.first != span.last || depth > MAX_MACRO_DEPTH)
        return false;
    if (span.first->kind == TOKEN_NUMBER) {
        AUTO_FREE char *digits = xasprintf("%.*s", TOKEN_FORMAT(span.first));
        digits[strcspn(digits, "uUlL")] = '\0';
        return (*digits != '0' || digits[1] == 'x') && text_to_u64(digits, 1, UINT32_MAX, value);
    }
    CLEANUP(c_meanings_free) struct c_meanings meanings = c_meanings(index, span.first);
    const struct c_declaration *name = meanings.list.count == 1 ? *meanings.list.items : NULL;
    if (name && name->kind == C_MACRO)
        return evaluate(index, (struct c_span){ name->body, name->last }, value, depth + 1);
    return name && token_is(name->initialiser, "=") &&
           token_is(name->start + name->is_static, "const constexpr") &&
           token_equals(token_next(name->initialiser + 1), ";") &&
           evaluate(index, (struct c_span){ name->initialiser + 1, name->initialiser + 1 }, value, depth + 1);
}

bool c_constant(struct c_index *index, struct c_span span, uint64_t *value)
{
    return evaluate(index, span, value, 0);
}

/* What a list as a whole gives a value. `dimensions` of its type are left. */
struct list_type {
    const struct c_declaration *declaration, *record;
    unsigned dimensions;
};

static struct list_type list_type_of(struct c_index *index, const struct c_declaration *declaration)
{
    if (!declaration)
        return (struct list_type){ 0 };
    if (declaration->kind == C_RECORD)
        return (struct list_type){ .record = declaration };
    struct c_type type = c_type_of(index, declaration);
    return (struct list_type){ declaration, type.stars ? NULL : type.named, type.dimensions };
}

static const struct c_declaration *target_in(struct list_type list, const struct token *item)
{
    if (list.dimensions || !list.record || list.record->kind != C_RECORD)
        return list.declaration;
    const struct token *name = token_equals(item, ".")       ? item + 1
                               : token_equals(item - 1, "=") ? item - 2
                                                             : NULL;
    if (!name)
        return c_child_at(list.record, c_position(item));
    const struct c_declaration *member = list.record->child;
    while (member && member->entity != name->entity)
        member = member->sibling;
    return member;
}

static struct list_type find_list_type(struct c_index *index, const struct token *brace, int depth)
{
    const struct token *before = brace - 1;
    const struct c_declaration *initialised = brace->declaration
                                                  ?: token_equals(before, "=") ? before->declaration
                                                                               : NULL;
    if (initialised)
        return list_type_of(index, initialised);
    if (token_equals(before, ")") && before->partner && !token_equals(before - 1, "]"))
        return list_type_of(index, c_type_named(index, c_read_specifiers(before->partner + 1).type));
    if (token_is(before, "return") && before->function)
        return list_type_of(index, before->function);
    if (c_callee(brace))
        return list_type_of(index, c_type_named(index, c_callee(brace)));
    if (!brace->parent || !brace->parent->is_list || depth == MAX_TYPE_DEPTH)
        return (struct list_type){ 0 };
    struct list_type outer = find_list_type(index, brace->parent, depth + 1);
    if (!outer.dimensions)
        return list_type_of(index, target_in(outer, brace));
    outer.dimensions--;
    return outer;
}

const struct c_declaration *c_list_target(struct c_index *index, const struct token *item)
{
    return target_in(find_list_type(index, item->parent, 0), item);
}
