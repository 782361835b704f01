#include "fix/c/tracker.h"

#include "base/bounds.h"

struct seen_value {
    struct {
        const struct c_declaration *declaration, *record;
        uint64_t shape;
    } key;
};

struct typed_name {
    const struct c_declaration *key;
    struct c_value value;
};

void tracker_free(struct tracker *tracker)
{
    table_free(&tracker->seen);
    table_free(&tracker->typed);
    table_free(&tracker->names);
    table_free(&tracker->calls);
    VEC_FREE(&tracker->types);
    VEC_FREE(&tracker->values);
    VEC_FREE(&tracker->pending);
    VEC_FREE(&tracker->records);
    VEC_FREE(&tracker->holders);
}

void tracker_add(struct tracker *tracker, const struct c_declaration *declaration, struct c_value value)
{
    /* A macro that takes the address of its own result would else go on for ever. */
    value.stars = MIN(value.stars, MAX_TYPE_DEPTH);
    value.dimensions = MIN(value.dimensions, MAX_TYPE_DEPTH);
    struct seen_value seen = { { declaration, value.record,
                                 value.kind | value.stars << 8 | value.dimensions << 16 | value.is_sum << 24 |
                                     value.is_held << 25 | value.is_place << 26 } };
    size_t count = tracker->seen.count;
    TABLE_GET(&tracker->seen, struct seen_value, &seen.key);
    if (tracker->seen.count == count)
        return;
    if (declaration->name && !declaration->is_local && !c_is_member(declaration) && value.kind < VALUE_FIELD)
        table_add_word(&tracker->names, hash_bytes(declaration->name->text, declaration->name->length));
    if (value.kind == VALUE_TYPE)
        VEC_PUSH(&tracker->types, (struct tracked){ declaration, value });
    else
        VEC_PUSH(&tracker->values, (struct tracked){ declaration, value });
}

void tracker_add_typed(struct tracker *tracker, const struct c_declaration *declaration, struct c_value value)
{
    TABLE_GET(&tracker->typed, struct typed_name, &declaration)->value = value;
    tracker_add(tracker, declaration, value);
}

const struct c_value *tracker_typed(const struct tracker *tracker, const struct c_declaration *declaration)
{
    const struct typed_name *name = TABLE_FIND(&tracker->typed, struct typed_name, &declaration);
    return name ? &name->value : NULL;
}

struct c_call *tracker_call(struct tracker *tracker, const struct token *open,
                            const struct c_function *function)
{
    uint64_t key = (uintptr_t)open;
    struct c_call *call = TABLE_GET(&tracker->calls, struct c_call, &key);
    call->open = open;
    call->function = function;
    return call;
}

static const char *clause(struct tracker *tracker, const struct token *at, const char *format,
                          va_list arguments)
{
    AUTO_FREE char *deed = xvasprintf(format, arguments);
    return arena_printf(tracker->editor->naming->arena, "%s %s", c_program_place(tracker->editor, at), deed);
}

bool tracker_doubt(struct tracker *tracker, const struct token *at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!tracker->editor->doubt && !tracker->follows_holders)
        editor_doubt(tracker->editor, "%s", clause(tracker, at, format, arguments));
    va_end(arguments);
    return false;
}

bool tracker_forbid(struct tracker *tracker, const struct token *at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!tracker->follows_holders)
        editor_fail(tracker->editor, "%s", clause(tracker, at, format, arguments));
    va_end(arguments);
    return false;
}

bool tracker_misalign(struct tracker *tracker, const struct token *at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!tracker->misaligned)
        tracker->misaligned = clause(tracker, at, format, arguments);
    va_end(arguments);
    return false;
}

void tracker_retype(struct tracker *tracker, const struct token *at)
{
    if (tracker->follows_holders && !tracker->editor->doubt)
        editor_doubt(tracker->editor, "%s mixes a struct that points to it with another type",
                     c_program_place(tracker->editor, at));
}

bool tracker_forbid_assertion(struct tracker *tracker, const struct token *token)
{
    const struct token *open = token->parent;
    while (token_is(open, "(") && !token_is(open - 1, "static_assert _Static_assert assert BUILD_BUG_ON"))
        open = open->parent;
    return token_is(open, "(") &&
           !tracker_forbid(tracker, token, "depends on its layout, in `%.*s`", TOKEN_FORMAT(open - 1));
}

bool tracker_is_void(struct tracker *tracker, const struct c_declaration *declaration, struct c_value *value)
{
    struct c_type type = c_type_of(tracker->index, declaration);
    if (!token_is(type.innermost->type, "void") || !type.stars)
        return false;
    *value = (struct c_value){ VALUE_ERASED, type.stars, type.dimensions };
    return true;
}

bool tracker_is_deduced(const struct c_declaration *declaration)
{
    return !declaration->defined &&
           (!declaration->type || token_is(declaration->type, "auto __auto_type " C_TYPEOF));
}
