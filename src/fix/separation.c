#include "fix/separation.h"

#include "fix/alignment.h"
#include "fix/fortran.h"
#include "fix/openmp.h"

#include <inttypes.h>

enum {
    /* An array of numbers with more elements or contended lines than this is data that the threads divide,
     * and not a slot for each of them. */
    MOST_SLOTS = 1024,
    MOST_VARIABLES = 8,
};

static const char *member_name(const struct member *member)
{
    return member->name ? member->name : member->type->name;
}

static enum pattern say_type(struct advice *advice, const struct conflict *conflict)
{
    text_printf(&advice->text,
                "`%s` is padded to whole lines, but does not begin on one. Align it: ", conflict->type->name);
    if (conflict->high->is_variable && !memory_ref_owns(conflict->high, conflict->type))
        alignment_of_variables(advice, &conflict->high, 1);
    else
        alignment_of_type(advice, conflict->high, conflict, NULL);
    return PATTERN_UNALIGNED;
}

static bool has_neighbours(const struct naming *naming, const struct conflicts *conflicts,
                           const struct type *type)
{
    VEC_EACH(conflict, &conflicts->list)
        if (!conflict->members[0] && conflict->type && type_equal(conflict->type, type))
            return true;
    return naming->finding->line_count > 1;
}

/* Rust orders the fields as it likes, so each that is written against another needs a line to itself. */
static struct cuts wrap_writers(const struct naming *naming, const struct conflicts *conflicts,
                                const struct type *type)
{
    struct cuts cuts = { .helps = true };
    VEC_EACH(conflict, &conflicts->list) {
        if (!conflict->members[0] || !type_equal(conflict->type, type))
            continue;
        bool is_parted = false;
        VEC_EACH(cut, &cuts.members)
            is_parted |= (*cut)->offset == conflict->members[0]->offset ||
                         (*cut)->offset == conflict->members[1]->offset;
        if (!is_parted)
            VEC_PUSH(&cuts.members, conflict->members[parties_count_writers(naming, conflict->high) > 0]);
    }
    return cuts;
}

static enum pattern say_order(struct advice *advice, const struct conflict *conflict)
{
    text_printf(&advice->text,
                "%s and %s disturb each other, but a new line between them would part fields that travel "
                "together. Put "
                "the fields that are used together side by side, and then begin a line between the groups. ",
                phrase_name(advice, conflict->low), phrase_name(advice, conflict->high));
    advice->left_out = advice->left_out ?: "the fields must change their order, which can break initialisers";
    return PATTERN_FIELDS;
}

static enum pattern say_fields(struct advice *advice, const struct conflict *main,
                               const struct conflicts *conflicts)
{
    const struct naming *naming = advice->naming;
    CLEANUP(reshaping_free) struct reshaping change = reshaping_begin(advice, main->high, main->type);
    CLEANUP(cuts_free)
    struct cuts cuts = main->high->language == LANGUAGE_RUST
                           ? wrap_writers(naming, conflicts, main->type)
                           : replay_choose(naming, conflicts, main, advice->attempt.width, change.pads);
    if (!cuts.helps)
        return say_order(advice, main);
    if (!cuts.members.count)
        return say_type(advice, main);
    enum pattern pattern = cuts.members.count > 1U + !!cuts.stranger ? PATTERN_FIELDS : main->pattern;
    if (pattern == PATTERN_READ_MOSTLY) {
        bool low_written = parties_count_writers(naming, main->low);
        text_printf(&advice->text, "%s is only read, but each write to %s takes it from its readers. So ",
                    phrase_name(advice, low_written ? main->high : main->low),
                    phrase_name(advice, low_written ? main->low : main->high));
    } else if (pattern == PATTERN_LOCK_AND_DATA) {
        bool low_lock = memory_ref_is_lock(main->low);
        text_printf(&advice->text, "threads that wait for %s take %s away from the thread that uses it. So ",
                    phrase_name(advice, low_lock ? main->low : main->high),
                    phrase_name(advice, low_lock ? main->high : main->low));
    }
    if (cuts.members.count == 1) {
        text_printf(&advice->text, "give `%s` its own line: ", member_name(cuts.members.items[0]));
    } else {
        text_printf(&advice->text, "group the fields by who uses them, with a new line at ");
        for (size_t i = 0; i < cuts.members.count; i++)
            text_printf(&advice->text, "%s`%s`", phrase_joint(i, cuts.members.count),
                        member_name(cuts.members.items[i]));
        text_printf(&advice->text, ": ");
    }
    alignment_of_fields(advice, &change, &cuts, has_neighbours(advice->naming, conflicts, main->type));
    if (cuts.stranger)
        text_printf(
            &advice->text,
            "`%s` is on another line now, whose users were not seen, and must not be drawn onto a hot one. ",
            member_name(cuts.stranger));
    if (cuts.members.count > 1 && !cuts.stranger && cuts.sorted_size < cuts.size)
        text_printf(&advice->text, "If you first move each thread's fields together, %s are enough. ",
                    phrase_bytes(advice, cuts.sorted_size));
    return pattern;
}

