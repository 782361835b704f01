#include "base/parallel.h"
#include "base/text.h"
#include "findings/naming.h"

#include <math.h>
#include <stdatomic.h>

enum {
    MIN_LINE_VISITS = 3,
    /* Where snoops confirm it, less overlap will do. */
    MIN_SNOOPS = 2,
    MIN_CONFIRMED_LINE_SAMPLES = 20,
    /* Hardware gives stores no latency, so a line that is only written costs nothing. It is shown if it has
     * this share of the sampled stores. */
    STORES_ALONE_PERCENT = 10,
    JUDGING_BATCH = 16,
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

const struct finding_access *finding_costliest_access(const struct finding *finding)
{
    const struct finding_access *best = NULL;
    for (size_t i = 0; i < finding->access_count; i++)
        if (!best || finding->accesses[i].cost_percent > best->cost_percent)
            best = &finding->accesses[i];
    return best;
}

struct judging {
    struct evidence *evidence;
    atomic_size_t next;
};

static void judge_some(void *context, unsigned worker)
{
    struct judging *judging = context;
    struct evidence *evidence = judging->evidence;
    for (size_t first; (first = atomic_fetch_add(&judging->next, JUDGING_BATCH)) < evidence->suspects.count;)
        for (size_t i = first; i < MIN(first + JUDGING_BATCH, evidence->suspects.count); i++)
            contention_judge(evidence, &evidence->suspects.items[i]);
}

static bool has_enough_samples(const struct group *group)
{
    const struct judgement *judgement = &group->judgement;
    const struct suspect *best = group->lines.items[0];
    /* Among many lines of a few samples each, some meet by chance. One at least must show it by itself. */
    if (overlap_is_certain(judgement->overlap) && best->judgement.overlap.visits >= MIN_LINE_VISITS)
        return true;
    return judgement->snoops >= MIN_SNOOPS && best->touch_count >= MIN_CONFIRMED_LINE_SAMPLES;
}

static struct finding outline(const struct evidence *evidence, const struct group *group,
                              const struct explanation *explanation)
{
    const struct judgement *judgement = &group->judgement;
    struct finding finding = {
        .samples = judgement->total.samples,
        .cost = judgement->total.cost,
        .cost_percent = explanation_percent(explanation, judgement->total.cost),
        .inferred_percent = explanation_percent(explanation, judgement->inferred_cost),
        .snoops = judgement->snoops,
        .remote_snoops = judgement->remote_snoops,
        .line_count = group->lines.count,
        .address = group->lines.items[0]->address,
    };

    if (evidence->trace->sampler.stores_are_free && evidence->stores)
        finding.store_percent = 100 * (double)judgement->stores / (double)evidence->stores;
    return finding;
}

static bool is_costly(const struct finding *finding, double min_percent)
{
    return finding->cost_percent >= min_percent ||
           (finding->stores_alone && finding->store_percent >= MAX(min_percent, STORES_ALONE_PERCENT));
}

static void fill_findings(struct explanation *explanation, const struct evidence *evidence,
                          const struct groups *groups, const struct explain_options *options)
{
    VEC(struct finding) findings = { 0 };
    VEC(struct witness *) witnesses = { 0 };
    explanation->too_few_samples = evidence->lone_snoops;
    VEC_EACH(group, &groups->list) {
        struct finding finding = outline(evidence, group, explanation);
        finding.stores_alone = !finding.cost && finding.store_percent > 0;
        if (!has_enough_samples(group)) {
            explanation->too_few_samples++;
        } else if (!is_costly(&finding, options->min_percent)) {
            explanation->too_cheap++;
        } else if (options->top && findings.count == options->top) {
            explanation->past_top++;
        } else {
            VEC_PUSH(&witnesses, describe_group(evidence, group, explanation, &finding));
            VEC_PUSH(&findings, finding);
        }
    }
    explanation->findings =
        arena_copy(&explanation->arena, findings.items, findings.count * sizeof *findings.items);
    explanation->finding_count = findings.count;
    naming_run(evidence, explanation, witnesses.items);
    VEC_EACH(list, &witnesses)
        free(*list);
    VEC_FREE(&witnesses);
    VEC_FREE(&findings);
}

static const char *recorded_command(const struct features *features, struct arena *arena)
{
    size_t first = 0;
    for (size_t i = features->command_line.count; i-- > 0;)
        if (strcmp(features->command_line.items[i], "--") == 0)
            first = i + 1;
    CLEANUP(text_free) struct text command = { 0 };
    for (size_t i = first; i < features->command_line.count; i++)
        text_printf(&command, "%s%s", i > first ? " " : "", features->command_line.items[i]);
    AUTO_FREE char *printable = text_printable(text_string(&command));
    return *printable ? arena_strdup(arena, printable) : NULL;
}

static void fill_heading(struct explanation *explanation, const struct evidence *evidence)
{
    const struct trace *trace = evidence->trace;
    AUTO_FREE char *source = text_printable(trace->recording->name);
    explanation->source = arena_strdup(&explanation->arena, source);
    explanation->command = recorded_command(&trace->recording->features, &explanation->arena);
    explanation->sampler = trace->sampler.name;
    explanation->cost_unit = evidence->count_samples ? "samples" : trace->sampler.cost_unit;
    explanation->cost_words = evidence->count_samples ? "samples" : trace->sampler.cost_words;
    explanation->snoop_words = trace->sampler.snoop_words;
    explanation->line_size = evidence->line_size;
}

static void note_blind_spots(const struct trace *trace, const struct explanation *explanation)
{
    if (!explanation->samples && !filter_is_empty(&trace->options->filter))
        notes_add(trace->notes, NOTE_WARNING, "%s: no samples pass the filters", trace->recording->name);
    if (!trace->sampler.has_times)
        notes_add(trace->notes, NOTE_WARNING,
                  "%s: the samples have no times, so threads that used a line one after the other look "
                  "contended too",
                  trace->recording->name);
    if (!trace->sampler.has_stores)
        notes_add(trace->notes, NOTE_INFO,
                  "%s: only loads were sampled, so a thread that only stores is not seen",
                  trace->recording->name);
}

static void copy_notes(struct explanation *explanation, const struct notes *notes)
{
    explanation->notes = ARENA_NEW(&explanation->arena, const char *, notes->list.count);
    for (size_t i = 0; i < notes->list.count; i++)
        if (notes->list.items[i].level != NOTE_DETAIL)
            explanation->notes[explanation->note_count++] =
                arena_strdup(&explanation->arena, notes->list.items[i].text);
}

static void evidence_free(struct evidence *evidence)
{
    VEC_FREE(&evidence->suspects);
    hot_code_free(&evidence->hot_code);
    free(evidence->touches);
    VEC_FREE(&evidence->sites);
    arena_free(&evidence->arena);
}

bool explanation_make(struct explanation *explanation, struct trace *trace,
                      const struct explain_options *options, struct error *error)
{
    CLEANUP(evidence_free) struct evidence evidence = { trace, trace->line_size << options->double_lines };
    if (!trace_require_addresses(trace, error) || !survey_run(&evidence, explanation, error) ||
        !touches_gather(&evidence, error))
        return false;
    parallel_run(trace->jobs, judge_some, &(struct judging){ &evidence });
    reuse_clear(&evidence);
    CLEANUP(groups_free) struct groups groups = { 0 };
    groups_make(&groups, &evidence);

    fill_heading(explanation, &evidence);
    explanation->min_percent = options->min_percent;
    fill_findings(explanation, &evidence, &groups, options);
    hot_code_list(&evidence.hot_code, trace->symbols, explanation);
    note_blind_spots(trace, explanation);
    copy_notes(explanation, trace->notes);
    return true;
}

void explanation_free(struct explanation *explanation)
{
    arena_free(&explanation->arena);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = *(const struct finding *const *)left;
    const struct finding *b = *(const struct finding *const *)right;
    int order = COMPARE(b->cost_percent, a->cost_percent);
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
    for (size_t i = 0; i < count; i++) {
        if (!is_costly(&all[i], options->min_percent))
            explanation->too_cheap++;
        else if (options->top && explanation->finding_count == options->top)
            explanation->past_top++;
        else
            explanation->findings[explanation->finding_count++] = all[i];
    }
}

double explanation_hidden_share(const struct explanation *explanation)
{
    double share = explanation->too_cheap ? explanation->min_percent : 0;
    if (explanation->past_top && explanation->finding_count)
        share = MAX(share, finding_share(&explanation->findings[explanation->finding_count - 1]));
    return share;
}
