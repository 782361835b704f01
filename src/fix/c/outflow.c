#include "fix/c/outflow.h"

#include "fix/c/inflow.h"
#include "fix/c/sinks.h"
#include "syntax/c_specifiers.h"

#define LOWEST "? : " C_ASSIGNMENTS
#define BELOW_SUMS LOWEST " & | ^ << " C_COMPARISONS

/* Each step widens the expression, and returns false once nothing of the value is left in it. */
struct flow {
    struct tracker *tracker;
    struct c_span span;
    struct c_value value;
};

static bool is_part(const struct flow *flow)
{
    return flow->value.kind == VALUE_FIELD || flow->value.kind == VALUE_ELEMENT;
}

static bool is_number(const struct flow *flow)
{
    return flow->value.kind == VALUE_ADDRESS || flow->value.kind == VALUE_SIZE;
}

static bool refuse(struct flow *flow)
{
    if (flow->value.kind == VALUE_SIZE && tracker_forbid_assertion(flow->tracker, flow->span.first))
        return false;
    return tracker_doubt(flow->tracker, flow->span.first, "uses %s in a way that c2c cannot follow",
                         flow->value.kind == VALUE_SIZE ? "its size" : "it");
}

static bool step_pointer(struct flow *flow)
{
    if (is_part(flow))
        return tracker_doubt(flow->tracker, flow->span.first, "steps from one part of it to another");
    if (flow->value.kind == VALUE_ADDRESS ||
        (flow->value.kind == VALUE_ERASED && value_is_direct(flow->value)))
        return tracker_doubt(flow->tracker, flow->span.first, "counts in its bytes");
    flow->tracker->is_indexed = true;
    return true;
}

static bool dereference(struct flow *flow)
{
    struct c_value *value = &flow->value;
    if (is_part(flow) && !value->stars)
        return false;
    if (value->dimensions)
        value->dimensions--;
    else if (value->stars)
        value->stars--;
    else if (!is_number(flow))
        value->kind = VALUE_HELD;
    return true;
}

static bool select_member(struct flow *flow, const struct token *name)
{
    if (is_part(flow) || is_number(flow) || name->kind != TOKEN_WORD)
        return false;
    CLEANUP(c_meanings_free) struct c_meanings meanings = c_meanings(flow->tracker->index, name);
    VEC_EACH(meaning, &meanings.list)
        if ((*meaning)->kind == C_FUNCTION && !sink_is_defined(*meaning))
            return tracker_doubt(flow->tracker, name, "calls its method `%.*s`, whose code was not read",
                                 TOKEN_FORMAT(name));
    bool hands_out =
        flow->value.kind == VALUE_HELD && token_equals(name - 1, ".") &&
        token_is(name, "get data begin end cbegin cend front back at find top value first second "
                       "release lock load exchange");
    if (!name->in_cpp || (meanings.list.count && !hands_out) ||
        token_is(name, "size empty capacity count use_count"))
        return false;
    flow->value = (struct c_value){ VALUE_HELD };
    flow->span.last = token_equals(name + 1, "(") ? token_next(name + 1) - 1 : name;
    return true;
}

static bool take_postfix(struct flow *flow, const struct token *next)
{
    if (token_is(next, ". ->"))
        return select_member(flow, next + 1);
    flow->span.last = token_next(next) - 1;
    if (token_equals(next, "(")) {
        flow->value = (struct c_value){ VALUE_HELD };
        return false;
    }
    bool is_first = token_equals(next + 1, "0") && next + 2 == next->partner;
    bool is_array = is_part(flow) && flow->value.stars;
    if (!is_first && !is_array && !step_pointer(flow))
        return false;
    return !token_equals(next, "[") || dereference(flow);
}

/* `open` is the bracket around the type, and the span becomes the whole cast. */
static bool cast(struct flow *flow, const struct token *open, struct c_span whole)
{
    struct tracker *tracker = flow->tracker;
    struct c_value *value = &flow->value;
    struct c_specifiers specifiers = c_read_specifiers(open + 1);
    struct c_declarator declarator = c_read_declarator(specifiers.end);
    struct c_declaration model = { .type = specifiers.type, .stars = declarator.stars };
    struct c_type type = c_type_of(tracker->index, &model);
    const struct token *name = type.innermost->type;
    bool is_checked =
        token_is(open - 1, "static_cast dynamic_cast const_cast") && value->kind != VALUE_ERASED;
    flow->span = whole;
    if (token_is(name, C_TYPEOF))
        return true;
    if (!type.stars && !declarator.is_reference && !type.named) {
        if (token_is(name, "void bool _Bool") || (value->kind == VALUE_HELD && is_checked))
            return false;
        value->kind = value->kind == VALUE_SIZE ? VALUE_SIZE : VALUE_ADDRESS;
        return token_is(name, C_NUMBER_TYPES " uintptr_t intptr_t size_t uint64_t int64_t") || refuse(flow);
    }
    if (value->kind == VALUE_ADDRESS)
        tracker_retype(tracker, open);
    if (is_number(flow))
        return tracker_doubt(tracker, open, "makes a pointer from a number that depends on it");
    if (is_part(flow))
        return !type.named || tracker_doubt(tracker, open, "takes one part of it for a struct");
    if (token_is(name, "void")) {
        *value = (struct c_value){ VALUE_ERASED, MAX(type.stars, value->stars), .record = value->record };
        return true;
    }
    /* The result of a cast to the family is followed from the type's name. */
    const struct c_value *target = type.named ? tracker_typed(tracker, type.named) : NULL;
    if (is_checked || (target && (!value->record || !target->record || target->record == value->record)))
        return false;
    tracker_retype(tracker, open);
    return tracker_doubt(tracker, open, "casts it to another type");
}