/* Only a plain value that no thread writes can be copied. */
static void say_copies(struct advice *advice, const struct conflict *conflict)
{
    for (int side = 0; conflict && side < 2; side++) {
        const struct memory_ref *ref = side ? conflict->high : conflict->low;
        if (ref->kind == OBJECT_STACK && !ref->is_thread_local && ref->type && !ref->path.count &&
            ref->type->kind == TYPE_LEAF && !ref->type->class && ref->type->size <= sizeof(uint64_t) &&
            !parties_count_writers(advice->naming, ref))
            text_printf(&advice->text,
                        "No write to %s was seen. If it never changes, its readers can take a copy: capture "
                        "it by value. ",
                        phrase_name(advice, ref));
    }
}

static bool is_local(const struct memory_ref *ref)
{
    return ref->pointer && ref->pointer_declared.file && !strpbrk(ref->pointer, "-.[(") && !ref->path.count;
}

/* Aligning a type gives each of its objects whole lines, wherever they are declared. */
static enum pattern say_locals(struct advice *advice, const struct conflict *conflict)
{
    const struct memory_ref *refs[] = { conflict->low, conflict->high };
    text_printf(
        &advice->text,
        "the compiler put %s and %s, which are in separate variables, on one line of a thread's stack. ",
        phrase_name(advice, refs[0]), phrase_name(advice, refs[1]));
    const struct memory_ref *own = memory_ref_owns(refs[0], refs[0]->type)   ? refs[0]
                                   : memory_ref_owns(refs[1], refs[1]->type) ? refs[1]
                                                                             : NULL;
    if (own) {
        text_printf(&advice->text, "Give one its own line: ");
        alignment_of_type(advice, own, &(struct conflict){ PATTERN_GLOBALS, .type = own->type }, NULL);
    } else if (is_local(refs[0]) && is_local(refs[1])) {
        text_printf(&advice->text, "Give each its own line: ");
        alignment_of_variables(advice, refs, ARRAY_SIZE(refs));
    } else {
        text_printf(&advice->text, "Align both to %u bytes where they are declared. ", advice->attempt.width);
    }
    say_copies(advice, conflict);
    return PATTERN_GLOBALS;
}

static enum pattern say_globals(struct advice *advice, const struct conflicts *conflicts)
{
    const struct memory_ref *refs[MOST_VARIABLES];
    size_t count = 0;
    bool has_stranger = false;
    VEC_EACH(conflict, &conflicts->list) {
        for (int side = 0; side < 2 && conflict->pattern == PATTERN_GLOBALS; side++) {
            const struct memory_ref *ref = side ? conflict->high : conflict->low;
            bool is_own = ref->is_variable && memory_ref_is_own(ref);
            bool is_new = is_own && ref->variable.alignment < advice->attempt.width && count < MOST_VARIABLES;
            for (size_t i = 0; i < count; i++)
                is_new &= refs[i]->variable.linked_address != ref->variable.linked_address;
            if (is_new)
                refs[count++] = ref;
            has_stranger |= !is_own;
        }
    }
    text_printf(&advice->text, has_stranger
                                   ? "the linker put data that is not the program's on the same line. So "
                                   : "the linker put separate variables on one line. So ");
    if (!count) {
        text_printf(&advice->text, "put the variable in a struct that fills whole lines. ");
        return PATTERN_GLOBALS;
    }
    text_printf(&advice->text, "give ");
    for (size_t i = 0; i < count; i++)
        text_printf(&advice->text, "%s`%s`", phrase_joint(i, count), refs[i]->variable.name);
    text_printf(&advice->text, " %s: ", count > 1 ? "lines of their own" : "its own line");
    alignment_of_variables(advice, refs, count);
    return PATTERN_GLOBALS;
}

