#include "fix/c/sinks.h"

static bool is_part(struct c_value value)
{
    return value.kind == VALUE_FIELD || value.kind == VALUE_ELEMENT;
}

/* As in `vector<void *>` or `function<void(void *)>`. */
static bool mentions_void_pointer(const struct c_declaration *declaration)
{
    for (const struct token *at = declaration->start; at && at <= declaration->last; at++)
        if (token_equals(at, "void") && token_equals(at + 1 + token_equals(at + 1, "const"), "*"))
            return true;
    return false;
}

/* Whether C++ has checked a conversion to a type, and kept what the value is. */
static bool is_checked(struct tracker *tracker, const struct c_declaration *target, struct c_value value)
{
    struct c_type type = c_type_of(tracker->index, target);
    const struct token *name = type.innermost->type;
    if (!type.stars && token_is(name, "bool _Bool"))
        return true;
    if (!target->start->in_cpp || value.kind == VALUE_ERASED || mentions_void_pointer(type.innermost))
        return false;
    if (type.named && (type.stars || target->is_reference))
        tracker_add(tracker, target,
                    (struct c_value){ VALUE_OBJECT, type.stars, type.dimensions, .record = value.record });
    /* Another library's typedef may stand for `void *`. */
    return value.kind == VALUE_HELD || type.named || type.stars || (name && c_library_is_standard(name));
}

static bool give(struct tracker *tracker, const struct c_declaration *target, struct c_value value)
{
    const struct c_value *typed = tracker_typed(tracker, target);
    struct c_value erased;
    if (value.kind == VALUE_SIZE &&
        (c_is_parameter(target) || (!target->is_local && target->kind != C_MACRO)))
        return false;
    if (value.kind >= VALUE_FIELD || tracker_is_deduced(target)) {
        tracker_add(tracker, target, value);
        return true;
    }
    if (typed && typed->kind != VALUE_ERASED)
        return value.kind != VALUE_ERASED || !value.record || !typed->record || value.record == typed->record;
    const struct c_declaration *named = c_type_of(tracker->index, target).named;
    if (named && named->kind == C_TYPE_PARAMETER) {
        unsigned stars = value.stars + (value.dimensions && !target->is_reference);
        tracker_add_typed(tracker, named,
                          (struct c_value){ VALUE_TYPE, stars - MIN(stars, target->stars),
                                            .is_held = value.kind != VALUE_OBJECT, .record = value.record });
        return true;
    }
    if (value_is_whole(value) && !token_is(c_type_of(tracker->index, target).innermost->type, "void"))
        return true;
    if (!tracker_is_void(tracker, target, &erased))
        return is_checked(tracker, target, value);
    erased.record = value.record;
    tracker_add_typed(tracker, target, erased);
    return value_is_direct(value) || erased.stars + erased.dimensions > 1;
}

static bool refuse(struct tracker *tracker, const struct token *at, struct c_value value)
{
    if (value.kind != VALUE_SIZE)
        tracker_retype(tracker, at);
    return tracker_doubt(tracker, at,
                         value.kind == VALUE_SIZE ? "keeps its size, for a use that c2c cannot follow"
                                                  : "keeps a pointer to it as one of another type");
}

bool sink_give(struct tracker *tracker, const struct c_declaration *target, struct c_value value,
               const struct token *at)
{
    return (target ? give(tracker, target, value) : value_is_whole(value) || value.kind == VALUE_FIELD) ||
           refuse(tracker, at, value);
}

void sink_assign(struct tracker *tracker, const struct token *name, struct c_value value,
                 const struct token *at)
{
    CLEANUP(c_meanings_free) struct c_meanings meanings = c_meanings(tracker->index, name);
    /* The members of C++'s pairs and optionals have the types of their container's arguments. */
    bool is_taken = name && name->in_cpp && token_is(name, "first second") && !meanings.list.count;
    VEC_EACH(meaning, &meanings.list)
        is_taken |= give(tracker, *meaning, value);
    if (!is_taken)
        sink_give(tracker, NULL, value, at);
}

void sink_bind(struct tracker *tracker, const struct c_declaration *target, struct c_value place)
{
    if (target->is_reference || target->kind == C_MACRO ||
        (c_is_parameter(target) && target->parent->kind == C_MACRO))
        tracker_add(tracker, target, place);
}

