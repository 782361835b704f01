#include "cli/limit.h"

#include "base/text.h"

#include <stdio.h>

enum {
    NAMED_FINDINGS = 10
};

enum option_id {
    FAIL_OVER,
    FAIL_ON,
    IGNORE,
};

#define COMPANIONS                                                                                          \
    { FAIL_ON, 0, "fail-on", "VERDICTS",                                                                    \
      "those that count: false-sharing, true-sharing, mixed or unknown, with commas between (default: "     \
      "false-sharing,mixed)" },                                                                             \
    {                                                                                                       \
        IGNORE, 0, "ignore", "PATTERN",                                                                     \
            "excuse findings with this variable, field, type or function; * and ? as in the shell; may be " \
            "repeated"                                                                                      \
    }

static const struct option_spec finding_specs[] = {
    { FAIL_OVER, 0, "fail-over", "PERCENT",
      "exit with 3 if a finding costs more, shown or not, and with 1 if the run could not show any" },
    COMPANIONS,
    { 0 },
};

static const struct option_spec change_specs[] = {
    { FAIL_OVER, 0, "fail-over", "PERCENT",
      "exit with 3 if a finding is new, or adds more than this share of the earlier run's cost, and with 1 "
      "if a run could not show any" },
    COMPANIONS,
    { 0 },
};

bool limit_parse_percent(const char *text, double *percent, struct error *error)
{
    AUTO_FREE char *number = xasprintf("%.*s", (int)strlen(text) - text_ends_with(text, "%"), text);
    return text_to_double(number, 0, 100, percent) || error_set(error, "expected a number from 0 to 100");
}

static bool add_verdicts(struct gate *gate, const char *list, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(list);
    char *rest = copy;
    for (const char *name; (name = strsep(&rest, ","));) {
        unsigned verdict = 0;
        while (verdict < VERDICT_COUNT && strcmp(name, verdict_labels[verdict].key) != 0)
            verdict++;
        if (verdict == VERDICT_COUNT)
            return error_set(error, "choose among false-sharing, true-sharing, mixed and unknown");
        gate->verdicts |= 1U << verdict;
    }
    return true;
}

static bool set_option(void *context, int id, const char *value, struct error *error)
{
    struct gate *gate = context;
    if (id == FAIL_OVER)
        return gate->active = limit_parse_percent(value, &gate->limit, error);
    if (id == FAIL_ON)
        return add_verdicts(gate, value, error);
    VEC_PUSH(&gate->ignored, value);
    return *value || error_set(error, "expected a name or a pattern");
}

struct option_group limit_finding_options(struct gate *gate)
{
    return (struct option_group){ "Gate", finding_specs, set_option, gate };
}

struct option_group limit_change_options(struct gate *gate)
{
    return (struct option_group){ "Gate", change_specs, set_option, gate };
}

int limit_check(const struct gate *gate, const struct command *command)
{
    if (!gate->active && (gate->verdicts || gate->ignored.count))
        return command_misuse(command, "%s needs --fail-over", gate->verdicts ? "--fail-on" : "--ignore");
    return STATUS_CONTINUE;
}

static int conclude(size_t stopped)
{
    if (stopped > NAMED_FINDINGS)
        fprintf(stderr, "c2c: and %zu more\n", stopped - NAMED_FINDINGS);
    return stopped ? STATUS_OVER_LIMIT : STATUS_DONE;
}

int limit_judge_findings(const struct gate *gate, const struct explanation *whole,
                         const struct explanation *runs, size_t run_count)
{
    size_t stopped = 0;
    for (size_t i = 0; i < whole->finding_count; i++) {
        const struct finding *finding = &whole->findings[i];
        if (!gate_stops_finding(gate, finding) || stopped++ >= NAMED_FINDINGS)
            continue;
        if (gate_wait(gate, finding) > gate_share(gate, finding))
            fprintf(stderr, "c2c: over the limit of %g%%: %s, %.3g%% asleep: %s\n", gate->limit,
                    verdict_labels[finding->verdict].key, finding->wait_percent, finding->object.title);
        else
            fprintf(stderr, "c2c: over the limit of %g%%: %s, %.3g%% of %s: %s\n", gate->limit,
                    verdict_labels[finding->verdict].key, gate_share(gate, finding),
                    finding->gain.known     ? "CPU time to gain"
                    : finding->stores_alone ? "sampled stores"
                                            : whole->cost_words,
                    finding->object.title);
    }
    struct error error;
    for (size_t i = 0; !stopped && i < run_count; i++)
        if (!gate_can_judge_run(gate, &runs[i], &error))
            return command_fail(&error);
    return stopped || !whole->blindness || gate_can_judge_run(gate, whole, &error) ? conclude(stopped)
                                                                                   : command_fail(&error);
}

int limit_judge_changes(const struct gate *gate, const struct diff *diff)
{
    size_t stopped = 0;
    VEC_EACH(change, &diff->changes) {
        const struct finding *finding = change_finding(change);
        if (gate_stops_change(gate, change) && stopped++ < NAMED_FINDINGS)
            fprintf(stderr, "c2c: over the limit: %s %s, adding %.1f%%: %s\n", change_names[change->kind],
                    verdict_labels[finding->verdict].key, change->added, finding->object.title);
    }
    struct error error;
    return stopped || gate_can_judge_diff(gate, diff, &error) ? conclude(stopped) : command_fail(&error);
}
