#include "fix/advice.h"

#include "findings/frames.h"
#include "fix/locks.h"
#include "fix/separation.h"

static const char *const pattern_keys[PATTERN_COUNT] = {
    [PATTERN_UNNAMED] = "unnamed-bytes",      [PATTERN_FIELDS] = "struct-fields",
    [PATTERN_READ_MOSTLY] = "read-mostly",    [PATTERN_LOCK_AND_DATA] = "lock-and-data",
    [PATTERN_ELEMENTS] = "array-elements",    [PATTERN_GLOBALS] = "neighbouring-globals",
    [PATTERN_BLOCKS] = "neighbouring-blocks", [PATTERN_UNALIGNED] = "padded-not-aligned",
    [PATTERN_LOCK] = "contended-lock",        [PATTERN_COUNTER] = "contended-counter",
    [PATTERN_FLAG] = "contended-flag",        [PATTERN_UNKNOWN] = "unknown",
};

static struct source_position declaration_of(const struct memory_ref *ref)
{
    for (size_t i = ref->type ? ref->path.count : 0; i-- > 0;)
        if (ref->path.steps[i].member && ref->path.steps[i].member->declared.line)
            return ref->path.steps[i].member->declared;
    return ref->is_variable ? ref->variable.declared : (struct source_position){ 0 };
}

static bool is_reference_count(const struct memory_ref *ref)
{
    static const char *const counters[] = { "_Sp_counted_base", "__shared_count", "__shared_weak_count",
                                            "ArcInner" };
    for (size_t i = 0; ref->type && ref->access->atomic && i < ARRAY_SIZE(counters); i++)
        if (strstr(ref->type->name, counters[i]) && ref->address - ref->start < 2 * sizeof(uint64_t))
            return true;
    return false;
}

/* Advice on the bytes that are shared. */
static enum pattern share_less(struct advice *advice)
{
    const struct naming *naming = advice->naming;
    const struct memory_ref *ref = NULL;
    for (const struct memory_ref *other = naming->refs; other < naming->refs + naming->count; other++) {
        bool shared =
            other->access->sharing == VERDICT_TRUE_SHARING || other->access->sharing == VERDICT_MIXED;
        if (shared &&
            (!ref || other->share + memory_ref_is_lock(other) > ref->share + memory_ref_is_lock(ref)))
            ref = other;
    }
    ref = ref ? ref : naming->heaviest;
    const char *name = phrase_name(advice, ref);
    const char *where = phrase_place(advice, declaration_of(ref));
    if (memory_ref_is_lock(ref)) {
        locks_advise(advice, name, where);
        return PATTERN_LOCK;
    }
    if (is_reference_count(ref)) {
        text_printf(&advice->text,
                    "threads copy and drop one shared pointer, and each time write its reference count %s. "
                    "Pass it by reference, or let each thread keep one copy for as long as it works. ",
                    name);
        return PATTERN_COUNTER;
    }
    if (splits_has_several_writers(naming, ref)) {
        text_printf(
            &advice->text,
            "several threads write %s%s itself, which padding cannot change. Give each thread its own copy, "
            "on a line of its own, and combine them when they are read; or gather changes in a local "
            "variable, and apply them in batches. ",
            name, where);
        return PATTERN_COUNTER;
    }
    text_printf(
        &advice->text,
        "one thread writes %s%s while others read it, which padding cannot change. Write it less often, and "
        "only when it changes; or let the readers keep a copy, and look less often. ",
        name, where);
    return PATTERN_FLAG;
}

static enum pattern advise(struct advice *advice)
{
    const struct naming *naming = advice->naming;
    enum verdict verdict = naming->finding->verdict;
    if (verdict == VERDICT_UNKNOWN) {
        text_printf(&advice->text,
                    "the samples show that the line moves between CPUs, but not who writes which "
                    "bytes. Record for longer, with stores and every process that uses it "
                    "(c2c record -a); --sampler timer shows writers too. ");
        return PATTERN_UNKNOWN;
    }
    if (verdict == VERDICT_TRUE_SHARING) {
        enum pattern pattern = share_less(advice);
        return separation_advise_locks(advice) ? PATTERN_LOCK_AND_DATA : pattern;
    }
    enum pattern pattern = separation_advise(advice);
    if (verdict == VERDICT_MIXED) {
        text_printf(&advice->text, "That leaves the true sharing: ");
        share_less(advice);
    }
    return pattern;
}

/* How to learn what this recording could not tell. */
static const char *suggest_more(const struct naming *naming)
{
    const struct memory_ref *ref = naming->heaviest;
    const struct finding_stack *stack = ref->access->stacks;
    const struct location *code = &ref->access->code;
    bool in_library =
        frames_first_own(stack->frames, stack->frame_count) == stack->frame_count && code->function;
    CLEANUP(text_free) struct text more = { 0 };
    if (memory_ref_is_lock(ref) && naming->finding->verdict != VERDICT_FALSE_SHARING)
        locks_say_unseen(naming, &more);
    const struct sampler *sampler = &naming->evidence->trace->sampler;
    if (in_library && !sampler->has_whole_chains)
        text_printf(&more, "Record with -g to see who calls %s. ", code->function);
    if (ref->kind == OBJECT_KERNEL && !ref->type)
        text_printf(&more, "For names, give the kernel with its debug information: --vmlinux FILE. ");
    else if (!ref->has_code && code->binary)
        text_printf(&more, "The binary %s was not found: for names, give its directory with --symfs. ",
                    code->binary);
    else if (!ref->type && (ref->is_variable || (!code->file && !in_library)))
        text_printf(&more, "For names, build %s with -g, or install its debug package. ",
                    ref->is_variable ? ref->variable.image->name
                    : code->binary   ? code->binary
                                     : "the program");
    if (ref->kind == OBJECT_HEAP && !naming->evidence->trace->heap && ref->language != LANGUAGE_GO)
        text_printf(&more, "Record with --heap to see where it was allocated. ");
    return more.length ? arena_strndup(naming->arena, more.chars, more.length - 1) : NULL;
}

void advice_give(const struct naming *naming)
{
    struct arena *arena = naming->arena;
    struct advice advice = { naming };
    enum pattern pattern = advise(&advice);
    if (naming->heaviest->language == LANGUAGE_C && strstr(text_string(&advice.text), "alignas"))
        text_printf(&advice.text, "(alignas is in <stdalign.h>.) ");
    naming->finding->advice = (struct finding_advice){
        .pattern = pattern_keys[pattern],
        .text = arena_strndup(arena, advice.text.chars, advice.text.length - 1),
        .edits = arena_copy(arena, advice.edits.items, advice.edits.count * sizeof *advice.edits.items),
        .edit_count = advice.edits.count,
        .more = suggest_more(naming),
    };
    text_free(&advice.text);
    VEC_FREE(&advice.edits);
}
