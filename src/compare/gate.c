#include "compare/gate.h"

#include "base/text.h"
#include "findings/account/account.h"
#include "findings/blindness.h"

#include <fnmatch.h>

void gate_free(struct gate *gate)
{
    VEC_FREE(&gate->ignored);
}

/* A name may hold brackets and stars itself, and a C++ function may be named without its parameters. */
static bool is_ignored_name(const struct gate *gate, const char *name)
{
    for (size_t i = 0; name && i < gate->ignored.count; i++) {
        const char *pattern = gate->ignored.items[i];
        size_t length = strlen(pattern);
        if (fnmatch(pattern, name, 0) == 0 ||
            (text_starts_with(name, pattern) && (!name[length] || name[length] == '(')))
            return true;
    }
    return false;
}

static bool is_ignored_access(const struct gate *gate, const struct finding_access *access)
{
    const char *names[] = { access->variable, access->field, access->label, access->code.function };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (is_ignored_name(gate, names[i]))
            return true;
    for (const struct finding_stack *stack = access->stacks;
         stack && stack < access->stacks + access->stack_count; stack++)
        if (stack->caller && is_ignored_name(gate, stack->frames[stack->caller].function))
            return true;
    return false;
}

static bool is_ignored(const struct gate *gate, const struct finding *finding)
{
    const struct finding_object *object = &finding->object;
    if (is_ignored_name(gate, object->name) || is_ignored_name(gate, object->type) ||
        is_ignored_name(gate, object->allocated_at.function))
        return true;
    for (size_t i = 0; gate->ignored.count && i < finding->access_count; i++)
        if (is_ignored_access(gate, &finding->accesses[i]))
            return true;
    return false;
}

static bool lists(const struct gate *gate, enum verdict verdict)
{
    return gate_verdicts(gate) >> verdict & 1;
}

static bool counts(const struct gate *gate, const struct finding *finding)
{
    return gate->active && lists(gate, finding->verdict) &&
           (!finding->beside_program || lists(gate, VERDICT_TRUE_SHARING)) && !is_ignored(gate, finding);
}

/* Of a mixed finding only the false sharing, unless true sharing counts too. */
static double counted_part(const struct gate *gate, const struct finding *finding)
{
    return finding->verdict == VERDICT_MIXED && !lists(gate, VERDICT_TRUE_SHARING) ? finding->false_share : 1;
}

bool gate_goes_by_gain(const struct finding *finding)
{
    return finding->gain.known && (finding->equal_work || finding->gain.percent > finding_share(finding));
}

double gate_share(const struct gate *gate, const struct finding *finding)
{
    return !finding->one_core * counted_part(gate, finding) *
           (gate_goes_by_gain(finding) ? finding->gain.percent : finding_share(finding));
}

double gate_wait(const struct gate *gate, const struct finding *finding)
{
    return lists(gate, VERDICT_TRUE_SHARING) ? finding->wait_percent : 0;
}

bool gate_stops_finding(const struct gate *gate, const struct finding *finding)
{
    return (gate_share(gate, finding) > gate->limit || gate_wait(gate, finding) > gate->limit) &&
           counts(gate, finding);
}

/* A verdict can tip from run to run. So what was there before is allowed for under any verdict, as far as it
 * was sharing of a kind that counts, or may have been. */
static struct diff_part gated_part(const void *context, const struct finding *finding, enum side side)
{
    const struct gate *gate = context;
    bool with_true = lists(gate, VERDICT_TRUE_SHARING);
    if (side == AFTER ? counts(gate, finding) : lists(gate, finding->verdict))
        return (struct diff_part){ counted_part(gate, finding), with_true };
    if (side == AFTER)
        return (struct diff_part){ 0 };
    double false_part = finding_false_part(finding);
    return (struct diff_part){ finding->verdict == VERDICT_UNKNOWN ? 1
                               : with_true                         ? 1 - false_part
                                                                   : false_part,
                               with_true };
}

/* Listing true sharing as well must not let less of it make up for more false sharing. */
struct change gate_part_of_change(const struct gate *gate, const struct diff *diff,
                                  const struct change *change)
{
    struct change part = diff_judge_part(diff, change, (struct diff_measure){ gated_part, gate });
    struct gate narrower = *gate;
    narrower.verdicts = gate_verdicts(gate) & ~(1U << VERDICT_TRUE_SHARING);
    if (!narrower.verdicts || !lists(gate, VERDICT_TRUE_SHARING))
        return part;
    struct change false_part = gate_part_of_change(&narrower, diff, change);
    bool is_larger = (change_grew(change) || change_grew(&false_part)) &&
                     (false_part.added > part.added || !(change_grew(change) || change_grew(&part)));
    return is_larger ? false_part : part;
}

