#include "fix/c/mentions.h"

#include "base/bounds.h"
#include "base/text.h"
#include "fix/c/inflow.h"
#include "fix/c/outflow.h"
#include "syntax/c_specifiers.h"

/* An object of a type. */
static struct c_value value_of(struct c_value type, unsigned stars, unsigned dimensions)
{
    if (type.is_held)
        return (struct c_value){ VALUE_HELD };
    return (struct c_value){ VALUE_OBJECT, type.stars + stars, (stars ? 0 : type.dimensions) + dimensions,
                             .record = type.record };
}

static void note_new(struct tracker *tracker, const struct token *at)
{
    tracker->has_new = true;
    if (!c_program_dialect(tracker->editor).has_aligned_new || c_program_is_outside(tracker->editor, at))
        tracker_misalign(tracker, at, "allocates it with `new`, which may ignore alignment before C++17");
}

/* Looks at the attributes among some tokens, and at those of the macros there. */
static void check_attributes(struct tracker *tracker, struct c_span span, const struct token *place,
                             int depth)
{
    for (const struct token *at = span.first; at <= span.last;
         at = token_is(at, "{ <") ? token_next(at) : at + 1) {
        uint64_t alignment;
        if (token_is(at, "packed __packed __packed__") ||
            (token_is_capitals(at) && token_contains(at, "PACKED")))
            tracker_forbid(tracker, place, "declares it packed");
        if (token_is(at, "section __section__") && token_equals(at + 1, "("))
            tracker_doubt(tracker, place, "puts it in a section of its own, which other code may walk");
        if (token_is(at, "alignas _Alignas aligned __aligned__") && token_equals(at + 1, "(") &&
            !(c_constant(tracker->index, c_item(at + 1, 0), &alignment) &&
              alignment >= tracker->editor->attempt.width))
            tracker_misalign(tracker, place, "asks for an alignment that may be less than a line's");
        CLEANUP(c_meanings_free)
        struct c_meanings meanings = c_meanings(tracker->index, c_looks_like_macro(at) ? at : NULL);
        VEC_EACH(macro, &meanings.list)
            if ((*macro)->kind == C_MACRO && depth < MAX_MACRO_DEPTH)
                check_attributes(tracker, (struct c_span){ (*macro)->body, (*macro)->last }, place,
                                 depth + 1);
    }
}

static bool is_under_pragma_pack(const struct tracker *tracker, const struct token *key)
{
    const struct c_file *file = c_index_file(tracker->index, key);
    if (memmem(file->text, (size_t)(key->text - file->text), "_Pragma(\"pack", strlen("_Pragma(\"pack")))
        return true;
    int depth = 0;
    VEC_EACH(directive, &file->tokens.directives) {
        if (directive->text > key->text || !token_is_directive(directive, "pragma") ||
            !token_contains(directive, "pack"))
            continue;
        depth = token_contains(directive, "pop")    ? MAX(depth - 1, 0)
                : token_contains(directive, "()")   ? 0
                : token_contains(directive, "push") ? depth + 1
                                                    : MAX(depth, 1);
    }
    return depth;
}

static bool has_allocator(struct tracker *tracker, const struct c_declaration *record, int depth)
{
    for (const struct c_declaration *base = record->child; base && base->is_base; base = base->sibling) {
        const struct c_declaration *named = c_type_of(tracker->index, base).named;
        if (named && depth < MAX_TYPE_DEPTH && has_allocator(tracker, named, depth + 1))
            return true;
    }
    return record->has_allocator;
}

void mentions_add_record(struct tracker *tracker, const struct c_declaration *record)
{
    if (tracker_typed(tracker, record))
        return;
    tracker_add_typed(tracker, record, (struct c_value){ VALUE_TYPE, .record = record });
    VEC_PUSH(&tracker->records, record);
    const struct token *key = record->start;
    if (token_equals(key, "union"))
        tracker_forbid(tracker, key, "puts it in a union");
    if (is_under_pragma_pack(tracker, key))
        tracker_forbid(tracker, key, "declares it packed");
    if (has_allocator(tracker, record, 0))
        tracker_doubt(tracker, key, "gives it an `operator new` of its own");
    const struct c_declaration *declarator = record->next_declarator;
    check_attributes(tracker, (struct c_span){ key, declarator ? declarator->last : record->body }, key, 0);
}

