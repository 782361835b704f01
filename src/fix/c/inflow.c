#include "fix/c/inflow.h"

#include "base/bounds.h"
#include "syntax/c_specifiers.h"

struct inflow {
    struct tracker *tracker;
    struct c_value wanted;
    bool is_forced;
    int depth;
};

static void check(struct inflow inflow, struct c_span span);

static const struct token *find_operator(struct c_span span, const char *operators)
{
    for (const struct token *at = span.first; at <= span.last; at = token_next(at))
        if (at > span.first && token_is(at, operators) && (c_ends_operand(at - 1) || token_equals(at, ":")))
            return at;
    return NULL;
}

static void refuse(struct inflow inflow, const struct token *at)
{
    if (!inflow.is_forced && at->in_cpp)
        return;
    tracker_retype(inflow.tracker, at);
    tracker_doubt(inflow.tracker, at, "takes other memory for it, from `%.*s`", TOKEN_FORMAT(at));
}

/* A cast to one of the family is checked where the type is mentioned. */
static void check_cast(struct inflow inflow, const struct token *open, struct c_span operand)
{
    const struct token *type = c_read_specifiers(open + 1).type;
    const struct c_declaration *named = c_type_named(inflow.tracker->index, type);
    inflow.is_forced = true;
    if (token_is(type, "void " C_TYPEOF) || token_is(operand.first, "0"))
        check(inflow, operand);
    else if (!named || !tracker_typed(inflow.tracker, named))
        refuse(inflow, type ?: open);
}

static void check_allocator(struct inflow inflow, const struct token *name, const struct c_function *function)
{
    struct c_call *call = tracker_call(inflow.tracker, name + 1, function);
    call->needs_size |= value_is_direct(inflow.wanted);
    call->record = inflow.wanted.record ?: call->record;
}

/* False if the declaration is of something else. */
static bool check_meaning(struct inflow inflow, const struct c_declaration *meaning)
{
    struct c_value erased;
    if (tracker_typed(inflow.tracker, meaning))
        return true;
    if (tracker_is_void(inflow.tracker, meaning, &erased)) {
        erased.record = inflow.wanted.record;
        tracker_add(inflow.tracker, meaning, erased);
        return true;
    }
    if (!tracker_is_deduced(meaning) || meaning->kind == C_FUNCTION)
        return false;
    const struct token *first = meaning->kind == C_MACRO ? meaning->body
                                : meaning->initialiser   ? meaning->initialiser + 1
                                                         : NULL;
    if (first && first->kind != TOKEN_END)
        check(inflow, c_widen((struct c_span){ first, token_next(first) - 1 }, "= :"));
    else if (c_is_parameter(meaning) && meaning->parent->kind == C_MACRO)
        tracker_add_typed(inflow.tracker, meaning, inflow.wanted);
    else
        return false;
    return true;
}

static void check_name(struct inflow inflow, const struct token *name)
{
    if (token_is(name, "NULL nullptr MAP_FAILED this"))
        return;
    const struct c_function *function = token_equals(name + 1, "(") ? c_library_function(name) : NULL;
    CLEANUP(c_meanings_free) struct c_meanings meanings = c_meanings(inflow.tracker->index, name);
    bool is_known = false;
    VEC_EACH(meaning, &meanings.list)
        is_known |= check_meaning(inflow, *meaning);
    if (is_known)
        return;
    if (function && function->role == ROLE_ALLOCATES && !meanings.list.count)
        check_allocator(inflow, name, function);
    else if (function && function->role == ROLE_ATOMIC)
        check(inflow, c_item(name + 1, 0));
    else if (name->in_cpp && token_is(name - 1, ". ->") && token_is(name, "get data front back at release"))
        check(inflow, (struct c_span){ c_chain_start(name - 2), name - 2 });
    else
        refuse(inflow, name);
}

