#include "findings/findings.h"

#include "base/text.h"
#include "contention/locks.h"

#include <math.h>

enum {
    LISTED_THREADS = 3,
    /* Hardware gives stores no latency, so a line that is only written costs nothing. It is shown if it has
     * this share of the sampled stores. */
    STORES_ALONE_PERCENT = 10,
};

const struct label verdict_labels[VERDICT_COUNT] = {
    [VERDICT_FALSE_SHARING] = { "false-sharing", "False sharing" },
    [VERDICT_TRUE_SHARING] = { "true-sharing", "True sharing" },
    [VERDICT_MIXED] = { "mixed", "False and true sharing" },
    [VERDICT_UNKNOWN] = { "unknown", "Contention of unknown kind" },
};

const struct label object_kind_labels[OBJECT_KIND_COUNT] = {
    [OBJECT_UNKNOWN] = { "unknown", "unknown memory" },
    [OBJECT_GLOBAL] = { "global", "global" },
    [OBJECT_HEAP] = { "heap", "heap" },
    [OBJECT_STACK] = { "stack", "stack" },
    [OBJECT_SHARED] = { "shared", "shared memory" },
    [OBJECT_KERNEL] = { "kernel", "kernel" },
};

const struct label lock_cause_labels[LOCK_CAUSE_COUNT] = {
    [LOCK_TAKEN_OFTEN] = { "taken-often", "taken too often" },
    [LOCK_HOLDER_PREEMPTED] = { "holder-preempted", "its holder is kept from a CPU" },
    [LOCK_HELD_LONG] = { "held-long", "held too long" },
};

const struct label origin_labels[ORIGIN_COUNT] = {
    [ORIGIN_SAMPLED] = { "sampled", "sampled with their address" },
    [ORIGIN_REGISTERS] = { "registers", "with an address from registers" },
    [ORIGIN_INFERRED] = { "inferred", "with an inferred address" },
    [ORIGIN_NO_ACCESS] = { "no-access", "not at a memory access" },
    [ORIGIN_KERNEL] = { "kernel", "in the kernel" },
    [ORIGIN_NO_BINARY] = { "no-binary", "no binary" },
    [ORIGIN_GENERATED_CODE] = { "generated-code", "generated code" },
    [ORIGIN_LOST_REGISTER] = { "lost-register", "a lost register" },
    [ORIGIN_UNKNOWN_INSTRUCTION] = { "unknown-instruction", "an unknown instruction" },
};

double explanation_percent(const struct explanation *explanation, uint64_t cost)
{
    return explanation->cost ? 100 * (double)cost / (double)explanation->cost : 0;
}

/* Wilson's interval. */
struct percent_range explanation_range(const struct explanation *explanation, double percent)
{
    if (!explanation->effective_samples)
        return (struct percent_range){ percent, percent };
    double share = MIN(percent / 100, 1);
    double spread = 1.96 * 1.96 / (double)explanation->effective_samples;
    double middle = (share + spread / 2) / (1 + spread);
    double reach = sqrt(spread * share * (1 - share) + spread * spread / 4) / (1 + spread);
    return (struct percent_range){ 100 * MAX(middle - reach, 0), 100 * MIN(middle + reach, 1) };
}

const char *finding_verdict_words(const struct finding *finding)
{
    const char *pattern = finding->advice.pattern;
    bool is_lock = finding->lock.cause || (pattern && strcmp(pattern, LOCK_PATTERN_KEY) == 0);
    static const char *const in_kernel[VERDICT_COUNT] = {
        [VERDICT_FALSE_SHARING] = "False sharing in the kernel",
        [VERDICT_TRUE_SHARING] = "True sharing in the kernel",
        [VERDICT_MIXED] = "False and true sharing in the kernel",
        [VERDICT_UNKNOWN] = "Contention of unknown kind in the kernel",
    };
    bool is_kernels = finding->object.kind == OBJECT_KERNEL;
    if (is_lock && finding->verdict == VERDICT_TRUE_SHARING)
        return is_kernels ? "Contended lock in the kernel" : "Contended lock";
    return is_kernels ? in_kernel[finding->verdict] : verdict_labels[finding->verdict].words;
}

const struct finding_access *finding_costliest_access(const struct finding *finding)
{
    const struct finding_access *best = NULL;
    for (size_t i = 0; i < finding->access_count; i++)
        if (!best || finding->accesses[i].cost_percent > best->cost_percent)
            best = &finding->accesses[i];
    return best;
}

