#include "fix/advice.h"

#include "fix/kernel.h"
#include "fix/library_advice.h"
#include "fix/locks.h"
#include "fix/queue.h"
#include "fix/runtimes/runtimes.h"
#include "fix/separation.h"

enum {
    LARGE_STACK_BYTES = 4096,
    OWN_COST_PERCENT = 10, /* that one atomic update and its undoing can take of the shortest system call */
};

static struct source_position declaration_of(const struct memory_ref *ref)
{
    for (size_t i = ref->type ? ref->path.count : 0; i-- > 0;)
        if (ref->path.steps[i].member && ref->path.steps[i].member->declared.line)
            return ref->path.steps[i].member->declared;
    return ref->is_variable ? ref->variable.declared : (struct source_position){ 0 };
}

/* Among the accesses that are truly shared, the heaviest of those that a library or an idiom explains. */
static const struct memory_ref *find_known_use(const struct naming *naming, const struct memory_ref *main)
{
    const struct memory_ref *best = NULL;
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++)
        if ((ref == main || memory_ref_inseparable(ref, main)) && (!best || ref->share > best->share) &&
            memory_ref_library_use(ref))
            best = ref;
    return best;
}

/* Advice on the bytes that are shared. */
static enum pattern share_less(struct advice *advice)
{
    const struct naming *naming = advice->naming;
    const struct memory_ref *ref = advice->parties.shared;
    const struct memory_ref *known = find_known_use(naming, ref);
    if (known && naming->finding->lock.cause < LOCK_HELD_LONG) {
        library_advise(advice, known, memory_ref_library_use(known));
        return memory_ref_library_use(known)->pattern;
    }
    const char *name = phrase_name(advice, ref);
    const char *where = phrase_place(advice, declaration_of(ref));
    if (memory_ref_is_lock(ref)) {
        locks_advise(advice, name, where);
        return PATTERN_LOCK;
    }
    if (advice->parties.is_handed_over || queue_holds(ref))
        return queue_advise(advice, name, where);
    if (advice->parties.is_rivalled) {
        text_printf(
            &advice->text,
            "several threads write %s%s itself, which padding cannot change. Give each thread its own copy, "
            "on a line of its own, and combine them when they are read; or gather changes in a local "
            "variable, and apply them in batches. ",
            name, where);
        return PATTERN_COUNTER;
    }
    text_printf(&advice->text,
                "%s, which padding cannot change. Write it less often, and "
                "only when it changes; or let the readers keep a copy, and look less often. ",
                phrase_one_writer(advice, "thread", arena_printf(naming->arena, "%s%s", name, where)));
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
    /* Whoever gives the kernel's source works on the kernel. */
    bool is_kernels = naming->heaviest->kind == OBJECT_KERNEL;
    bool has_source = is_kernels && naming->heaviest->type && naming->heaviest->type->declared.file &&
                      sources_read(advice->sources, naming->heaviest->type->declared.file)->text;
    if (is_kernels && !(has_source && verdict != VERDICT_TRUE_SHARING) && kernel_advise(advice))
        return PATTERN_KERNEL;
    if (is_kernels && !has_source)
        text_printf(&advice->text, "c2c knows no way around this for an application, but to make these calls "
                                   "less often. In the kernel, ");
    const struct library_use *library = naming->library ?: library_infer_use(naming);
    if (library) {
        library_advise(advice, naming->heaviest, library);
        return library->pattern;
    }
    if (naming->is_foreign)
        return library_advise_unknown(advice, naming->heaviest);
    if (verdict == VERDICT_TRUE_SHARING)
        return share_less(advice);
    enum pattern pattern = separation_advise(advice);
    if (verdict == VERDICT_MIXED) {
        text_printf(&advice->text, "That leaves the true sharing: ");
        share_less(advice);
    }
    return pattern;
}

/* The option that would show the callers of a library, or NULL if it was given. A library without frame
 * pointers can be unwound only from a copy of the stack. */
static const char *option_for_callers(const struct trace *trace)
{
    uint32_t stack_bytes = 0;
    VEC_EACH(event, &trace->recording->events)
        if (event->attr.sample_type & PERF_SAMPLE_STACK_USER)
            stack_bytes = MAX(stack_bytes, event->attr.sample_stack_user);
    if (stack_bytes)
        return stack_bytes < LARGE_STACK_BYTES ? "--call-graph dwarf" : NULL;
    return trace->sampler.has_whole_chains ? NULL : "-g";
}