static void check(struct inflow inflow, struct c_span span)
{
    const struct token *first = span.first, *last = span.last, *at;
    if (first > last || token_is(first, "{ new") || (first == last && token_equals(first, "0")))
        return;
    if (inflow.depth++ == MAX_TYPE_DEPTH) {
        tracker_doubt(inflow.tracker, first, "gives it memory in a way that is too involved to follow");
    } else if (token_equals(first, "(") && first->partner == last) {
        check(inflow, (struct c_span){ first + 1, last - 1 });
    } else if ((at = find_operator(span, "?"))) {
        const struct token *colon = find_operator((struct c_span){ at, last }, ":") ?: last;
        check(inflow,
              colon == at + 1 ? (struct c_span){ first, at - 1 } : (struct c_span){ at + 1, colon - 1 });
        check(inflow, (struct c_span){ colon + 1, last });
    } else if ((at = find_operator(span, "= + -"))) {
        check(inflow, (struct c_span){ first, at - 1 });
    } else if (token_is(first, "& * ++ --")) {
        check(inflow, (struct c_span){ first + 1, last });
    } else if (c_is_cast(first)) {
        check_cast(inflow, first, (struct c_span){ first->partner + 1, last });
    } else if (token_is(first, C_NAMED_CASTS) && first[1].partner) {
        check_cast(inflow, first + 1, (struct c_span){ first[1].partner + 1, last });
    } else if ((at = c_chain_name(last))) {
        check_name(inflow, at);
    } else {
        refuse(inflow, first);
    }
}

void inflow_check(struct tracker *tracker, struct c_span span, struct c_value wanted, bool is_forced)
{
    check((struct inflow){ tracker, wanted, is_forced || wanted.kind == VALUE_ERASED }, span);
}

bool inflow_matters(const struct tracker *tracker, const struct c_declaration *declaration,
                    struct c_value value)
{
    return value.kind == VALUE_ERASED ||
           (value.kind == VALUE_OBJECT && value.stars && tracker_typed(tracker, declaration));
}

/* A function that is not called where it is named gets its arguments from elsewhere. */
static void check_callback(struct tracker *tracker, const struct token *use, struct c_value value)
{
    const struct token *open = use->parent;
    const struct c_function *function = token_is(open, "(") ? c_library_function(c_callee(open)) : NULL;
    if (function && function->callback == (int)c_position(use))
        inflow_check(tracker, c_item(open, (size_t)__builtin_ctz(function->objects)), value, true);
    else if (value.kind == VALUE_ERASED || c_is_cast(token_equals(use - 1, ")") ? use[-1].partner : NULL))
        tracker_doubt(tracker, use, "lets other code call `%.*s`, which takes a `void *` for it",
                      TOKEN_FORMAT(use));
}

void inflow_check_declaration(struct tracker *tracker, const struct c_declaration *declaration,
                              struct c_value value)
{
    const struct token *mark = declaration->initialiser;
    if (mark && !declaration->is_callable && token_is(mark, "= ("))
        inflow_check(tracker,
                     mark->partner ? c_item(mark, 0)
                                   : c_widen((struct c_span){ mark + 1, token_next(mark + 1) - 1 }, "="),
                     value, false);
    const struct c_declaration *callable = declaration->parent;
    if (!c_is_parameter(declaration) || !callable->is_defined)
        return;
    size_t position = 0;
    for (const struct c_declaration *other = callable->child; other != declaration; other = other->sibling)
        position++;
    const struct c_entity *entity = c_entity(tracker->index, callable->name);
    for (size_t i = 0; entity && i < entity->uses.count; i++) {
        const struct token *use = entity->uses.items[i];
        if (c_is_keyword(use) || use->declaration || !c_may_mean(tracker->index, use, callable))
            continue;
        if (c_callee(use + 1))
            inflow_check(tracker, c_item(use + 1, position), value, false);
        else
            check_callback(tracker, use, value);
    }
}

static void check_list(struct tracker *tracker, const struct token *brace)
{
    for (const struct token *first = brace + 1, *end; first < brace->partner; first = end + 1) {
        for (end = first; end < brace->partner && !token_equals(end, ",");)
            end = token_next(end);
        /* What a designator names is checked as an assignment. */
        if (token_is(first, ". {") || first->kind == TOKEN_NUMBER || first->kind == TOKEN_STRING)
            continue;
        if (token_equals(first, "[") && token_equals(token_next(first), "="))
            first = token_next(first) + 1;
        const struct c_declaration *target = c_list_target(tracker->index, first);
        const struct c_value *value = target ? tracker_typed(tracker, target) : NULL;
        if (value && inflow_matters(tracker, target, *value))
            inflow_check(tracker, (struct c_span){ first, end - 1 },
                         (struct c_value){ value->kind, value->stars, .record = value->record }, false);
    }
}

void inflow_check_lists(struct tracker *tracker)
{
    VEC_EACH(file, &tracker->index->files)
        for (size_t i = 0; i < (*file)->lists.count; i++)
            check_list(tracker, (*file)->lists.items[i]);
}
