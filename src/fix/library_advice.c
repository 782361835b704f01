#include "fix/library_advice.h"

#include "decode/locks/functions.h"
#include "findings/frames.h"
#include "findings/library_calls.h"
#include "fix/openmp.h"
#include "symbols/ownership.h"

enum {
    MOST_CALLS = 256, /* that are decoded in search of a caller */
    LISTED_TAKERS = 3,
};

static const struct location *find_caller(const struct naming *naming, const struct memory_ref *ref)
{
    const struct location *caller = memory_ref_own_code(ref);
    for (size_t i = 0; !caller && i < naming->count; i++)
        caller = memory_ref_own_code(&naming->refs[i]);
    return caller;
}

static const struct library_use any_use;

static bool leads_to(const char *function, const struct library_use *use)
{
    if (use == &any_use)
        return function;
    const struct library_use *entered = libraries_find_entry(function);
    return entered && (use ? entered == use : entered->is_private);
}

/* A large frame, such as printf's, hides its caller from a short copy of the stack. But samples elsewhere in
 * the library show which of the user's calls lead there. NULL unless they agree. `use` may be NULL, for any
 * of the library's private data, or `any_use`. */
static const struct location *infer_caller(const struct naming *naming, const struct image *image,
                                           const struct library_use *use)
{
    struct symbols *symbols = naming->evidence->trace->symbols;
    CLEANUP(table_free) struct table seen = { 0 };
    const struct location *found = NULL;
    VEC_EACH(site, &naming->evidence->sites) {
        size_t depth = 0, known = seen.count;
        while (depth < site->caller_count && site->callers[depth].image == site->place.image)
            depth++;
        struct callee callee;
        if (site->place.image != image || depth == site->caller_count || known == MOST_CALLS ||
            table_add_word(&seen, site->callers[depth].offset) < known ||
            !names_callee(symbols, site->callers[depth], &callee) || !leads_to(callee.imported, use))
            continue;
        struct location *frames;
        size_t count = frames_unfold(symbols, &site->place, site->callers, depth + 1, naming->arena, &frames);
        size_t own = frames_first_own(frames, count);
        if (own < count && found && frames_hash_source(0, found) != frames_hash_source(0, &frames[own]))
            return NULL;
        found = own < count ? &frames[own] : found;
    }
    return found;
}

static const char *phrase_call(const struct advice *advice, const struct location *caller, bool is_inferred)
{
    if (!caller || !caller->function)
        return "";
    const char *how =
        caller->calls ? arena_printf(advice->naming->arena, "through `%s`", caller->calls) : "used";
    return arena_printf(advice->naming->arena, ", %s%s%s", is_inferred ? "probably " : "", how,
                        phrase_code(advice, caller));
}

void library_advise(struct advice *advice, const struct memory_ref *ref, const struct library_use *use)
{
    const struct location *caller = find_caller(advice->naming, ref), *region = openmp_region(ref);
    struct editor editor = advice_editor(advice, ref);
    text_printf(&advice->text, "threads share %s", use->noun);
    if (ref->access->label && (memory_ref_is_own(ref) || ref->pointer))
        text_printf(&advice->text, ", %s",
                    memory_ref_is_own(ref) ? phrase_name(advice, ref)
                                           : arena_printf(advice->naming->arena, "`%s`", ref->pointer));
    if (use->pattern == PATTERN_SCHEDULE && region &&
        openmp_set_schedule(&editor, region, "schedule(guided)"))
        text_printf(&advice->text, ", because of the `schedule` clause%s",
                    phrase_edit_places(advice, &editor, "schedule"));
    else if (use->pattern == PATTERN_SCHEDULE && region)
        text_printf(&advice->text, ", because of the `schedule` clause of the loop%s",
                    phrase_place(advice, (struct source_position){ region->file, region->line }));
    else
        text_printf(
            &advice->text, "%s",
            phrase_call(advice, caller ?: infer_caller(advice->naming, ref->code.image, use), !caller));
    text_printf(&advice->text, ". %s ", use->advice);
    advice_take_edits(advice, &editor);
}

const struct library_use *library_infer_use(const struct naming *naming)
{
    const struct memory_ref *ref = naming->heaviest;
    const char *function = ref->access->code.function;
    if (ref->type || ref->is_variable || !ref->code.image || !ownership_is_system_image(ref->code.image) ||
        find_caller(naming, ref) || (function && lock_function_role(function) != FUNCTION_SLOW_PATH))
        return NULL;
    const struct location *caller = infer_caller(naming, ref->code.image, NULL);
    return caller ? libraries_find_entry(caller->calls) : NULL;
}

struct library_taker {
    uint64_t key;
    const struct location *frame;
    double cost;
};

static int compare_takers(const void *left, const void *right)
{
    const struct library_taker *a = left, *b = right;
    return COMPARE(b->cost, a->cost) ?: strcmp(a->frame->function, b->frame->function);
}

/* Lists the library's functions that make most of the accesses. Returns its image, if a stack shows that. */
static const struct image *say_takers(struct advice *advice)
{
    const struct naming *naming = advice->naming;
    const struct image *image = NULL;
    CLEANUP(table_free) struct table takers = { 0 };
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++) {
        const struct finding_access *access = ref->access;
        for (const struct finding_stack *stack = access->stacks; stack < access->stacks + access->stack_count;
             stack++) {
            struct library_call call = library_call_of(stack->frames, stack->frame_count);
            if (!call.library || strcmp(call.library, naming->library_name) != 0)
                continue;
            image = target_image(naming->evidence->trace->target, call.image);
            if (!call.taker)
                continue;
            struct library_taker *taker =
                TABLE_GET(&takers, struct library_taker, &(uint64_t){ hash_text(0, call.taker->function) });
            taker->frame = call.taker;
            taker->cost += (double)stack->cost;
        }
    }
    sort(takers.entries, takers.count, sizeof(struct library_taker), compare_takers);
    size_t count = MIN(takers.count, (size_t)LISTED_TAKERS);
    for (size_t i = 0; i < count; i++)
        text_printf(&advice->text, "%s`%s`", i ? phrase_joint(i, count) : ", mostly in ",
                    TABLE_AT(&takers, struct library_taker, i)->frame->function);
    return image;
}

enum pattern library_advise_unknown(struct advice *advice, const struct memory_ref *ref)
{
    const struct naming *naming = advice->naming;
    const struct location *caller = find_caller(naming, ref);
    bool is_lock =
        memory_ref_is_lock(advice->parties.shared) && naming->finding->verdict != VERDICT_FALSE_SHARING;
    text_printf(&advice->text,
                is_lock ? "threads compete for a lock inside %s" : "threads share data that is private to %s",
                naming->library_name ?: "a library");
    const struct image *image = naming->library_name ? say_takers(advice) : NULL;
    text_printf(
        &advice->text, "%s. %s",
        phrase_call(advice, caller || !image ? caller : infer_caller(naming, image, &any_use), !caller),
        is_lock ? "Call it less often, give each thread a state or a context of its own, or look for an "
                  "option that "
                  "turns off what the lock guards. "
                : "Its layout is not yours to change, so call it less often, or use a form of the call that "
                  "takes a "
                  "state for each thread. ");
    return is_lock ? PATTERN_LOCK : PATTERN_LIBRARY;
}
