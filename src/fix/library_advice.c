#include "fix/library_advice.h"

#include "decode/locks/functions.h"
#include "findings/frames.h"
#include "fix/openmp.h"
#include "symbols/ownership.h"

enum {
    MOST_CALLS = 256 /* that are decoded in search of a caller */
};

static const struct location *find_caller(const struct naming *naming, const struct memory_ref *ref)
{
    const struct location *caller = memory_ref_own_code(ref);
    for (size_t i = 0; !caller && i < naming->count; i++)
        caller = memory_ref_own_code(&naming->refs[i]);
    return caller;
}

static bool leads_to(const char *function, const struct library_use *use)
{
    const struct library_use *entered = libraries_find_entry(function);
    return entered && (use ? entered == use : entered->is_private);
}

/* A large frame, such as printf's, hides its caller from a short copy of the stack. But samples elsewhere in
 * the library show which of the user's calls lead there. NULL unless they agree. `use` may be NULL, for any
 * of the library's private data. */
static const struct location *infer_caller(const struct naming *naming, const struct memory_ref *ref,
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
        if (site->place.image != ref->code.image || depth == site->caller_count || known == MOST_CALLS ||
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
        text_printf(&advice->text, "%s",
                    phrase_call(advice, caller ?: infer_caller(advice->naming, ref, use), !caller));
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
    const struct location *caller = infer_caller(naming, ref, NULL);
    return caller ? libraries_find_entry(caller->calls) : NULL;
}

void library_advise_unknown(struct advice *advice, const struct memory_ref *ref)
{
    text_printf(
        &advice->text,
        "threads share data that is private to a library%s. Its layout is not yours to change, so call it "
        "less often, or use a form of the call that takes a state for each thread. ",
        phrase_call(advice, find_caller(advice->naming, ref), false));
}