const char *finding_threads_summary(const struct finding_thread *threads, size_t count, struct arena *arena)
{
    if (!count)
        return "?";
    if (count > LISTED_THREADS)
        return arena_printf(arena, "%zu threads", count);
    CLEANUP(text_free) struct text list = { 0 };
    for (size_t i = 0; i < count; i++) {
        text_printf(&list, "%s", i ? ", " : "");
        if (threads[i].distinct_name)
            text_printf(&list, "%s", threads[i].name);
        else
            text_printf(&list, "%d", threads[i].tid);
    }
    return arena_strdup(arena, text_string(&list));
}

int finding_thread_compare(const void *left, const void *right)
{
    return COMPARE(((const struct finding_thread *)left)->tid, ((const struct finding_thread *)right)->tid);
}

/* A mean hides it in a long run. */
static bool has_grave_burst(const struct finding *finding, double min_percent)
{
    const uint64_t second = 1000000000;
    for (size_t i = 0; i < finding->burst_count; i++) {
        const struct finding_burst *burst = &finding->bursts[i];
        if (burst->to - burst->from >= second &&
            MAX(burst->cost_percent, burst->wait_percent) >= GRAVE_BURST * min_percent)
            return true;
    }
    return false;
}

bool explanation_admits(struct explanation *explanation, const struct finding *finding,
                        const struct explain_options *options)
{
    if (finding_importance(finding) < options->min_percent &&
        !has_grave_burst(finding, options->min_percent) &&
        !(finding->stores_alone && finding->store_percent >= MAX(options->min_percent, STORES_ALONE_PERCENT)))
        explanation->too_cheap++;
    else if (options->top && explanation->finding_count == options->top)
        explanation->past_top++;
    else
        return true;
    explanation->left_out_percent += finding->cost_percent;
    explanation->left_out_slow_path_percent += finding->lock.slow_path_percent;
    return false;
}

double explanation_busy_cpus(const struct explanation *explanation)
{
    bool known = explanation_cost_is_time(explanation) && explanation->duration;
    return known ? (double)explanation->cost / (double)explanation->duration : 0;
}

bool explanation_is_serialised(const struct explanation *explanation)
{
    return explanation->cpu_count > 1 && explanation->lock_wait > explanation->active_time / SERIALISED_PART;
}

void explanation_free(struct explanation *explanation)
{
    arena_free(&explanation->arena);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = *(const struct finding *const *)left;
    const struct finding *b = *(const struct finding *const *)right;
    int order = COMPARE(finding_importance(b), finding_importance(a));
    return order ? order : COMPARE(a, b);
}

void explanation_rank(struct explanation *explanation)
{
    size_t count = explanation->finding_count;
    AUTO_FREE const struct finding **order = xcalloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = &explanation->findings[i];
    sort(order, count, sizeof *order, compare_findings);
    explanation->findings = ARENA_NEW(&explanation->arena, struct finding, count);
    for (size_t i = 0; i < count; i++)
        explanation->findings[i] = *order[i];
}

void explanation_trim(struct explanation *explanation, const struct explain_options *options)
{
    explanation->min_percent =
        MAX(options->min_percent, explanation->too_cheap ? explanation->min_percent : 0);
    const struct finding *all = explanation->findings;
    size_t count = explanation->finding_count;
    explanation->findings = ARENA_NEW(&explanation->arena, struct finding, count);
    explanation->finding_count = 0;
    for (size_t i = 0; i < count; i++)
        if (explanation_admits(explanation, &all[i], options))
            explanation->findings[explanation->finding_count++] = all[i];
}

double explanation_hidden_share(const struct explanation *explanation)
{
    double share = explanation->too_cheap ? explanation->min_percent : 0;
    if (explanation->past_top && explanation->finding_count)
        share = MAX(share, finding_larger_share(&explanation->findings[explanation->finding_count - 1]));
    return share;
}

/* At one place, includes come first, then other whole lines, and a replacement last. */
static int edit_rank(const struct finding_edit *edit)
{
    return edit->range.length                   ? 3
           : strcmp(edit->kind, "include") == 0 ? 0
           : text_ends_with(edit->text, "\n")   ? 1
                                                : 2;
}

int finding_edit_compare(const struct finding_edit *a, const struct finding_edit *b)
{
    return COMPARE(a->file_hash, b->file_hash) ?: COMPARE(a->range.offset, b->range.offset) ?:
           COMPARE(edit_rank(a), edit_rank(b)) ?: strcmp(a->text, b->text);
}