void sink_bind_argument(struct tracker *tracker, const struct token *first, struct c_value place)
{
    const struct token *name = c_callee(first->parent);
    if (!name || !(name->in_cpp || c_looks_like_macro(name) || name->entity->declarations.count))
        return;
    CLEANUP(c_meanings_free) struct c_meanings meanings = c_meanings(tracker->index, name);
    VEC_EACH(meaning, &meanings.list) {
        const struct c_declaration *parameter =
            (*meaning)->is_callable ? c_child_at(*meaning, c_position(first)) : NULL;
        if (parameter)
            sink_bind(tracker, parameter, place);
    }
    if (place.kind == VALUE_ELEMENT && !meanings.list.count && c_looks_like_macro(name) &&
        !c_library_function(name))
        tracker_doubt(tracker, name, "hands an element to a macro, which may take its address");
}

bool sink_is_defined(const struct c_declaration *callable)
{
    VEC_EACH(other, &callable->entity->declarations)
        if ((*other)->is_defined)
            return true;
    return false;
}

/* What the library passes on to a function, it passes to those parameters that take anything. */
static void give_to_callable(struct tracker *tracker, const struct c_declaration *callable,
                             struct c_value value)
{
    struct c_value erased;
    for (const struct c_declaration *parameter = callable->child; parameter; parameter = parameter->sibling)
        if (tracker_is_deduced(parameter) || tracker_is_void(tracker, parameter, &erased) ||
            (is_part(value) && parameter->stars))
            give(tracker, parameter, value);
}

/* False if the span names no function that the program defines. */
static bool give_to_callables(struct tracker *tracker, struct c_span span, struct c_value value)
{
    bool found = false;
    for (const struct token *at = span.first; at && at <= span.last;
         at = token_equals(at, "<") ? at + 1 : token_next(at)) {
        if (token_equals(at, "[") && at->declaration)
            give_to_callable(tracker, at->declaration, value);
        CLEANUP(c_meanings_free)
        struct c_meanings meanings = c_meanings(tracker->index, token_equals(at + 1, "(") ? NULL : at);
        VEC_EACH(meaning, &meanings.list) {
            if (!(*meaning)->is_callable)
                continue;
            if (!sink_is_defined(*meaning))
                return tracker_doubt(tracker, at, "hands it to `%.*s`, whose code was not read",
                                     TOKEN_FORMAT(at));
            give_to_callable(tracker, *meaning, value);
            found |= (*meaning)->kind == C_FUNCTION;
        }
    }
    return found;
}

/* As in `memset(&s->field, 0, sizeof s->field)`. A size that grows with the type is followed by itself. */
static bool has_size_of(const struct token *open)
{
    for (const struct token *at = open + 1; at < open->partner; at = token_next(at))
        if (token_equals(at, "sizeof") && token_equals(at - 1, ",") &&
            c_operand_end(at) == c_item(open, c_position(at)).last)
            return true;
    return false;
}

static bool pass_size(struct tracker *tracker, const struct token *open, const struct c_function *function,
                      int position, struct c_value *value)
{
    bool is_count = position + 1 == function->size && function->role == ROLE_ALLOCATES &&
                    function->misaligns && !(function->objects >> position & 1);
    if (token_equals(open - 1, "munmap"))
        return false;
    if (position != function->size && !is_count)
        return tracker_doubt(tracker, open, "hands its size to `%.*s`", TOKEN_FORMAT(open - 1));
    struct c_call *call = tracker_call(tracker, open, function);
    call->has_size = call->needs_size = true;
    call->is_sum |= value->is_sum;
    call->record = value->record;
    tracker->is_indexed |= function->role == ROLE_SPANS;
    *value = (struct c_value){ VALUE_ERASED, 1, .record = value->record };
    return function->role == ROLE_ALLOCATES && !token_equals(open - 1, "posix_memalign");
}