static bool measure(struct flow *flow)
{
    if (flow->value.stars || flow->value.kind > VALUE_HELD)
        return false;
    flow->value = (struct c_value){ VALUE_SIZE, .record = flow->value.record };
    return true;
}

static bool take_prefix(struct flow *flow, const struct token *before)
{
    flow->span.first = before;
    if (token_equals(before, "*"))
        return dereference(flow);
    if (token_equals(before, "sizeof"))
        return measure(flow);
    if (token_is(before, "++ --"))
        return step_pointer(flow);
    if (!token_equals(before, "&"))
        return is_number(flow) && token_is(before, "- ~") && refuse(flow);
    flow->value.stars += !flow->value.dimensions || !flow->value.stars;
    flow->value.dimensions = 0;
    return true;
}

/* Whether the operand that begins at a token is one of the family's pointers. */
static bool is_pointer(struct flow *flow, const struct token *first)
{
    const struct token *name = c_chain_name(c_operand_end(first));
    CLEANUP(c_meanings_free) struct c_meanings meanings = c_meanings(flow->tracker->index, name);
    VEC_EACH(meaning, &meanings.list)
        if (tracker_typed(flow->tracker, *meaning))
            return true;
    return false;
}

/* The number of elements, as in `sizeof a / sizeof a[0]`, stays the same if both sides grow. */
static bool take_size_operator(struct flow *flow, const struct token *operator)
{
    if (token_equals(operator, "/")) {
        tracker_call(flow->tracker, operator, NULL)->objects |= operator<flow->span.first ? 2 : 1;
        return false;
    }
    flow->span = c_widen(flow->span, BELOW_SUMS);
    for (const struct token *at = flow->span.first; at <= flow->span.last; at = token_next(at)) {
        flow->value.is_sum |= token_equals(at, "+");
        if (token_is(at, "- / %"))
            return refuse(flow);
    }
    return token_is(operator, "* +") || refuse(flow);
}

static bool take_operator(struct flow *flow, const struct token *operator)
{
    if (flow->value.kind == VALUE_SIZE)
        return take_size_operator(flow, operator);
    if (token_is(operator, "+ -")) {
        bool is_difference =
            token_equals(operator, "-") && (operator<flow->span.first || is_pointer(flow, operator+ 1));
        bool goes_on = step_pointer(flow) && !is_difference;
        flow->span = c_widen(flow->span, BELOW_SUMS);
        flow->value.stars += flow->value.dimensions && !flow->value.stars;
        flow->value.dimensions -= !!flow->value.dimensions;
        return goes_on;
    }
    /* A masked address is still an address. */
    if (flow->value.kind != VALUE_ADDRESS || !token_is(operator, "& |"))
        return false;
    flow->span = c_widen(flow->span, LOWEST " && ||");
    return true;
}

static bool take_assignment(struct flow *flow, const struct token *operator)
{
    struct c_value value = flow->value;
    const struct token *name = c_chain_name(flow->span.last);
    if (value.kind == VALUE_SIZE)
        return refuse(flow);
    if (token_is(operator, "+= -=") && !step_pointer(flow))
        return false;
    flow->span.last = c_widen((struct c_span){ operator, operator }, "").last;
    CLEANUP(c_meanings_free) struct c_meanings meanings = c_meanings(flow->tracker->index, name);
    bool matters = value.kind == VALUE_OBJECT && value.stars && !meanings.list.count;
    VEC_EACH(meaning, &meanings.list)
        matters |= inflow_matters(flow->tracker, *meaning, value);
    if (matters && token_equals(operator, "="))
        inflow_check(flow->tracker, (struct c_span){ operator+ 1, flow->span.last }, value, false);
    /* A designator has no value. */
    return !token_equals(flow->span.first, ".");
}