/* " of `slots` at x.c:7", or nothing. */
static const char *phrase_array(const struct advice *advice, const struct conflict *conflict)
{
    const struct memory_ref *ref = conflict->high;
    const char *name = ref->is_variable ? ref->variable.name : ref->is_element ? ref->pointer : NULL;
    struct source_position declared = ref->is_variable ? ref->variable.declared : ref->pointer_declared;
    for (size_t i = 1; i < ref->path.count; i++) {
        const struct member *member = ref->path.steps[i - 1].member;
        if (member && member->name && ref->path.steps[i].from == conflict->array) {
            name = member->name;
            declared = member->declared;
        }
    }
    return name ? arena_printf(advice->naming->arena, " of `%s`%s", name, phrase_place(advice, declared))
                : "";
}

static bool is_divided_data(const struct naming *naming, const struct conflict *conflict)
{
    const struct type *type = conflict->type;
    if (type->kind != TYPE_LEAF || type->class == CLASS_LOCK || type->size > 2 * sizeof(uint64_t))
        return false;
    uint64_t count = conflict->array ? conflict->array->count : 0, threads = naming->evidence->thread_count;
    uint64_t contended = naming->finding->line_count * naming->line_size / MAX(type->size, 1);
    for (size_t i = 0; i < conflict->high->path.count; i++) {
        const struct type *outer = conflict->high->path.steps[i].from;
        count *= outer->kind == TYPE_ARRAY && outer != conflict->array ? MAX(outer->count, 1) : 1;
    }
    if (count && count <= 2 * threads)
        return false;
    return count > MOST_SLOTS || type_is_bytes(type) ||
           (naming->finding->line_count >= STRIPED_LINES && contended > 2 * threads);
}

static enum pattern say_division(struct advice *advice, const struct conflict *conflict)
{
    const struct naming *naming = advice->naming;
    const struct memory_ref *writer = conflict->high->access->writes ? conflict->high : conflict->low;
    const struct location *region = openmp_region(writer);
    text_printf(&advice->text, "threads take neighbouring elements%s, which are too many to pad. ",
                phrase_array(advice, conflict));
    struct editor editor = advice_editor(advice, writer);
    if (region && openmp_set_schedule(&editor, region, "schedule(static)"))
        text_printf(&advice->text, "Give each thread one long run of them: schedule(static)%s. ",
                    phrase_edit_places(advice, &editor, "schedule"));
    else if (region)
        text_printf(&advice->text,
                    "Give each thread long runs of them, with the `schedule` clause of the loop%s, or by how "
                    "it computes the index. ",
                    phrase_place(advice, (struct source_position){ region->file, region->line }));
    else
        text_printf(&advice->text,
                    "Divide the work%s so that each thread has long runs of them, or an array of its own. ",
                    phrase_code(advice, memory_ref_own_code(writer)));
    advice_take_edits(advice, &editor);
    bool reads = false;
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++)
        reads |= ref->access->writes && ref->access->reads && !(ref->access->atomic && ref->size == 1);
    if (!reads)
        text_printf(&advice->text, "If most writes store what is there already, test before writing. ");
    return PATTERN_INTERLEAVED;
}

/* Whether the finding shows one thread alone at some bytes. */
static bool is_private(const struct naming *naming, const struct memory_ref *ref)
{
    for (const struct memory_ref *other = naming->all_refs; other < naming->all_refs + naming->all_count;
         other++)
        if (other->address == ref->address && other->access->sharing != VERDICT_FALSE_SHARING)
            return false;
    return true;
}