bool gate_stops_change(const struct gate *gate, const struct diff *diff, const struct change *change)
{
    struct change part = gate_part_of_change(gate, diff, change);
    const struct finding *after = part.sides[AFTER].finding;
    if (!after || !counts(gate, after))
        return false;
    if (change->kind == CHANGE_NEW && (change_grew(&part) || after == change->sides[AFTER].finding))
        return true;
    return (change_grew(change) || change_grew(&part)) && part.added > gate->limit;
}

/* No number of samples rules out every share, so a lower limit counts as DIFF_LEAST_PERCENT. */
static void weigh(const struct gate *gate, struct explanation *run, bool for_change)
{
    if (!gate->active || !run->effective_samples)
        return;
    double most = explanation_range(run, 0).most;
    for (const struct finding *finding = run->findings;
         finding && finding < run->findings + run->finding_count; finding++) {
        if (!counts(gate, finding))
            continue;
        if (!for_change && gate_stops_finding(gate, finding))
            return;
        if (!for_change && gate_goes_by_gain(finding))
            continue;
        double percent = counted_part(gate, finding) * finding->cost_percent;
        most = MAX(most, explanation_range(run, percent).most - for_change * percent);
    }
    if (most > MAX(gate->limit, DIFF_LEAST_PERCENT))
        blindness_set_uncertain(run, most, gate->limit);
}

void gate_weigh_run(const struct gate *gate, struct explanation *run)
{
    weigh(gate, run, false);
}

void gate_weigh_side(const struct gate *gate, struct explanation *run)
{
    weigh(gate, run, true);
}

static bool sees_down_to(const struct explanation *run, double percent, struct error *error)
{
    if (run->blindness) {
        error_set(error, "%s: --fail-over cannot judge a run that could not show contention", run->source);
        return error_hint(error, "%s", blindness_words(run));
    }
    if (explanation_hidden_share(run) > percent) {
        error_set(error, "%s: --fail-over cannot judge it: it was saved without findings of up to %.3g%%",
                  run->source, explanation_hidden_share(run));
        return error_hint(error,
                          "give the recording, or save it with a lower --min-percent and without --top");
    }
    return true;
}

/* Contention in the kernel is true sharing, as far as the program can tell or change. */
static bool sees_kernel(const struct gate *gate, const struct explanation *run, struct error *error)
{
    double percent = account_unexamined_kernel_percent(run);
    if (!lists(gate, VERDICT_TRUE_SHARING) || run->user_only || percent <= MOST_UNSEEN_PERCENT)
        return true;
    error_set(error,
              "%s: --fail-over cannot rule out true sharing: %.0f%% of the CPU time was in the kernel or not "
              "sampled, and so not examined",
              run->source, percent);
    return error_hint(error,
                      "root can examine most of it; to judge the program's own code alone, record with -u");
}

static bool knows_costs(const struct gate *gate, const struct explanation *run, struct error *error)
{
    for (size_t i = 0; i < run->finding_count; i++) {
        const struct finding *finding = &run->findings[i];
        if (!finding->one_core || finding_share(finding) < MIN(gate->limit, DIFF_LEAST_PERCENT) ||
            !counts(gate, finding))
            continue;
        error_set(error,
                  "%s: --fail-over cannot pass sharing between hyperthreads of one core, whose cost is "
                  "unknown: %s: %s",
                  run->source, verdict_labels[finding->verdict].key, finding->object.title);
        return error_hint(error, "fix it, run it on two separate cores, or excuse it with --ignore");
    }
    return true;
}

bool gate_can_judge_run(const struct gate *gate, const struct explanation *run, struct error *error)
{
    return !gate->active || (sees_down_to(run, gate->limit, error) && knows_costs(gate, run, error) &&
                             sees_kernel(gate, run, error));
}

bool gate_can_judge_diff(const struct gate *gate, const struct diff *diff, struct error *error)
{
    if (!gate->active)
        return true;
    /* What the earlier run left out matters only if it may be something that the later one has. */
    double needed = 100;
    VEC_EACH(change, &diff->changes) {
        const struct finding *after = change->sides[AFTER].finding;
        if (change->kind != CHANGE_UNKNOWN || change->runs_disagree || !after || !counts(gate, after))
            continue;
        bool may_be_over =
            change->growth > (change->sides[BEFORE].percent > DIFF_LEAST_PERCENT ? gate->limit : 0);
        if (change->names_differ && may_be_over) {
            error_set(error, "%s: --fail-over cannot tell whether this is new: %s", diff->runs[AFTER].source,
                      after->object.title);
            return error_hint(error, "build both programs with -g, and strip neither");
        }
        needed = DIFF_LEAST_PERCENT;
    }
    return sees_down_to(&diff->runs[AFTER], DIFF_LEAST_PERCENT, error) &&
           sees_down_to(&diff->runs[BEFORE], needed, error) && knows_costs(gate, &diff->runs[AFTER], error) &&
           sees_kernel(gate, &diff->runs[AFTER], error);
}