static bool pass_to_library(struct tracker *tracker, const struct token *open,
                            const struct c_function *function, int position, struct c_value *value)
{
    const struct token *name = open - 1;
    if (value->kind == VALUE_ADDRESS && function->role == ROLE_OPAQUE)
        return false;
    if (is_part(*value) && function->role != ROLE_STARTS) {
        if (function->role == ROLE_SPANS || function->role == ROLE_SEES_BYTES)
            tracker_doubt(tracker, name, "lets `%.*s` run from one part of it into the next",
                          TOKEN_FORMAT(name));
        return false;
    }
    if (function->role == ROLE_SEES_BYTES)
        return tracker_forbid(tracker, name, "depends on its layout, in `%.*s`", TOKEN_FORMAT(name));
    if (value->kind == VALUE_SIZE)
        return pass_size(tracker, open, function, position, value);
    if (function->role == ROLE_OPAQUE || (is_part(*value) && position < function->callback))
        return false;
    bool is_object = function->objects >> position & 1;
    if ((!is_object && function->role != ROLE_ATOMIC) || value->kind == VALUE_ADDRESS)
        return tracker_doubt(tracker, name, "hands it to `%.*s`", TOKEN_FORMAT(name));
    struct c_call *call = tracker_call(tracker, open, function);
    call->objects |= 1U << position;
    call->record = call->record ?: value->record;
    value->stars -= value->stars &&
                    (token_equals(name, "posix_memalign") || (function->role == ROLE_ATOMIC && is_object));
    call->needs_size |= function->size != NO_ARGUMENT && value_is_direct(*value);
    if (function->callback != NO_ARGUMENT && (call->needs_size || function->role == ROLE_STARTS) &&
        !give_to_callables(tracker, c_item(open, (size_t)function->callback), *value))
        tracker_doubt(tracker, name, "hands it to a function that c2c cannot name");
    return function->role == ROLE_ATOMIC ? is_object : function->role == ROLE_SPANS && !position;
}

/* C++'s library keeps to the types, but for those that the program itself gives as `void *`. */
static bool pass_to_template(struct tracker *tracker, const struct token *name, const struct token *open,
                             struct c_value *value)
{
    if (value->kind == VALUE_SIZE || value->kind == VALUE_ADDRESS || value->kind == VALUE_ERASED ||
        (value->kind == VALUE_ELEMENT && !token_is(name, "thread jthread emplace_back")))
        return tracker_doubt(tracker, name, "hands %s to `%.*s`",
                             value->kind == VALUE_SIZE ? "its size" : "it", TOKEN_FORMAT(name));
    if (value->kind == VALUE_FIELD && !token_is(name - 1, ". ->") &&
        !token_is(name, "thread jthread async bind"))
        return tracker_doubt(tracker, name, "lets `%.*s` run from one part of it into the next",
                             TOKEN_FORMAT(name));
    const struct token *receiver = token_is(name - 1, ". ->") ? c_chain_name(name - 2) : NULL;
    CLEANUP(c_meanings_free) struct c_meanings meanings = c_meanings(tracker->index, receiver);
    VEC_EACH(meaning, &meanings.list) {
        const struct c_declaration *innermost = c_type_of(tracker->index, *meaning).innermost;
        if (mentions_void_pointer(innermost))
            return refuse(tracker, name, *value);
        if (innermost->type && !tracker_is_deduced(innermost) && !c_library_is_standard(innermost->type) &&
            !c_type_named(tracker->index, innermost->type))
            return tracker_doubt(tracker, name, "hands it to `%.*s`, whose code was not read",
                                 TOKEN_FORMAT(name));
        give_to_callables(tracker,
                          (struct c_span){ innermost->start, innermost->type
                                                                 ? token_next(innermost->type + 1) - 1
                                                                 : innermost->start },
                          *value);
    }
    give_to_callables(tracker, (struct c_span){ name + 1, open - 1 }, *value);
    give_to_callables(tracker, (struct c_span){ open + 1, open->partner - 1 }, *value);
    bool is_returned = !is_part(*value);
    *value = (struct c_value){ VALUE_HELD };
    return is_returned;
}