static enum pattern say_elements(struct advice *advice, const struct conflict *conflict)
{
    if (is_divided_data(advice->naming, conflict))
        return say_division(advice, conflict);
    const struct naming *naming = advice->naming;
    if (advice->parties.is_handed_over) {
        text_printf(&advice->text,
                    "the elements%s pass from thread to thread. A line for each keeps neighbours apart, but "
                    "moves more lines "
                    "for the same data, so it may be slower. Time it, as `c2c fix` does: ",
                    phrase_array(advice, conflict));
        alignment_of_type(advice, conflict->high, conflict,
                          "the elements pass from thread to thread, and a line for each may be slower");
        return PATTERN_ELEMENTS;
    }
    text_printf(&advice->text, "give each element%s its own line: ", phrase_array(advice, conflict));
    alignment_of_type(advice, conflict->high, conflict, NULL);
    if (naming->finding->line_count >= STRIPED_LINES) {
        text_printf(&advice->text,
                    "If threads take the elements in turn, rather give each thread one long run of them. ");
    } else if (!memory_ref_is_lock(conflict->high) && !memory_ref_is_lock(conflict->low) &&
               is_private(naming, conflict->high)) {
        text_printf(&advice->text,
                    "If no other thread looks meanwhile, each can rather work on a local copy, and store it "
                    "once at the end%s. ",
                    openmp_is_used(naming) ? ", as a `reduction` clause does" : "");
    }
    return PATTERN_ELEMENTS;
}

/* From the heap log; or else the call of malloc that was seen to touch the line. */
static struct location find_allocation(const struct naming *naming, const struct memory_ref *ref)
{
    for (const struct memory_ref *other = naming->all_refs;
         !ref->block_size && other < naming->all_refs + naming->all_count; other++) {
        const struct finding_access *access = other->access;
        for (const struct finding_stack *stack = access->stacks; stack < access->stacks + access->stack_count;
             stack++)
            if (stack->frames[stack->caller].calls &&
                text_ends_with(stack->frames[stack->caller].calls, "alloc"))
                return stack->frames[stack->caller];
    }
    return ref->allocated_at;
}

static enum pattern say_blocks(struct advice *advice, const struct conflict *conflict)
{
    const struct naming *naming = advice->naming;
    const struct memory_ref *low = conflict->low, *high = conflict->high;
    bool certain = (low->block_size && high->block_size) || low->by_allocator || high->by_allocator;
    text_printf(&advice->text, certain ? "the allocator put two heap blocks on one line"
                                       : "two objects, probably separate heap blocks, lie on one line");
    if (conflict->type && (conflict->type->kind != TYPE_LEAF || conflict->type->class)) {
        text_printf(&advice->text, ". Give each its own: ");
        alignment_of_type(advice, type_equal(high->type, conflict->type) ? high : low, conflict, NULL);
        return PATTERN_BLOCKS;
    }
    const struct location *use = memory_ref_own_code(naming->heaviest);
    text_printf(&advice->text, "%s%s. Give each its own: ", use && use->function ? ", used" : "",
                phrase_code(advice, use));
    struct location allocation = find_allocation(naming, naming->heaviest);
    alignment_of_blocks(advice, naming->heaviest, &allocation);
    return PATTERN_BLOCKS;
}

static enum pattern say_count(struct advice *advice, const struct conflict *conflict)
{
    text_printf(
        &advice->text,
        "%s puts `%s` in one block with its reference count, which each copy of the pointer writes. Move "
        "it to the next line: ",
        conflict->high->language == LANGUAGE_RUST ? "Arc::new" : "make_shared", conflict->type->name);
    alignment_of_type(advice, conflict->high, conflict, NULL);
    text_printf(&advice->text, "Or pass the pointer by reference. ");
    return PATTERN_COUNT_AND_OBJECT;
}

static enum pattern say_held(struct advice *advice, const struct conflict *conflict)
{
    text_printf(&advice->text,
                "%s keeps `%s` beside its own state, which its users write. Move it to the next line: ",
                phrase_name(advice, conflict->low), conflict->type->name);
    alignment_of_type(advice, conflict->high, conflict, NULL);
    return PATTERN_LOCK_AND_DATA;
}

static enum pattern say_unnamed(struct advice *advice, const struct conflicts *conflicts)
{
    unsigned line_size = advice->naming->line_size;
    const struct conflict *first = conflicts->list.items;
    bool is_one_pair = conflicts->list.count > 0;
    VEC_EACH(other, &conflicts->list)
        is_one_pair &= other->low->access->offset == first->low->access->offset &&
                       other->high->access->offset == first->high->access->offset;
    if (is_one_pair)
        text_printf(&advice->text, "move %s and %s to different %u-byte lines, with padding or alignment. ",
                    phrase_name(advice, first->low), phrase_name(advice, first->high), line_size);
    else
        text_printf(&advice->text,
                    "give each thread's bytes a %u-byte line of their own, with padding or alignment. ",
                    line_size);
    say_copies(advice, first);
    return PATTERN_UNNAMED;
}

