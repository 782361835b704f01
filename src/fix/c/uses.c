#include "fix/c/uses.h"

#include "base/text.h"
#include "fix/c/disguises.h"
#include "fix/c/inflow.h"
#include "fix/c/mentions.h"
#include "fix/c/outflow.h"
#include "fix/c/sinks.h"

static void follow_use(struct tracker *tracker, const struct token *use, struct tracked name)
{
    const struct c_declaration *declaration = name.declaration;
    if (token_is(use, "return co_return")) {
        if (use->function == declaration && !token_equals(use + 1, ";") &&
            inflow_matters(tracker, declaration, name.value))
            inflow_check(tracker, c_widen((struct c_span){ use + 1, token_next(use + 1) - 1 }, ""),
                         name.value, false);
        return;
    }
    if (use->declaration || !c_may_mean(tracker->index, use, declaration))
        return;
    struct c_span span = { c_chain_start(use), use };
    const struct token *open = token_equals(use + 1, "<") ? token_next(use + 1) : use + 1;
    if (declaration->is_callable && !sink_is_defined(declaration)) {
        tracker_doubt(tracker, use, "gets it from `%.*s`, whose code was not read", TOKEN_FORMAT(use));
    } else if (declaration->is_callable && c_callee(open)) {
        outflow_follow(tracker, (struct c_span){ span.first, open->partner }, name.value);
    } else if (declaration->is_callable) {
        if (name.value.kind == VALUE_ERASED)
            tracker_doubt(tracker, use, "lets other code call `%.*s`, which returns it as a `void *`",
                          TOKEN_FORMAT(use));
    } else if (c_is_member(declaration) && c_callee(open) && use->function && use->function->last < use &&
               use->parent == use->function->last->parent) {
        /* A constructor gives the member its value. */
        if (inflow_matters(tracker, declaration, name.value))
            inflow_check(tracker, c_item(open, 0), name.value, false);
    } else {
        outflow_follow(tracker, span, name.value);
    }
}

static bool is_only_declared(const struct c_declaration *declaration)
{
    VEC_EACH(other, &declaration->entity->declarations)
        if (!(*other)->is_extern || (*other)->initialiser)
            return false;
    return declaration->kind == C_VARIABLE;
}

/* A macro can use a local variable of the function that it is expanded in. */
static void follow_in_macros(struct tracker *tracker, struct tracked name, struct table *done)
{
    const struct c_entity *global = c_index_entity(tracker->index, name.declaration->name);
    size_t count = done->count;
    if (table_add_word(done, hash_mix((uintptr_t)global, name.value.kind << 8 | name.value.stars)) < count)
        return;
    for (size_t i = 0; i < global->uses.count; i++) {
        const struct token *use = global->uses.items[i];
        if (use->in_macro && !token_is(use - 1, ". -> " C_RECORD_KEYS))
            follow_use(tracker, use, name);
    }
}

static void follow_name(struct tracker *tracker, struct tracked name, struct table *done)
{
    const struct c_declaration *declaration = name.declaration;
    const struct c_entity *entity = c_entity(tracker->index, declaration->name);
    if (inflow_matters(tracker, declaration, name.value))
        inflow_check_declaration(tracker, declaration, name.value);
    if (!entity)
        return;
    bool is_field = c_is_member(declaration) && declaration->kind == C_VARIABLE;
    if (is_field && token_equals(declaration->parent->start, "union")) {
        tracker_retype(tracker, declaration->name);
        tracker_doubt(tracker, declaration->name, "puts a pointer to it in a union");
    }
    if (is_field && !declaration->is_static && name.value.kind < VALUE_FIELD)
        VEC_PUSH(&tracker->holders, declaration->parent);
    if (entity->uses.count && is_only_declared(declaration))
        tracker_doubt(tracker, declaration->name, "declares `%.*s`, whose definition was not read",
                      TOKEN_FORMAT(declaration->name));
    for (size_t i = 0; i < entity->uses.count && !tracker->editor->fault; i++)
        follow_use(tracker, entity->uses.items[i], name);
    if (!declaration->name->in_macro && (declaration->is_local || declaration->is_static))
        follow_in_macros(tracker, name, done);
}

/* Types go first, so that it is known which names are declared with one. */
static void follow_all(struct tracker *tracker)
{
    CLEANUP(table_free) struct table done = { 0 };
    for (size_t types = 0, values = 0; !tracker->editor->fault;) {
        if (types < tracker->types.count)
            mentions_follow_type(tracker, tracker->types.items[types++]);
        else if (values < tracker->values.count)
            follow_name(tracker, tracker->values.items[values++], &done);
        else if (!mentions_follow_pending(tracker))
            break;
    }
    tracker->types.count = tracker->values.count = 0;
}

/* A file that reaches a field names something of the family too, and so has been read. */
static void follow_fields(struct tracker *tracker, const struct c_declaration *record)
{
    for (const struct c_declaration *member = record->child; member; member = member->sibling) {
        if (member->defined && !member->name)
            follow_fields(tracker, member->defined);
        if (member->kind != C_VARIABLE || member->is_static ||
            (tracker_typed(tracker, member) && !member->stars))
            continue;
        for (size_t i = 0; i < member->entity->uses.count; i++) {
            const struct token *use = member->entity->uses.items[i];
            if (c_may_mean(tracker->index, use, member))
                outflow_follow(tracker, (struct c_span){ c_chain_start(use), use },
                               (struct c_value){ VALUE_FIELD, .is_place = true });
        }
    }
}