static bool leave_bracket(struct flow *flow, const struct token *open)
{
    const struct token *before = open - 1;
    if (token_equals(open, "[") || token_is(before, "if while for switch"))
        return flow->value.kind == VALUE_SIZE && refuse(flow);
    if (token_is(before, C_TYPEOF))
        return false;
    if (token_equals(open, "{") && !open->is_list)
        return token_is(open->parent, "(") && open->parent + 1 == open && refuse(flow);
    if (token_equals(before, ">") && before->partner && token_is(before->partner - 1, C_NAMED_CASTS))
        return cast(flow, before->partner, (struct c_span){ before->partner - 1, open->partner });
    /* An empty statement of assembly only keeps the optimiser off a value. */
    if (before->kind == TOKEN_STRING && open->parent && token_equals(open->parent + 1, "\"\""))
        return false;
    if (open->is_list || open->declaration || c_ends_operand(before)) {
        bool goes_on = sink_pass(flow->tracker, flow->span.first, &flow->value);
        flow->span = (struct c_span){ goes_on ? c_chain_start(open->partner) : open, open->partner };
        return goes_on;
    }
    bool is_last = flow->span.last + 1 == open->partner;
    flow->span = (struct c_span){ open, open->partner };
    return is_last;
}

/* The span is a whole operand of no operator. */
static bool finish(struct flow *flow)
{
    const struct token *first = flow->span.first, *before = first - 1, *next = flow->span.last + 1;
    struct tracker *tracker = flow->tracker;
    if (before->declaration && (token_is(before, "= :") || before->declaration->kind == C_MACRO)) {
        if (!token_equals(before, ":") || dereference(flow))
            sink_give(tracker, before->declaration, flow->value, first);
    } else if (token_is(before, C_ASSIGNMENTS)) {
        if (token_equals(before - 1, "]") && first->parent && first->parent->is_list)
            sink_give(tracker, c_list_target(tracker->index, first), flow->value, first);
        else
            sink_assign(tracker, c_chain_name(before - 1), flow->value, first);
    } else if (token_is(before, "return co_return")) {
        sink_give(tracker, before->function && before->function->name ? before->function : NULL, flow->value,
                  first);
    } else if (token_is(before, "? :") || token_equals(next, ":")) {
        struct c_span whole = c_widen(flow->span, C_ASSIGNMENTS);
        bool grew = whole.first < first || whole.last >= next;
        flow->span = whole;
        return grew || refuse(flow);
    } else if (first->parent && first->parent->partner && !token_equals(next, ";")) {
        return leave_bracket(flow, first->parent);
    } else if (token_equals(next, ";") && token_equals(next + 1, "}") && token_is(next + 2, ")")) {
        return next[1].partner && token_equals(next[1].partner - 1, "(") && refuse(flow);
    } else if (!token_is(next, "; ,")) {
        return refuse(flow);
    }
    return false;
}

/* A field matters only once its address is taken, which a macro or a reference may do later. */
static bool step_place(struct flow *flow)
{
    const struct token *before = flow->span.first - 1, *next = flow->span.last + 1,
                       *open = flow->span.first->parent;
    if (token_is(next, ". -> [ ("))
        return false;
    if (token_equals(before, "&") && !c_ends_operand(before - 1)) {
        flow->span.first = before;
        flow->value.is_place = false;
        return true;
    }
    if (before == open && next == open->partner && token_equals(open, "(") && !c_ends_operand(open - 1) &&
        !open->declaration) {
        flow->span = (struct c_span){ open, next };
        return true;
    }
    if (next->kind != TOKEN_END && !token_is(next, ", ; ) }"))
        return false;
    const struct c_declaration *target =
        token_equals(before, "return") ? before->function : before->declaration;
    if (target)
        sink_bind(flow->tracker, target, flow->value);
    else if (token_is(before, "( ,") && token_is(open, "("))
        sink_bind_argument(flow->tracker, flow->span.first, flow->value);
    return false;
}

static bool step(struct flow *flow)
{
    const struct token *before = flow->span.first - 1, *next = flow->span.last + 1;
    if (token_is(next, "[ . -> ( ++ --"))
        return take_postfix(flow, next);
    if (token_equals(before, ")") && c_is_cast(before->partner))
        return cast(flow, before->partner, (struct c_span){ before->partner, flow->span.last });
    if (token_is(before, "! not delete") || (token_equals(before, "]") && token_equals(before - 2, "delete")))
        return false;
    if (token_equals(before, "sizeof") || (token_is(before, "* & ++ -- - ~") && !c_ends_operand(before - 1)))
        return take_prefix(flow, before);
    static const char *const by_precedence[] = { "* / %",           "+ -",   "<<",
                                                 "== != < > <= >=", "& | ^", "&& || and or" };
    for (size_t i = 0; i < ARRAY_SIZE(by_precedence); i++) {
        if (token_is(before, by_precedence[i]) && !before->partner)
            return take_operator(flow, before);
        if (token_is(next, by_precedence[i]) && !next->partner)
            return take_operator(flow, next);
    }
    if (token_equals(next, "?")) {
        bool is_result = token_equals(next + 1, ":");
        flow->span = c_widen(flow->span, C_ASSIGNMENTS);
        return is_result;
    }
    return token_is(next, C_ASSIGNMENTS) ? take_assignment(flow, next) : finish(flow);
}

void outflow_follow(struct tracker *tracker, struct c_span span, struct c_value value)
{
    struct flow flow = { tracker, span, value };
    while (flow.span.last->kind != TOKEN_END && (flow.value.is_place ? step_place(&flow) : step(&flow)))
        continue;
}
