#include "diagnose/diagnose.h"

#include "contention/contention.h"
#include "diagnose/rejections.h"
#include "findings/account/accounting.h"
#include "findings/heading.h"
#include "findings/lock_names.h"
#include "findings/members.h"
#include "findings/timeline.h"
#include "findings/totals.h"
#include "findings/waiting.h"
#include "fix/advice.h"

static void finish_finding(const struct naming *naming, void *adviser)
{
    struct managed managed = managed_name(naming);
    if (!managed.names_locks)
        lock_names_give(naming);
    advice_give(naming, &managed, adviser);
    members_list(naming);
}

static void fill_findings(struct explanation *explanation, const struct contention *contention,
                          const struct explain_options *options)
{
    const struct evidence *evidence = &contention->evidence;
    VEC(struct finding) findings = { 0 };
    VEC(struct access_support *) supports = { 0 };
    explanation->min_percent = options->min_percent;
    struct run_timeline timeline;
    timeline_begin(&timeline, evidence, &contention->locks, explanation);
    VEC_EACH(group, &contention->judgement.groups) {
        struct finding finding = totals_outline(evidence, group, explanation);
        waiting_outline(group, explanation, &finding);
        /* A cheaper one is no grave burst even if it is all in one bin. */
        if (group->proven && (finding.stores_alone || finding_importance(&finding) * TIMELINE_BINS >=
                                                          GRAVE_BURST * options->min_percent))
            timeline_describe(&timeline, &contention->locks, group, explanation, &finding);
        if (!group->proven) {
            explanation->too_few_samples++;
        } else if (explanation_admits(explanation, &finding, options)) {
            totals_break_down(evidence, group, explanation, &finding);
            VEC_PUSH(&supports, describe_group(evidence, group, explanation, &finding));
            waiting_describe(evidence, &contention->locks, group, explanation, &finding);
            VEC_PUSH(&findings, finding);
            explanation->finding_count++;
        } else if (line_is_kernels(group->lines.items[0])) {
            explanation->left_out_kernel_percent += finding.cost_percent;
        }
    }
    explanation->findings =
        arena_copy(&explanation->arena, findings.items, findings.count * sizeof *findings.items);
    CLEANUP(adviser_free)
    struct adviser adviser = { { evidence->trace->symbols, options->sources }, options->candidates };
    naming_run(evidence, explanation, supports.items, finish_finding, &adviser);
    VEC_EACH(list, &supports)
        free(*list);
    VEC_FREE(&supports);
    VEC_FREE(&findings);
}

bool diagnose(struct explanation *explanation, struct trace *trace, const struct explain_options *options,
              struct error *error)
{
    CLEANUP(contention_free) struct contention contention = { 0 };
    const struct evidence *evidence = &contention.evidence;
    if (!trace_require_addresses(trace, error) ||
        !contention_find(&contention, trace, trace->line_size << options->double_lines, error))
        return false;
    explanation->active_time = locks_active_time(&contention.locks);
    explanation->lock_wait = contention.locks.asleep;
    explanation->paused = contention.locks.paused;
    explanation->threadless_wait = contention.locks.times.surveyed;
    accounting_begin(explanation, &evidence->coverage, &contention.schedule, trace);
    heading_fill(explanation, evidence);
    locks_conclude(&contention.locks, &contention.judgement, explanation->cost);
    fill_findings(explanation, &contention, options);
    rejections_note(evidence, &contention.judgement, explanation, options);
    accounting_finish(explanation, &evidence->coverage, &contention.schedule, trace);
    heading_take_notes(explanation, trace);
    return true;
}
