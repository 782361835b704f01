#include "view/findings/changes.h"

#include "base/text.h"
#include "findings/blindness.h"
#include "findings/json.h"
#include "findings/location.h"
#include "findings/schema.h"
#include "view/findings/text.h"

#include <inttypes.h>

enum {
    DETAIL_COLUMN = 27
};

static const struct text_style style = { 0 };

static const char *const colours[CHANGE_KIND_COUNT] = {
    [CHANGE_NEW] = "\033[1;31m",  [CHANGE_WORSE] = "\033[31m",   [CHANGE_UNKNOWN] = "\033[33m",
    [CHANGE_BETTER] = "\033[32m", [CHANGE_FIXED] = "\033[1;32m", [CHANGE_UNCHANGED] = "\033[2m",
};

static const char *const side_names[SIDE_COUNT] = { "before", "after" };

static const char *share_text(struct arena *arena, const struct diff *diff, const struct change *change,
                              enum side which)
{
    const struct change_side *side = &change->sides[which];
    if (side->finding)
        return findings_percent(arena, side->percent);
    if (diff->runs[which].blindness || change->names_differ)
        return "?";
    return side->percent ? arena_printf(arena, "<%.3g%%", side->percent) : "-";
}

static void describe_spread(struct text *text, struct arena *arena, const struct diff *diff,
                            const struct change *change)
{
    for (enum side which = BEFORE; which < SIDE_COUNT; which++) {
        const struct change_side *side = &change->sides[which];
        if (side->finding && diff->runs[which].merged_runs)
            text_printf(text, "The runs %s range from %s to %s. ", side_names[which],
                        findings_percent(arena, side->least), findings_percent(arena, side->most));
    }
}

static void print_details(FILE *out, struct arena *arena, const struct diff *diff,
                          const struct change *change)
{
    const struct finding *finding = change_finding(change);
    const struct finding *before = change->sides[BEFORE].finding;
    const struct finding_access *access = finding_costliest_access(finding);
    AUTO_FREE char *place = access ? location_describe(&access->code) : NULL;
    CLEANUP(text_free) struct text text = { 0 };
    if (place)
        text_printf(&text, "%s%sin %s. ", access->label ? access->label : "", access->label ? " " : "",
                    place);
    describe_spread(&text, arena, diff, change);
    if (before && before->verdict != finding->verdict)
        text_printf(&text, "The verdict was %s. ", verdict_labels[before->verdict].key);
    if (change->only_false_part)
        text_printf(&text, "Its false sharing went from %s to %s. ",
                    findings_percent(arena, change->sides[BEFORE].false_percent),
                    findings_percent(arena, change->sides[AFTER].false_percent));
    else if (change->ratio > 0 && (change->kind == CHANGE_WORSE || change->kind == CHANGE_BETTER))
        text_printf(&text, "Beside the uncontended work, it costs %.*f times what it did. ",
                    change->ratio < 1 ? 2 : 1, change->ratio);
    if (change->runs_disagree)
        text_printf(&text, "Some runs differ beyond noise, and others do not. ");
    if (change->names_differ)
        text_printf(&text, "The other run may have it under other names, or none. ");
    if (change->only_share)
        text_printf(&text, "It costs what it did; its share moved with the other findings. ");
    else if (change->kind == CHANGE_UNCHANGED && !(before && change->sides[AFTER].finding))
        text_printf(&text, "Too small to tell from noise. ");
    if (text.length)
        typeset_paragraph(out, style, text_string(&text), DETAIL_COLUMN);
    if (change_grew(change) && finding->verdict != VERDICT_UNKNOWN)
        typeset_paragraph(out, style, arena_printf(arena, "Fix: %s", finding->advice.text), DETAIL_COLUMN);
}

static void print_change(FILE *out, const struct diff *diff, const struct change *change, bool colour)
{
    CLEANUP(arena_free) struct arena arena = { 0 };
    const struct finding *finding = change_finding(change);
    fprintf(out, "%s%-9s%s %7s %7s  ", typeset_code(colour, colours[change->kind]),
            change_names[change->kind], typeset_code(colour, CODE_PLAIN),
            share_text(&arena, diff, change, BEFORE), share_text(&arena, diff, change, AFTER));
    typeset_words(out, style,
                  arena_printf(&arena, "%s: %s", finding_verdict_words(finding), finding->object.title),
                  DETAIL_COLUMN, DETAIL_COLUMN);
    print_details(out, &arena, diff, change);
}