static enum pattern say_library(struct advice *advice, const struct conflict *conflict)
{
    text_printf(&advice->text,
                "%s and %s are fields of `%s`, a library's type, whose layout is not yours to change. Give "
                "each thread an "
                "object of its own, or use a type that keeps them apart. ",
                phrase_name(advice, conflict->low), phrase_name(advice, conflict->high),
                phrase_type(advice, conflict->type));
    return PATTERN_LIBRARY;
}

static enum pattern say_remedy(struct advice *advice, const struct conflict *conflict,
                               const struct conflicts *conflicts)
{
    if (conflict->members[0] && !memory_ref_owns(conflict->high, conflict->type) &&
        conflict->high->kind != OBJECT_KERNEL)
        return say_library(advice, conflict);
    if (conflict->members[0])
        return say_fields(advice, conflict, conflicts);
    switch (conflict->pattern) {
    case PATTERN_ELEMENTS:
        return say_elements(advice, conflict);
    case PATTERN_UNALIGNED:
        return say_type(advice, conflict);
    case PATTERN_GLOBALS:
        return conflict->high->kind == OBJECT_STACK && conflict->low->type && conflict->high->type
                   ? say_locals(advice, conflict)
                   : say_globals(advice, conflicts);
    case PATTERN_BLOCKS:
        return say_blocks(advice, conflict);
    case PATTERN_COUNT_AND_OBJECT:
        return say_count(advice, conflict);
    case PATTERN_LOCK_AND_DATA:
        return say_held(advice, conflict);
    default:
        return say_unnamed(advice, conflicts);
    }
}

static bool aligns(const struct conflict *conflict, const struct type *type)
{
    for (size_t i = 0; conflict->type && type && i < conflict->high->path.count; i++) {
        const struct type *outer = conflict->high->path.steps[i].from;
        if (type_equal(outer, conflict->type))
            break;
        if (type_equal(outer, type))
            return true;
    }
    return conflict->type && type_equal(conflict->type, type);
}

/* Whether the remedy for `other` ends a conflict too. Aligning a field aligns all that contains it. */
static bool covers(const struct conflict *other, const struct conflict *conflict)
{
    if (conflict->pattern == PATTERN_UNNAMED || (conflict->pattern == PATTERN_BLOCKS && !conflict->type))
        return other->pattern != PATTERN_UNNAMED || conflict->pattern == PATTERN_UNNAMED;
    if (conflict->pattern == PATTERN_GLOBALS)
        return other->pattern == PATTERN_GLOBALS;
    if (conflict->members[0])
        return other->members[0] && type_equal(other->type, conflict->type);
    return other->high->language == LANGUAGE_GO
               ? type_equal(other->type, conflict->type) && !other->members[0]
               : aligns(other, conflict->type);
}

enum pattern separation_advise(struct advice *advice)
{
    CLEANUP(conflicts_free) struct conflicts conflicts = conflicts_find(advice->naming);
    if (fortran_is_used(advice->naming->heaviest))
        return fortran_advise(advice, conflicts.list.items);
    VEC(const struct conflict *) chosen = { 0 };
    VEC_EACH(conflict, &conflicts.list) {
        bool is_covered = false;
        VEC_EACH(known, &chosen)
            is_covered |= covers(*known, conflict);
        if (is_covered)
            continue;
        size_t kept = 0;
        bool placed = false;
        VEC_EACH(known, &chosen) {
            bool replaced = covers(conflict, *known);
            if (!replaced || !placed)
                chosen.items[kept++] = replaced ? conflict : *known;
            placed |= replaced;
        }
        chosen.count = kept;
        if (!placed)
            VEC_PUSH(&chosen, conflict);
    }
    enum pattern pattern =
        chosen.count ? say_remedy(advice, chosen.items[0], &conflicts) : say_unnamed(advice, &conflicts);
    for (size_t i = 1; i < chosen.count; i++) {
        text_printf(&advice->text, "Also, ");
        say_remedy(advice, chosen.items[i], &conflicts);
    }
    VEC_FREE(&chosen);
    return pattern;
}