/* Whether only mmap gets at the contents of a descriptor from memfd_create. */
static bool is_private_file(struct tracker *tracker, struct c_span descriptor)
{
    const struct c_entity *entity =
        descriptor.first == descriptor.last ? c_entity(tracker->index, descriptor.first) : NULL;
    const struct c_declaration *declaration =
        entity && entity->declarations.count == 1 ? *entity->declarations.items : NULL;
    if (!declaration || !declaration->initialiser ||
        !token_equals(declaration->initialiser + 1, "memfd_create"))
        return false;
    VEC_EACH(use, &entity->uses)
        if (!token_is(c_callee((*use)->parent), "mmap ftruncate close") && !token_is(*use + 1, "< == >="))
            return false;
    return true;
}

static void check_allocation(struct tracker *tracker, struct c_call *call)
{
    const struct token *name = call->open - 1;
    if (c_program_is_outside(tracker->editor, name))
        tracker_misalign(tracker, name, "allocates it, and is not in the debug information");
    if (token_equals(name, "malloc") && !c_program_dialect(tracker->editor).has_aligned_alloc)
        tracker_misalign(tracker, name, "allocates it with malloc, in a dialect that may lack aligned_alloc");
    if (!token_equals(name, "mmap"))
        return;
    struct c_span flags = c_item(call->open, 3);
    for (const struct token *at = flags.first; at <= flags.last; at++)
        if (token_is(at, "MAP_ANONYMOUS MAP_ANON"))
            return;
    call->is_fixed = true;
    if (!is_private_file(tracker, c_item(call->open, 4)))
        tracker_forbid(tracker, name, "maps it from a file, whose layout other programs may know");
}

static void check_call(struct tracker *tracker, struct c_call *call, struct c_uses *uses)
{
    const struct c_function *function = call->function;
    const struct token *name = call->open - 1;
    if (!function) {
        if (call->objects != 3)
            tracker_doubt(tracker, call->open, "divides its size by another, or another by it");
        return;
    }
    bool allocates = function->role == ROLE_ALLOCATES;
    if ((call->objects & function->objects) != function->objects &&
        !(allocates && token_is(call->open + 1, "NULL nullptr"))) {
        tracker_retype(tracker, name);
        tracker_doubt(tracker, name, "mixes it with other memory, in `%.*s`", TOKEN_FORMAT(name));
    }
    if (!call->needs_size)
        return;
    if (!allocates && !call->has_size)
        tracker_doubt(tracker, name, "gives `%.*s` a size by hand", TOKEN_FORMAT(name));
    if (function->misaligns)
        tracker_misalign(tracker, name, "uses `%.*s`, which cannot align it", TOKEN_FORMAT(name));
    if (allocates) {
        check_allocation(tracker, call);
        VEC_PUSH(&uses->allocations, *call);
    }
}

static void check_calls(struct tracker *tracker, struct c_uses *uses)
{
    TABLE_EACH(struct c_call, call, &tracker->calls)
        check_call(tracker, call, uses);
    disguises_check(tracker);
    c_program_is_whole(tracker->editor);
}

/* If a struct that points to the type is taken for another, so is the type. The same goes for a struct that
 * points to that one. */
static void check_holders(const struct tracker *family)
{
    CLEANUP(tracker_free) struct tracker tracker = { family->editor, family->index, .follows_holders = true };
    VEC_EACH(holder, &family->holders)
        if (!tracker_typed(family, *holder))
            mentions_add_record(&tracker, *holder);
    for (size_t known = 0; known < tracker.seen.count && !tracker.editor->fault;) {
        follow_all(&tracker);
        known = tracker.seen.count;
        inflow_check_lists(&tracker);
        while (tracker.holders.count)
            mentions_add_record(&tracker, tracker.holders.items[--tracker.holders.count]);
    }
    CLEANUP(c_uses_free) struct c_uses unchanged = { 0 };
    check_calls(&tracker, &unchanged);
}

struct c_uses c_uses_of_type(struct editor *editor, const struct type *type)
{
    struct c_uses uses = { c_program_find_record(editor, type) };
    if (!uses.record)
        return uses;
    CLEANUP(tracker_free) struct tracker tracker = { editor, &editor->sources->c.index };
    mentions_add_record(&tracker, uses.record);
    /* What the lists and the fields lead to can lead to more of them. */
    for (size_t known = 0, records = 0; known < tracker.seen.count && !editor->fault;) {
        follow_all(&tracker);
        known = tracker.seen.count;
        inflow_check_lists(&tracker);
        while (records < tracker.records.count)
            follow_fields(&tracker, tracker.records.items[records++]);
    }
    if (!editor->fault)
        check_calls(&tracker, &uses);
    if (!editor->fault)
        check_holders(&tracker);
    uses.misaligned = tracker.misaligned;
    uses.is_indexed = tracker.is_indexed;
    uses.has_new = tracker.has_new;
    return uses;
}

void c_uses_free(struct c_uses *uses)
{
    VEC_FREE(&uses->allocations);
}

bool c_uses_keep_to_elements(struct editor *editor, const struct c_span *elements, size_t count)
{
    CLEANUP(tracker_free) struct tracker tracker = { editor, &editor->sources->c.index };
    for (size_t i = 0; i < count; i++)
        outflow_follow(&tracker, elements[i], (struct c_value){ VALUE_ELEMENT, .is_place = true });
    follow_all(&tracker);
    return c_program_is_whole(editor) && !editor->fault;
}