/* `contains` is false for a container whose objects lie elsewhere. */
static void declare(struct tracker *tracker, const struct c_declaration *first, struct c_value type,
                    bool contains)
{
    for (const struct c_declaration *one = first; one; one = one->next_declarator) {
        struct c_value value = value_of(type, one->stars, one->dimensions);
        bool is_object = contains && !type.stars && !one->stars && !one->is_reference && !one->is_callable;
        if (one->kind == C_TYPEDEF)
            value = (struct c_value){ VALUE_TYPE, value.stars, value.dimensions, type.is_held,
                                      .record = type.record };
        tracker_add_typed(tracker, one, value);
        if (!is_object)
            continue;
        check_attributes(tracker, (struct c_span){ one->start, one->last }, one->start, 0);
        if (c_is_member(one) && !one->is_static && one->kind == C_VARIABLE)
            mentions_add_record(tracker, one->parent);
        /* A lambda or a thread may keep a copy on the heap. */
        if (one->is_local && !one->is_static && !c_program_dialect(tracker->editor).has_aligned_new)
            tracker_misalign(tracker, one->start, "copies it, and `new` may ignore alignment before C++17");
    }
}

static unsigned stars_after(const struct token *name)
{
    const struct token *word;
    return c_read_declarator(c_skip_name(name, &word)).stars;
}

/* The program's own template has the type under its parameter's name. False if it is not the program's. */
static bool bind_template(struct tracker *tracker, const struct token *argument, struct c_value type)
{
    CLEANUP(c_meanings_free) struct c_meanings meanings = c_meanings(tracker->index, argument->parent - 1);
    bool found = false;
    VEC_EACH(meaning, &meanings.list) {
        const struct c_declaration *parameter = (*meaning)->type_parameters;
        for (size_t position = c_position(argument); parameter && parameter->sibling && position; position--)
            parameter = parameter->sibling;
        if (parameter)
            tracker_add_typed(tracker, parameter, type);
        found |= parameter != NULL;
    }
    return found;
}

static void follow_mention(struct tracker *tracker, const struct token *word, struct c_value type)
{
    const struct token *after = token_equals(word + 1, "<") ? token_next(word + 1) : word + 1;
    if (token_equals(after, "::") || token_equals(word - 1, "~"))
        return;
    for (bool contains = true;;) {
        const struct token *open = word->parent;
        if (word->declaration && word->declaration->kind != C_MACRO) {
            declare(tracker, word->declaration, type, contains);
            return;
        }
        /* A parameter of a function's type, as in `function<void(T *)>`, holds no object. */
        if (token_is(open, "(") && token_is(open->parent, "<") && !token_is(open - 1, "sizeof alignof"))
            return;
        if (!token_is(open, "<") ? !(token_is(open, "(") && token_is(open - 1, "_Atomic " C_TYPEOF))
                                 : token_is(open - 1, C_NAMED_CASTS))
            break;
        type.stars += stars_after(word);
        if (token_equals(open, "<") && bind_template(tracker, word, type))
            return;
        enum c_holder holder = c_library_holder(open - 1);
        if ((token_equals(open, "<") && !holder) ||
            (token_is(open - 1, "atomic _Atomic") && !type.stars && !type.is_held)) {
            tracker_doubt(tracker, word, "hands it to `%.*s`, whose code was not read",
                          TOKEN_FORMAT(open - 1));
            return;
        }
        if (holder == HOLDER_HEAP && contains && !type.stars)
            note_new(tracker, word);
        contains &= !holder || (holder == HOLDER_INLINE && !type.stars);
        type = holder ? (struct c_value){ VALUE_TYPE, .is_held = true } : type;
        word = open - 1;
    }
    VEC_PUSH(&tracker->pending, (struct mention){ word, type });
}

/* The methods of its base classes work on the same object. */
static void follow_this(struct tracker *tracker, const struct c_declaration *record, int depth)
{
    for (const struct c_declaration *base = record->child; base && base->is_base; base = base->sibling) {
        const struct c_declaration *named = c_type_of(tracker->index, base).named;
        if (named && named->kind == C_RECORD && named->name && !tracker_typed(tracker, named) &&
            depth < MAX_TYPE_DEPTH)
            follow_this(tracker, named, depth + 1);
    }
    const struct c_entity *entity = c_index_entity(tracker->index, &(struct token){ "this", strlen("this") });
    VEC_EACH(use, &entity->uses) {
        const struct token *class = (*use)->function ? (*use)->function->class_name : NULL;
        if (class && token_same(class, record->name))
            VEC_PUSH(&tracker->pending, (struct mention){ *use, { VALUE_OBJECT, 1, .record = record } });
    }
}

