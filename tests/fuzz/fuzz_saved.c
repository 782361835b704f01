/* Any bytes as saved findings, through every view, a diff and a merge. */
#include "fuzz.h"

#include "compare/merge.h"
#include "findings/saved.h"
#include "view/findings/changes.h"
#include "view/findings/csv.h"
#include "view/findings/html.h"
#include "view/findings/patch.h"
#include "view/findings/pprof.h"
#include "view/findings/sarif.h"
#include "view/findings/text.h"

static void show(FILE *out, const struct explanation *explanation)
{
    findings_print(out, explanation, (struct text_style){ .layout = true });
    findings_print_csv(out, explanation);
    findings_print_html(out, explanation, &(struct source_access){ 0 });
    findings_print_pprof(out, explanation);
    CLEANUP(notes_free) struct notes notes = { 0 };
    findings_print_patch(out, explanation, &(struct source_access){ 0 }, &notes);
    findings_print_sarif(out, explanation, &(struct source_access){ 0 });
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    CLEANUP(explanation_free) struct explanation saved = { 0 };
    if (!findings_parse_json(&saved, "saved.json", (const char *)data, size, &error))
        return 0;
    const struct explanation runs[SIDE_COUNT] = { saved, saved };
    CLEANUP(diff_free) struct diff diff = { 0 };
    CLEANUP(explanation_free) struct explanation merged = { 0 };
    REQUIRE(diff_make(&diff, runs, &error) && merge_explanations(&merged, runs, SIDE_COUNT, &error));

    FILE *out = fopen("/dev/null", "we");
    REQUIRE(out);
    show(out, &saved);
    show(out, &merged);
    changes_print_text(out, &diff, true);
    changes_print_json(out, &diff);
    fclose(out);
    return 0;
}