/* How to learn what this recording could not tell. */
static void suggest_more(struct advice *advice)
{
    const struct naming *naming = advice->naming;
    const struct memory_ref *ref = naming->heaviest;
    const struct location *code = &ref->access->code;
    const struct trace *trace = naming->evidence->trace;
    const struct location *own = memory_ref_own_code(ref);
    const struct image *image = ref->is_variable ? ref->variable.image
                                : own            ? target_image(trace->target, own->image)
                                                 : ref->code.image;
    bool lacks_names = !ref->type && !naming->is_foreign && image &&
                       !symbols_build(trace->symbols, (struct place){ image }).has_debug_info;
    if (naming->finding->lock.cause ||
        (memory_ref_is_lock(ref) && naming->finding->verdict != VERDICT_FALSE_SHARING))
        locks_say_unseen(naming, &advice->more);
    if (!own && ref->kind != OBJECT_KERNEL && code->function && option_for_callers(trace))
        text_printf(&advice->more, "Record with %s to see who calls %s. ", option_for_callers(trace),
                    code->function);
    if (ref->kind == OBJECT_KERNEL && trace->sampler.cost_is_time && !naming->finding->lock.cause &&
        naming->finding->cost_percent < OWN_COST_PERCENT)
        text_printf(&advice->more,
                    "What a fix would save is too small to tell from this: the cost includes what "
                    "atomic updates take without any rival. ");
    if (ref->kind == OBJECT_KERNEL && lacks_names)
        text_printf(&advice->more, "For names, give the kernel with its debug information: --vmlinux FILE. ");
    else if (!ref->has_code && code->binary)
        text_printf(&advice->more,
                    "The binary %s was not found: for names, give its directory with --symfs. ",
                    code->binary);
    else if (lacks_names && (own || ref->is_variable))
        text_printf(&advice->more, "For names, build %s with -g, or install its debug package. ",
                    image->name);
    if (ref->kind == OBJECT_HEAP && !trace->heap && ref->language != LANGUAGE_GO && !naming->is_foreign &&
        !advice->edits.count)
        text_printf(&advice->more, "Record with --heap to see where it was allocated. ");
}

static const char *sentences(const struct advice *advice, const struct text *text)
{
    AUTO_FREE char *brief = text_with_brief_types(text_string(text));
    return *brief ? arena_strndup(advice->naming->arena, brief, strlen(brief) - 1) : NULL;
}

static struct finding_edit *kept_edits(const struct advice *advice)
{
    return arena_copy(advice->naming->arena, advice->edits.items,
                      advice->edits.count * sizeof *advice->edits.items);
}

static void advice_free(struct advice *advice)
{
    text_free(&advice->text);
    text_free(&advice->more);
    VEC_FREE(&advice->edits);
}

/* "queue.h: `taken` and `sent` on lines of their own". The edits of uses and includes go without saying. */
static const char *summarise(const struct advice *advice)
{
    VEC(const struct finding_edit *) named = { 0 };
    VEC_EACH(edit, &advice->edits)
        if (edit_is_declaration(edit))
            VEC_PUSH(&named, edit);
    const struct finding_edit *first = named.count ? *named.items : advice->edits.items;
    CLEANUP(text_free) struct text text = { 0 };
    text_printf(&text, "%s: ", text_basename(first->file));
    for (size_t i = 0; i < named.count; i++) {
        AUTO_FREE char *name = text_brief_type(named.items[i]->name);
        text_printf(&text, "%s`%s`", phrase_joint(i, named.count), name);
    }
    first = named.count ? first : &advice->edits.items[advice->edits.count - 1];
    text_add(&text, named.count > 1 ? " on lines of their own"
                    : named.count   ? " on a line of its own"
                                    : first->insert ?: "larger blocks");
    VEC_FREE(&named);
    return arena_strdup(advice->naming->arena, text_string(&text));
}

static void add_candidate(const struct advice *given, struct attempt attempt, struct finding_advice *result)
{
    CLEANUP(advice_free) struct advice advice = { given->naming, given->sources, attempt, given->parties };
    advise(&advice);
    bool is_new = !result->candidate_count || result->candidates->edit_count != advice.edits.count;
    for (size_t i = 0; i < advice.edits.count; i++) {
        if (!advice.edits.items[i].text)
            return;
        is_new = is_new || edit_hash(&result->candidates->edits[i]) != edit_hash(&advice.edits.items[i]);
    }
    if (advice.edits.count && is_new)
        result->candidates[result->candidate_count++] =
            (struct finding_candidate){ summarise(&advice), kept_edits(&advice), advice.edits.count,
                                        advice.doubt, attempt.width };
}

static void add_candidates(const struct advice *given, struct finding_advice *result)
{
    unsigned width = given->attempt.width;
    const struct attempt attempts[] = { { width }, { width, true }, { 2 * width, true } };
    result->candidates = ARENA_NEW(given->naming->arena, struct finding_candidate, ARRAY_SIZE(attempts));
    for (size_t i = 0; i < ARRAY_SIZE(attempts); i++)
        add_candidate(given, attempts[i], result);
}

void advice_give(const struct naming *naming, const struct managed *managed, struct adviser *adviser)
{
    CLEANUP(advice_free)
    struct advice advice = { naming, &adviser->sources, { naming->line_size }, parties_find(naming) };
    bool is_runtimes_lock = !managed->names_locks && locks_advise_runtime(&advice);
    bool is_native = managed->kind == MANAGED_NOT && !is_runtimes_lock;
    enum pattern pattern = is_runtimes_lock ? PATTERN_LOCK
                           : is_native      ? advise(&advice)
                                            : managed_advise(&advice, managed);
    if (is_native)
        suggest_more(&advice);
    naming->finding->advice = (struct finding_advice){
        .pattern = pattern_labels[pattern].key,
        .text = sentences(&advice, &advice.text),
        .edits = kept_edits(&advice),
        .edit_count = advice.edits.count,
        .left_out = advice.left_out,
        .more = sentences(&advice, &advice.more),
    };
    if (is_native && adviser->lists_candidates)
        add_candidates(&advice, &naming->finding->advice);
}

void adviser_free(struct adviser *adviser)
{
    sources_free(&adviser->sources);
}