void mentions_follow_type(struct tracker *tracker, struct tracked type)
{
    const struct c_declaration *declaration = type.declaration;
    const struct c_entity *entity = c_entity(tracker->index, declaration->name);
    if (declaration->kind == C_RECORD)
        declare(tracker, declaration->next_declarator, type.value, true);
    for (size_t i = 0; entity && i < entity->uses.count; i++) {
        const struct token *use = entity->uses.items[i];
        if (!c_is_keyword(use) && c_may_mean(tracker->index, use, declaration))
            follow_mention(tracker, use, type.value);
    }
    if (!entity || declaration->kind != C_RECORD)
        return;
    follow_this(tracker, declaration, 0);
    /* Another build may define it differently. */
    VEC_EACH(other, &entity->declarations)
        if ((*other)->kind == C_RECORD && *other != declaration)
            tracker_add_typed(tracker, *other, type.value);
}

static void follow_new(struct tracker *tracker, const struct token *keyword, const struct token *after,
                       struct c_value value)
{
    if (!value.stars)
        note_new(tracker, keyword);
    if (token_equals(keyword + 1, "(") && !token_equals(keyword[1].partner - 1, "nothrow"))
        inflow_check(tracker, c_item(keyword + 1, 0), value_of(value, 1, 0), true);
    while (token_is(after, "( [ {"))
        after = token_next(after);
    value.stars += value.kind == VALUE_OBJECT;
    outflow_follow(tracker, (struct c_span){ keyword - token_equals(keyword - 1, "::"), after - 1 }, value);
}

static void follow_cast(struct tracker *tracker, const struct token *open, struct c_value value,
                        bool is_reference)
{
    bool is_named = token_equals(open, "<");
    const struct token *operand = open->partner + 1;
    struct c_span whole = { open - is_named, is_named ? token_next(operand) - 1 : c_operand_end(operand) };
    /* Without a `void *` on the way, static_cast keeps to the classes. A `void *` is followed in any case. */
    if (value.stars || is_reference || value.kind == VALUE_HELD)
        inflow_check(tracker, (struct c_span){ operand, whole.last }, value,
                     !token_is(open - 1, "dynamic_cast const_cast"));
    outflow_follow(tracker, whole, value);
}

/* The type's alignment, compared or asked of an allocator; or a parameter in a cast to a function's type. */
static bool makes_nothing(const struct token *open, bool is_alone)
{
    if (!open || !token_equals(open, "(") || !open->partner)
        return false;
    if (is_alone && token_is(open - 1, "alignof _Alignof __alignof__"))
        return token_is(open->partner + 1, C_COMPARISONS) ||
               token_is(c_callee(open->parent), "aligned_alloc");
    return token_equals(open - 1, ")") && c_is_cast(open->parent);
}

static void follow_expression(struct tracker *tracker, struct mention mention)
{
    const struct token *word = mention.word, *first = c_chain_start(word), *open = word->parent, *last_word;
    while (token_is(first - 1, C_QUALIFIERS " " C_RECORD_KEYS))
        first--;
    const struct token *after = c_skip_name(word, &last_word);
    struct c_declarator declarator = c_read_declarator(after);
    struct c_value value = value_of(mention.value, declarator.stars, declarator.dimensions);
    const struct token *keyword = token_equals(first - 1, ")") ? token_previous(first - 1) : first - 1;
    bool is_alone = open && open + 1 == first && open->partner;
    if (token_equals(keyword, "new") && first->in_cpp) {
        value.dimensions = 0;
        follow_new(tracker, keyword, after + declarator.stars, value);
    } else if (token_is(after, "( {") && after->partner && !declarator.is_nested) {
        outflow_follow(tracker, (struct c_span){ first, after->partner }, value);
    } else if (is_alone && token_equals(open - 1, "sizeof")) {
        if (!value.stars)
            outflow_follow(tracker, (struct c_span){ open - 1, open->partner },
                           (struct c_value){ VALUE_SIZE, .record = value.record });
    } else if (is_alone && (token_equals(open, "<") || c_is_cast(open))) {
        follow_cast(tracker, open, value, declarator.is_reference);
    } else if (!tracker_forbid_assertion(tracker, word) && !makes_nothing(open, is_alone)) {
        /* A macro may cast to a pointer type that it is given. */
        if (value.stars)
            tracker_retype(tracker, word);
        tracker_doubt(tracker, word, "uses the type in a way that c2c cannot follow");
    }
}

bool mentions_follow_pending(struct tracker *tracker)
{
    size_t count = tracker->pending.count;
    for (size_t i = 0; i < count; i++) {
        struct mention mention = tracker->pending.items[i];
        if (mention.value.kind == VALUE_TYPE)
            follow_expression(tracker, mention);
        else
            outflow_follow(tracker, (struct c_span){ mention.word, mention.word }, mention.value);
    }
    tracker->pending.count = 0;
    return count;
}
