#include "diagnose/diagnose.h"

#include "findings/blindness.h"
#include "findings/heading.h"
#include "findings/hot_code.h"
#include "findings/members.h"
#include "fix/advice.h"

static void finish_finding(const struct naming *naming)
{
    advice_give(naming);
    members_list(naming);
}

static void fill_findings(struct explanation *explanation, const struct evidence *evidence,
                          const struct groups *groups, const struct explain_options *options)
{
    VEC(struct finding) findings = { 0 };
    VEC(struct access_support *) supports = { 0 };
    explanation->min_percent = options->min_percent;
    explanation->too_few_samples = evidence->lone_snoops;
    VEC_EACH(group, &groups->list) {
        struct finding finding = describe_outline(evidence, group, explanation);
        if (!evidence_suffices(group)) {
            explanation->too_few_samples++;
        } else if (explanation_admits(explanation, &finding, options)) {
            VEC_PUSH(&supports, describe_group(evidence, group, explanation, &finding));
            VEC_PUSH(&findings, finding);
            explanation->finding_count++;
        }
    }
    explanation->findings =
        arena_copy(&explanation->arena, findings.items, findings.count * sizeof *findings.items);
    naming_run(evidence, explanation, supports.items, finish_finding);
    VEC_EACH(list, &supports)
        free(*list);
    VEC_FREE(&supports);
    VEC_FREE(&findings);
}

bool diagnose(struct explanation *explanation, struct trace *trace, const struct explain_options *options,
              struct error *error)
{
    CLEANUP(evidence_free) struct evidence evidence = { trace, trace->line_size << options->double_lines };
    CLEANUP(groups_free) struct groups groups = { 0 };
    if (!trace_require_addresses(trace, error) || !survey_run(&evidence, error) ||
        !blindness_assess(&evidence.coverage, trace, explanation, error) ||
        !evidence_judge(&evidence, &groups, error))
        return false;
    heading_fill(explanation, &evidence);
    fill_findings(explanation, &evidence, &groups, options);
    hot_code_list(&evidence.coverage, trace->symbols, explanation);
    blindness_check_weights(explanation);
    heading_take_notes(explanation, trace);
    return true;
}
