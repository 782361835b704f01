#include "view/findings/trials.h"

#include "base/text.h"
#include "findings/json.h"

enum {
    TRIALS_SCHEMA = 1
};

static const struct {
    const char *key, *words;
} outcomes[] = {
    [TRIAL_KEPT] = { "kept", "kept" },
    [TRIAL_REPLACED] = { "replaced", "replaced" },
    [TRIAL_REVERTED] = { "reverted", "reverted" },
    [TRIAL_SKIPPED] = { "skipped", "skipped" },
    [TRIAL_PLANNED] = { "planned", "would try" },
};

static void print_times(FILE *out, const struct edit_trial *trial)
{
    double before = trial_median(&trial->before), after = trial_median(&trial->after);
    int digits = MIN(before, after) < 0.1 ? 3 : 2;
    fprintf(out, "%.*f s -> %.*f s (%u runs each)", digits, before, digits, after, trial->after.count);
}

void trials_print_one(FILE *out, const struct trials *trials, size_t index)
{
    const struct edit_trial *trial = &trials->list.items[index];
    int indent = fprintf(out, "%zu. %-9s ", index + 1, outcomes[trial->outcome].words);
    fputs(trial->summary, out);
    if (trial->reason)
        fprintf(out, "    %s", trial->reason);
    if (trial->after.count > 1 && trial->after.count == trial->before.count) {
        fputs(trial->reason ? ": " : "    ", out);
        print_times(out, trial);
    }
    if (trial->replaces)
        fprintf(out, ", in place of %zu", trial->replaces);
    putc('\n', out);
    if (trial->doubt)
        fprintf(out, "%*snot proven harmless: %s\n", indent, "", trial->doubt);
    fflush(out);
}

void trials_print_summary(FILE *out, const struct trials *trials)
{
    size_t kept = 0, planned = 0;
    VEC_EACH(trial, &trials->list) {
        kept += trial->outcome == TRIAL_KEPT;
        planned += trial->outcome == TRIAL_PLANNED;
    }
    if (trials->list.count)
        putc('\n', out);
    if (kept)
        fprintf(out, "Kept %zu edit%s. Nothing is committed: see `git diff`.\n", kept, text_plural(kept));
    else if (planned || trials->is_complete)
        fprintf(out, "%s\n", planned ? "No file was changed." : "No edit was kept.");
    if (trials->blindness)
        fprintf(out, "The last run could not show contention: %s.\n", trials->blindness);
    else if (trials->is_complete && !trials->left.count)
        fprintf(out, "The last run showed no contention.\n");
    VEC_EACH(left, &trials->left)
        fprintf(out, "Left: %s in %s, %.1f%%. Fix: %s\n", left->verdict, left->finding, left->percent,
                left->advice);
}

static json_t *times_to_json(const struct trial_times *times)
{
    json_t *array = json_array();
    for (unsigned i = 0; i < times->count; i++)
        json_array_append_new(array, json_real(times->seconds[i]));
    return array;
}

static json_t *trial_to_json(const struct edit_trial *trial)
{
    json_t *files = json_array();
    for (size_t i = 0; i < trial->file_count; i++)
        json_array_append_new(files, json_string(trial->files[i]));
    return json_pack("{ss ss so si ss? ss ss? so? so so}", "finding", trial->finding, "summary",
                     trial->summary, "files", files, "width", (int)trial->width, "doubt", trial->doubt,
                     "outcome", outcomes[trial->outcome].key, "reason", trial->reason, "replaces",
                     trial->replaces ? json_integer((json_int_t)trial->replaces) : NULL, "before_seconds",
                     times_to_json(&trial->before), "after_seconds", times_to_json(&trial->after));
}

void trials_print_json(FILE *out, const struct trials *trials)
{
    json_set_alloc_funcs(xmalloc, free);
    json_t *list = json_array(), *rest = json_array();
    VEC_EACH(trial, &trials->list)
        json_array_append_new(list, trial_to_json(trial));
    VEC_EACH(left, &trials->left)
        json_array_append_new(rest, json_pack("{ss sf ss}", "finding", left->finding, "percent",
                                              left->percent, "advice", left->advice));
    json_auto_t *root =
        json_pack("{si sb so so ss?}", "schema", TRIALS_SCHEMA, "complete", trials->is_complete, "trials",
                  list, "left", rest, "blindness_reason", trials->blindness);
    json_dumpf(root, out, JSON_INDENT(2) | FINDINGS_JSON_PRECISION);
    putc('\n', out);
}
