#include "cli/top_output.h"

#include "base/text.h"
#include "cli/output.h"
#include "findings/json.h"
#include "view/findings/html.h"

#include <unistd.h>

static bool has_format(const struct explain *explain, const char *name)
{
    return strcmp(explain_format_name(explain), name) == 0;
}

bool top_output_is_streamed(const struct explain *explain)
{
    return has_format(explain, "text") || has_format(explain, "json") || has_format(explain, "prometheus") ||
           has_format(explain, "folded");
}

static void print_json(FILE *out, const struct interval *interval, size_t layout)
{
    json_auto_t *root = findings_to_json(&interval->explanation);
    char time[32] = "";
    struct tm utc;
    if (gmtime_r(&(time_t){ interval->ended / 1000000000 }, &utc))
        strftime(time, sizeof time, "%FT%T", &utc);
    json_object_set_new(root, "time",
                        json_sprintf("%s.%03dZ", time, (int)(interval->ended / 1000000 % 1000)));
    json_dumpf(root, out, layout | FINDINGS_JSON_PRECISION);
    putc('\n', out);
}

bool top_output_write(const struct explain *explain, struct interval *interval, struct error *error)
{
    struct output output = { 0 };
    if (!output_open(&output, explain->output_path, error))
        return false;
    bool has_heading = has_format(explain, "text") && !output.draft;
    if (has_heading)
        fprintf(output.stream, "=== %s ===\n", interval_clock(interval, "%F %T").chars);
    struct explain writing = *explain;
    writing.input.sources = interval->sources;
    if (has_format(explain, "json"))
        print_json(output.stream, interval, JSON_COMPACT);
    else
        explain_print(output.stream, &interval->explanation, &writing);
    if (has_heading)
        putc('\n', output.stream);
    notes_free(&writing.input.notes);
    return output_close(&output, error);
}

static char *unused_name(const struct interval *interval, const char *suffix)
{
    struct clock_text stem = interval_clock(interval, "c2c-%Y%m%d-%H%M%S");
    char *name = xasprintf("%s.%s", stem.chars, suffix);
    for (unsigned number = 2; access(name, F_OK) == 0; number++) {
        free(name);
        name = xasprintf("%s-%u.%s", stem.chars, number, suffix);
    }
    return name;
}

char *top_output_save(struct interval *interval, bool as_page)
{
    AUTO_FREE char *name = unused_name(interval, as_page ? "html" : "json");
    struct output output = { 0 };
    struct error error;
    if (!output_open(&output, name, &error))
        return text_printable(error.cause);
    if (as_page)
        findings_print_html(output.stream, &interval->explanation, &interval->sources);
    else
        print_json(output.stream, interval, JSON_INDENT(2));
    return output_close(&output, &error) ? xasprintf("Saved as %s", name) : text_printable(error.cause);
}

static bool has_note(const struct interval *interval, const char *text)
{
    VEC_EACH(note, &interval->notes.list)
        if (strcmp(note->text, text) == 0)
            return true;
    return false;
}

void top_output_notes(const struct explain *explain, const struct interval *interval,
                      const struct interval *before)
{
    CLEANUP(notes_free) struct notes fresh = { 0 };
    VEC_EACH(note, &interval->notes.list)
        if (!before || !has_note(before, note->text))
            notes_add(&fresh, note->level, "%s", note->text);
    command_print_notes(&fresh, explain->input.verbose, explain->input.quiet);
}
