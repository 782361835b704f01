#include "compare/gate.h"

#include "base/text.h"
#include "findings/blindness.h"

#include <fnmatch.h>

enum {
    DEFAULT_VERDICTS = 1 << VERDICT_FALSE_SHARING | 1 << VERDICT_MIXED
};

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

static bool counts(const struct gate *gate, const struct finding *finding)
{
    const struct finding_object *object = &finding->object;
    unsigned verdicts = gate->verdicts ? gate->verdicts : DEFAULT_VERDICTS;
    if (!gate->active || !(verdicts >> finding->verdict & 1) || is_ignored_name(gate, object->name) ||
        is_ignored_name(gate, object->type) || is_ignored_name(gate, object->allocated_at.function))
        return false;
    for (size_t i = 0; i < finding->access_count; i++)
        if (is_ignored_access(gate, &finding->accesses[i]))
            return false;
    return true;
}

/* Of a mixed finding only the false sharing, unless true sharing counts too. */
static double counted_part(const struct gate *gate, const struct finding *finding)
{
    return finding->verdict == VERDICT_MIXED && !(gate->verdicts >> VERDICT_TRUE_SHARING & 1)
               ? finding->false_share
               : 1;
}

double gate_share(const struct gate *gate, const struct finding *finding)
{
    return counted_part(gate, finding) *
           (finding->gain.known ? finding->gain.percent : finding_share(finding));
}

double gate_wait(const struct gate *gate, const struct finding *finding)
{
    return gate->verdicts >> VERDICT_TRUE_SHARING & 1 ? finding->wait_percent : 0;
}

bool gate_stops_finding(const struct gate *gate, const struct finding *finding)
{
    return (gate_share(gate, finding) > gate->limit || gate_wait(gate, finding) > gate->limit) &&
           counts(gate, finding);
}

bool gate_stops_change(const struct gate *gate, const struct change *change)
{
    const struct finding *after = change->sides[AFTER].finding;
    if (change->kind != CHANGE_NEW && change->kind != CHANGE_WORSE)
        return false;
    double added = change->added * (change->only_false_part ? 1 : counted_part(gate, after));
    if (!change->only_false_part && !gate_wait(gate, after) && after->wait_percent > finding_share(after))
        added *= finding_share(after) / after->wait_percent;
    return (change->kind == CHANGE_NEW || added > gate->limit) && counts(gate, after);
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
        if (!for_change && finding->gain.known)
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

bool gate_can_judge_run(const struct gate *gate, const struct explanation *run, struct error *error)
{
    return !gate->active || sees_down_to(run, gate->limit, error);
}

bool gate_can_judge_diff(const struct gate *gate, const struct diff *diff, struct error *error)
{
    if (!gate->active)
        return true;
    /* What the earlier run left out matters only if it may be something that the later one has. */
    double needed = 100;
    VEC_EACH(change, &diff->changes) {
        const struct finding *after = change->sides[AFTER].finding;
        if (change->kind != CHANGE_UNKNOWN || !after || !counts(gate, after))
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
           sees_down_to(&diff->runs[BEFORE], needed, error);
}