/* The constructors of a class have its name. An aggregate has none, and takes its members. */
static bool pass_to_own(struct tracker *tracker, const struct c_meanings *meanings, const struct token *first,
                        struct c_value value)
{
    size_t position = c_position(first);
    bool is_taken = false, is_callable = false;
    VEC_EACH(each, &meanings->list) {
        const struct c_declaration *meaning = *each;
        bool is_pointer = meaning->is_callable && meaning->kind == C_VARIABLE && !meaning->initialiser;
        if (!meaning->is_callable)
            continue;
        is_callable = true;
        if (!sink_is_defined(meaning))
            return value.kind == VALUE_FIELD ||
                   tracker_doubt(tracker, first, "hands %s to `%.*s`, whose code was not read",
                                 value.kind == VALUE_SIZE ? "its size" : "it", TOKEN_FORMAT(meaning->name));
        const struct c_declaration *parameter = c_child_at(meaning, position);
        if (!parameter || (!parameter->type && !parameter->name) || value.kind == VALUE_SIZE)
            continue;
        const struct c_value *typed = tracker_typed(tracker, parameter);
        if (meaning->kind == C_VARIABLE && (is_pointer || !meaning->initialiser[1].declaration))
            is_taken |= value.kind == VALUE_FIELD || (typed && typed->kind != VALUE_ERASED);
        else
            is_taken |= give(tracker, parameter, value);
    }
    VEC_EACH(meaning, &meanings->list) {
        const struct c_declaration *target =
            (*meaning)->kind == C_RECORD ? c_child_at(*meaning, position) : *meaning;
        if (!is_callable && target && target->kind == C_VARIABLE)
            is_taken |= give(tracker, target, value);
    }
    if (!is_taken && value.kind == VALUE_ERASED)
        tracker_retype(tracker, first);
    return is_taken || value_is_whole(value) || (value.kind == VALUE_HELD && first->in_cpp) ||
           tracker_doubt(tracker, first, "hands %s to `%.*s`, and c2c cannot follow it there",
                         value.kind == VALUE_SIZE ? "its size" : "it",
                         TOKEN_FORMAT(meanings->list.items[0]->name));
}

/* The name of what takes the items in a bracket: a function, or the class that they construct. */
static const struct token *taker_of(struct tracker *tracker, const struct token *open)
{
    const struct c_declaration *initialised = open->declaration;
    const struct token *name = initialised ? initialised->type : c_callee(open);
    const struct c_declaration *named = c_type_named(tracker->index, name);
    return named && named->kind == C_TYPEDEF ? c_type_of(tracker->index, named).innermost->type : name;
}

static bool has_constructor(const struct c_meanings *meanings)
{
    VEC_EACH(meaning, &meanings->list)
        if ((*meaning)->kind == C_FUNCTION)
            return true;
    return false;
}

bool sink_pass(struct tracker *tracker, const struct token *first, struct c_value *value)
{
    const struct token *open = first->parent, *name = taker_of(tracker, open);
    const struct c_declaration *initialised = open->declaration;
    if (initialised && !initialised->dimensions &&
        (initialised->stars || initialised->is_reference || tracker_is_deduced(initialised))) {
        sink_give(tracker, initialised, *value, first);
        return false;
    }
    CLEANUP(c_meanings_free) struct c_meanings meanings = c_meanings(tracker->index, name);
    bool is_standard = name && !meanings.list.count &&
                       (c_library_is_standard(name) || (name->in_cpp && token_is(name - 1, ". ->")));
    if (open->is_list && !is_standard && !(name && name->in_cpp && has_constructor(&meanings))) {
        sink_give(tracker, c_list_target(tracker->index, first), *value, first);
        return false;
    }
    if (!name)
        return tracker_doubt(tracker, first, "hands it to a function that c2c cannot name");
    if (is_part(*value) && has_size_of(open))
        return false;
    const struct c_function *function = initialised ? NULL : c_library_function(name);
    if (meanings.list.count)
        pass_to_own(tracker, &meanings, first, *value);
    else if (function && open == name + 1)
        return pass_to_library(tracker, open, function, (int)MIN(c_position(first), 31), value);
    else if (function)
        tracker_forbid(tracker, name, "depends on its layout, in `%.*s`", TOKEN_FORMAT(name));
    else if (initialised && mentions_void_pointer(initialised))
        refuse(tracker, first, *value);
    else if (is_standard)
        return pass_to_template(tracker, name, open, value) && !initialised;
    else if (value->kind != VALUE_FIELD)
        tracker_doubt(tracker, name, "hands %s to `%.*s`, whose code was not read",
                      value->kind == VALUE_SIZE ? "its size" : "it", TOKEN_FORMAT(name));
    return false;
}
