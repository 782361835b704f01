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

#define COMPANIONS                                                                                        \
    { FAIL_ON, 0, "fail-on", "VERDICTS",                                                                  \
      "those that count: false-sharing, true-sharing, mixed or unknown, with commas between (default: "   \
      "false-sharing,mixed)" },                                                                           \
        { IGNORE, 0, "ignore", "PATTERN",                                                                 \
          "excuse findings with this variable, field, type or function; * and ? as in the shell; may be " \
          "repeated" }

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

/* One finding, or one change, as some gate sees it. */
struct suspect {
    const struct explanation *run;
    const struct finding *finding;
    const struct diff *diff; /* these two only for a change */
    const struct change *change;
};

static bool stops(const struct gate *gate, struct suspect suspect)
{
    return suspect.diff ? gate_stops_change(gate, suspect.diff, suspect.change)
                        : gate_stops_finding(gate, suspect.finding);
}

static char *describe(const struct gate *gate, struct suspect suspect)
{
    const struct finding *finding = suspect.finding;
    const char *verdict = verdict_labels[finding->verdict].key, *title = finding->object.title;
    if (suspect.diff) {
        double added = gate_part_of_change(gate, suspect.diff, suspect.change).added;
        return xasprintf(added < 100 ? "%s %s, adding %.1f%%: %s"
                                     : "%s %s, making the run %.1f times as costly: %s",
                         suspect.change->kind == CHANGE_NEW ? "new" : "worse", verdict,
                         added < 100 ? added : 1 + added / 100, title);
    }
    if (gate_wait(gate, finding) > gate_share(gate, finding))
        return xasprintf("%s, %.3g%% asleep: %s", verdict, finding->wait_percent, title);
    return xasprintf("%s, %.3g%% of %s: %s", verdict, gate_share(gate, finding),
                     gate_goes_by_gain(finding) ? "CPU time to gain"
                     : finding->stores_alone    ? "sampled stores"
                                                : suspect.run->cost_words,
                     title);
}

/* Changes one option of `gate` after the other, and says how, until it stops the suspect. False if it never
 * does. */
static bool widen(struct gate *gate, struct suspect suspect, struct text *how)
{
    unsigned given = gate_verdicts(gate), own = given | 1U << suspect.finding->verdict;
    const unsigned verdicts[] = { given, own, own | 1U << VERDICT_TRUE_SHARING };
    for (int ignores = 1; ignores >= 0; ignores--) {
        gate->ignored.count *= (size_t)ignores;
        for (size_t i = 0; i < ARRAY_SIZE(verdicts); i++) {
            gate->verdicts = verdicts[i];
            if (!stops(gate, suspect))
                continue;
            for (unsigned verdict = 0; i && verdict < VERDICT_COUNT; verdict++)
                if (verdicts[i] >> verdict & 1)
                    text_printf(how, "%s%s", how->length ? "," : "with --fail-on ",
                                verdict_labels[verdict].key);
            if (!ignores)
                text_printf(how, "%swithout --ignore", how->length ? " and " : "");
            return true;
        }
    }
    return false;
}

struct tally {
    size_t stopped, uncounted;
};

static void judge(const struct gate *gate, struct suspect suspect, struct tally *tally)
{
    struct gate wider = *gate;
    CLEANUP(text_free) struct text how = { 0 };
    if (!widen(&wider, suspect, &how) ||
        (how.length ? tally->uncounted++ : tally->stopped++) >= NAMED_FINDINGS)
        return;
    AUTO_FREE char *words = describe(&wider, suspect);
    if (how.length)
        fprintf(stderr, "c2c: not counted: %s\n     it would fail %s\n", words, text_string(&how));
    else if (suspect.diff)
        fprintf(stderr, "c2c: over the limit: %s\n", words);
    else
        fprintf(stderr, "c2c: over the limit of %g%%: %s\n", gate->limit, words);
}

/* Returns whether anything was stopped. */
static bool conclude(struct tally tally)
{
    if (tally.stopped > NAMED_FINDINGS)
        fprintf(stderr, "c2c: and %zu more\n", tally.stopped - NAMED_FINDINGS);
    if (tally.uncounted > NAMED_FINDINGS)
        fprintf(stderr, "c2c: and %zu more that were not counted\n", tally.uncounted - NAMED_FINDINGS);
    return tally.stopped;
}

int limit_judge_findings(const struct gate *gate, const struct explanation *whole,
                         const struct explanation *runs, size_t run_count)
{
    struct tally tally = { 0 };
    for (size_t i = 0; i < whole->finding_count; i++)
        judge(gate, (struct suspect){ whole, &whole->findings[i] }, &tally);
    if (conclude(tally))
        return STATUS_OVER_LIMIT;
    struct error error;
    for (size_t i = 0; i < run_count; i++)
        if (!gate_can_judge_run(gate, &runs[i], &error))
            return command_fail(&error);
    return !whole->blindness || gate_can_judge_run(gate, whole, &error) ? STATUS_DONE : command_fail(&error);
}

int limit_judge_changes(const struct gate *gate, const struct diff *diff,
                        const struct side_runs sides[SIDE_COUNT])
{
    if (!gate->active)
        return STATUS_DONE;
    struct tally tally = { 0 };
    VEC_EACH(change, &diff->changes)
        judge(gate, (struct suspect){ &diff->runs[AFTER], change_finding(change), diff, change }, &tally);
    if (conclude(tally))
        return STATUS_OVER_LIMIT;
    struct error error;
    return gate_can_judge_diff(gate, diff, &error) && fewer_runs_pass(gate, sides, &error)
               ? STATUS_DONE
               : command_fail(&error);
}