static void print_summary(FILE *out, const struct diff *diff)
{
    CLEANUP(text_free) struct text text = { 0 };
    for (enum change_kind kind = 0; kind < CHANGE_KIND_COUNT; kind++)
        if (diff->counts[kind])
            text_printf(&text, "%s%zu %s", text.length ? ", " : "", diff->counts[kind], change_names[kind]);
    if (text.length)
        text_printf(&text, ". Costs are shares of %s", diff->runs[AFTER].cost_words);
    else
        text_printf(&text, "%s a finding of %g%% or more",
                    diff->runs[BEFORE].blindness || diff->runs[AFTER].blindness
                        ? "The outcome is unknown. Neither run shows"
                        : "Neither run has",
                    DIFF_LEAST_PERCENT);
    text_printf(&text, ", in %" PRIu64 " samples before and %" PRIu64 " after.", diff->runs[BEFORE].samples,
                diff->runs[AFTER].samples);
    if (diff->runs[BEFORE].merged_runs || diff->runs[AFTER].merged_runs)
        text_printf(&text, " They are of %zu and %zu runs.", diff_run_count(&diff->runs[BEFORE]),
                    diff_run_count(&diff->runs[AFTER]));
    if (diff->busy_cpus[BEFORE])
        text_printf(&text,
                    " The runs kept %.1f and %.1f CPUs busy. Threads that wait for a CPU contend less, so "
                    "the change may be the machine's doing.",
                    diff->busy_cpus[BEFORE], diff->busy_cpus[AFTER]);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        const struct explanation *run = &diff->runs[side];
        if (run->blindness)
            text_printf(&text, " The run %s could not show contention: %s.", side_names[side],
                        blindness_words(run));
        else if (explanation_hidden_share(run) > DIFF_LEAST_PERCENT)
            text_printf(&text, " The run %s was saved without findings of up to %.3g%%.", side_names[side],
                        explanation_hidden_share(run));
    }
    typeset_paragraph(out, style, text_string(&text), 0);
}

void changes_print_text(FILE *out, const struct diff *diff, bool colour)
{
    if (diff->changes.count)
        fprintf(out, "%-9s %7s %7s  %s\n", "change", side_names[BEFORE], side_names[AFTER], "finding");
    VEC_EACH(change, &diff->changes)
        print_change(out, diff, change, colour);
    if (diff->changes.count)
        putc('\n', out);
    print_summary(out, diff);
}

static json_t *pack_run(const struct explanation *run)
{
    return json_pack("{ss sI ss sI ss? ss?}", "source", run->source, "runs", (json_int_t)diff_run_count(run),
                     "sampler", run->sampler, "samples", (json_int_t)run->samples, "blindness",
                     blindness_labels[run->blindness].key, "blindness_reason", blindness_words(run));
}

static json_t *pack_change(const struct change *change)
{
    const struct finding *finding = change_finding(change);
    json_t *object = json_pack("{ss ss ss?}", "change", change_names[change->kind], "verdict",
                               verdict_labels[finding->verdict].key, "name",
                               finding->object.name ? finding->object.name : finding->object.type);
    for (enum side which = BEFORE; which < SIDE_COUNT; which++) {
        const struct change_side *side = &change->sides[which];
        AUTO_FREE char *key = xasprintf("%s_percent", side_names[which]);
        json_object_set_new(object, key, side->finding ? json_real(side->percent) : json_null());
        AUTO_FREE char *range_key = xasprintf("%s_range", side_names[which]);
        json_object_set_new(object, range_key,
                            side->finding ? json_pack("[ff]", side->least, side->most) : json_null());
    }
    json_object_set_new(object, "cost_ratio", change->ratio > 0 ? json_real(change->ratio) : json_null());
    json_object_set_new(object, "noise_percent", json_real(change->noise));
    for (enum side which = BEFORE; which < SIDE_COUNT; which++) {
        const struct finding *seen = change->sides[which].finding;
        json_object_set_new(object, side_names[which], seen ? findings_one_to_json(seen) : json_null());
    }
    return object;
}

void changes_print_json(FILE *out, const struct diff *diff)
{
    json_set_alloc_funcs(xmalloc, free);
    json_t *changes = json_array();
    VEC_EACH(change, &diff->changes)
        json_array_append_new(changes, pack_change(change));
    json_auto_t *root =
        json_pack("{si ss so so so}", "schema", FINDINGS_SCHEMA, "version", C2C_VERSION, "before",
                  pack_run(&diff->runs[BEFORE]), "after", pack_run(&diff->runs[AFTER]), "changes", changes);
    json_dumpf(root, out, JSON_INDENT(2) | FINDINGS_JSON_PRECISION);
    putc('\n', out);
}
