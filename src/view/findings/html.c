#include "view/findings/html.h"

#include "base/text.h"
#include "findings/json.h"
#include "view/findings/account.h"
#include "view/findings/bursts.h"
#include "view/findings/gain.h"
#include "view/findings/text.h"

#include <ctype.h>

enum {
    CONTEXT_LINES = 2,
    LONGEST_SOURCE_LINE = 240, /* in columns */
    LONGEST_NAME = 48,
};

static const unsigned char page_style[] = {
#include "style.css.inc"
    0
};

static const unsigned char page_script[] = {
// clang-format off
#include "base.js.inc"
#include "table.js.inc"
#include "fields.js.inc"
#include "line.js.inc"
#include "source.js.inc"
#include "details.js.inc"
#include "charts.js.inc"
#include "list.js.inc"
#include "main.js.inc"
    // clang-format on
    0
};

static const char page_head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n<title>c2c findings</title>\n";

struct excerpts {
    struct source_texts texts;
    json_t *files; /* { path: { line number: text } } */
};

static void add_excerpt(struct excerpts *excerpts, const char *path, unsigned line)
{
    if (!source_text_line(&excerpts->texts, path, line))
        return;
    if (!json_object_get(excerpts->files, path))
        json_object_set_new(excerpts->files, path, json_object());
    for (unsigned number = line - MIN(line - 1, CONTEXT_LINES); number <= line + CONTEXT_LINES; number++) {
        const char *text = source_text_line(&excerpts->texts, path, number);
        AUTO_FREE char *key = xasprintf("%u", number);
        if (text)
            json_object_set_new(json_object_get(excerpts->files, path), key,
                                json_stringn(text, text_fit(text, LONGEST_SOURCE_LINE)));
    }
}

static void add_frames(struct excerpts *excerpts, const struct location *frames, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_excerpt(excerpts, frames[i].file, frames[i].line);
}

static void add_parties(struct excerpts *excerpts, struct lock_parties parties)
{
    for (size_t i = 0; i < parties.count; i++) {
        const struct lock_party *party = &parties.items[i];
        add_excerpt(excerpts, party->code.file, party->code.line);
        add_frames(excerpts, party->frames, party->frame_count);
    }
}

static void add_excerpts(struct excerpts *excerpts, const struct finding *finding)
{
    add_parties(excerpts, finding->lock.waiters);
    add_parties(excerpts, finding->lock.holders);
    for (size_t i = 0; i < finding->advice.edit_count; i++)
        add_excerpt(excerpts, finding->advice.edits[i].file, finding->advice.edits[i].line);
    for (size_t i = 0; i < finding->access_count; i++) {
        const struct finding_access *access = &finding->accesses[i];
        add_excerpt(excerpts, access->code.file, access->code.line);
        for (const struct finding_stack *stack = access->stacks;
             stack && stack < access->stacks + access->stack_count; stack++)
            add_frames(excerpts, stack->frames, stack->frame_count);
    }
}

/* The finding's file whose name ends at `end` in the text that begins at `start`, or NULL. */
static const char *named_file(const struct finding *finding, const char *start, const char *end)
{
    VEC(const char *) files = { 0 };
    VEC_PUSH(&files, finding->object.declared_at.file);
    VEC_PUSH(&files, finding->object.allocated_at.file);
    for (size_t i = 0; i < finding->advice.edit_count; i++)
        VEC_PUSH(&files, finding->advice.edits[i].file);
    for (size_t i = 0; i < finding->access_count; i++)
        VEC_PUSH(&files, finding->accesses[i].code.file);
    const char *found = NULL;
    bool is_ambiguous = false;
    VEC_EACH(file, &files) {
        size_t length = *file ? strlen(text_basename(*file)) : 0;
        if (!length || (size_t)(end - start) <= length || end[-1 - (ptrdiff_t)length] != ' ' ||
            memcmp(end - length, text_basename(*file), length) != 0)
            continue;
        is_ambiguous |= found && strcmp(found, *file) != 0;
        found = *file;
    }
    VEC_FREE(&files);
    return is_ambiguous ? NULL : found;
}

/* The lines that the advice speaks of, as "queue.c:18". */
static json_t *quote_named_lines(struct excerpts *excerpts, const struct finding *finding)
{
    json_t *lines = json_array();
    const char *text = finding->advice.text;
    for (const char *colon = text; (colon = strchr(colon, ':')); colon++) {
        unsigned long line = isdigit((unsigned char)colon[1]) ? strtoul(colon + 1, NULL, 10) : 0;
        const char *file = line && line < INT32_MAX ? named_file(finding, text, colon) : NULL;
        if (!file)
            continue;
        add_excerpt(excerpts, file, (unsigned)line);
        json_array_append_new(lines, json_pack("{ss si}", "file", file, "line", (int)line));
    }
    return lines;
}

/* What the text view prints, so that both say the same. */
struct capture {
    FILE *stream;
    char *chars;
    size_t length;
};

static FILE *capture_begin(struct capture *capture)
{
    capture->stream = open_memstream(&capture->chars, &capture->length);
    if (!capture->stream)
        abort();
    return capture->stream;
}

static json_t *capture_end(struct capture *capture)
{
    fclose(capture->stream);
    AUTO_FREE char *chars = capture->chars;
    return json_string(chars);
}

/* Objects that repeat, each once. */
struct shared {
    json_t *objects, *indexes; /* the indexes are by an object's text */
};

static void replace_by_indexes(struct shared *shared, json_t *array)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        AUTO_FREE char *key = json_dumps(json_array_get(array, i), JSON_COMPACT);
        if (!json_object_get(shared->indexes, key)) {
            json_object_set_new(shared->indexes, key,
                                json_integer((json_int_t)json_array_size(shared->objects)));
            json_array_append(shared->objects, json_array_get(array, i));
        }
        json_array_set(array, i, json_object_get(shared->indexes, key));
    }
}

/* Threads and frames are most of a large report. Returns the array that their indexes are into. */
static json_t *share_repeats(const json_t *findings)
{
    json_auto_t *indexes = json_object();
    struct shared shared = { json_array(), indexes };
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *accesses = json_object_get(json_array_get(findings, i), "accesses");
        for (size_t j = 0; j < json_array_size(accesses); j++) {
            json_t *access = json_array_get(accesses, j);
            const json_t *stacks = json_object_get(access, "stacks");
            json_object_del(access, "tids");
            replace_by_indexes(&shared, json_object_get(access, "threads"));
            for (size_t k = 0; k < json_array_size(stacks); k++)
                replace_by_indexes(&shared, json_object_get(json_array_get(stacks, k), "frames"));
        }
    }
    return shared.objects;
}

/* Adds the short form of each long name, for the tables. */
static void add_brief_names(json_t *names, const char *key, json_t *value)
{
    static const char *const keys[] = { "function", "type", "title", "name" };
    const char *text = json_string_value(value), *inner_key;
    bool is_new = text && json_string_length(value) > LONGEST_NAME && !json_object_get(names, text);
    for (size_t i = 0; is_new && i < ARRAY_SIZE(keys); i++) {
        CLEANUP(arena_free) struct arena arena = { 0 };
        if (strcmp(key, keys[i]) == 0)
            json_object_set_new(names, text, json_string(typeset_simplify(&arena, text, LONGEST_NAME)));
    }
    json_t *inner;
    json_object_foreach(value, inner_key, inner) add_brief_names(names, inner_key, inner);
    for (size_t i = 0; i < json_array_size(value); i++)
        add_brief_names(names, key, json_array_get(value, i));
}

static json_t *page_data(const struct explanation *explanation, const struct source_access *sources)
{
    json_t *report = findings_to_json(explanation);
    /* What c2c 0.1.0 saved has the arguments too. */
    if (explanation->command)
        json_object_set_new(report, "command",
                            json_stringn(explanation->command, strcspn(explanation->command, " ")));
    struct capture capture;
    struct excerpts excerpts = { { *sources }, json_object() };
    json_t *evidence = json_array(), *gains = json_array(), *brief_gains = json_array(),
           *named_lines = json_array(), *bursts = json_array();
    CLEANUP(arena_free) struct arena arena = { 0 };
    for (size_t i = 0; i < explanation->finding_count; i++) {
        add_excerpts(&excerpts, &explanation->findings[i]);
        findings_print_evidence(capture_begin(&capture), explanation, &explanation->findings[i],
                                (struct text_style){ 0 });
        json_array_append_new(evidence, capture_end(&capture));
        gain_print_finding(capture_begin(&capture), explanation, &explanation->findings[i],
                           (struct text_style){ 0 });
        json_array_append_new(gains, capture_end(&capture));
        struct brief_gain brief = gain_in_brief(&explanation->findings[i], &arena);
        json_array_append_new(brief_gains, json_pack("[ss?]", brief.figure, brief.range));
        json_array_append_new(bursts,
                              json_pack("s?", bursts_words(&arena, explanation, &explanation->findings[i])));
        json_array_append_new(named_lines, quote_named_lines(&excerpts, &explanation->findings[i]));
    }
    source_texts_free(&excerpts.texts);
    json_t *brief_names = json_object();
    add_brief_names(brief_names, "", report);
    json_t *headings = json_array();
    for (size_t i = 0; i < explanation->finding_count; i++)
        json_array_append_new(headings, json_string(finding_verdict_words(&explanation->findings[i])));
    json_t *verdicts = json_object();
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        json_object_set_new(verdicts, verdict_labels[i].key, json_string(verdict_labels[i].words));
    findings_print_summary(capture_begin(&capture), explanation, (struct text_style){ 0 });
    return json_pack("{so so so so so so so so so so so so so}", "report", report, "briefNames", brief_names,
                     "bursts", bursts, "briefGains", brief_gains, "namedLines", named_lines, "account",
                     account_for_page(&explanation->account), "summary", capture_end(&capture), "evidence",
                     evidence, "gains", gains, "verdicts", verdicts, "headings", headings, "sources",
                     excerpts.files, "shared", share_repeats(json_object_get(report, "findings")));
}

/* `escapes` stand for <, > and &, which are all that could end an element or begin one. */
static void put_escaped(FILE *out, const char *text, const char *const escapes[3])
{
    static const char special[] = "<>&";
    while (*text) {
        size_t plain = strcspn(text, special);
        fwrite(text, 1, plain, out);
        text += plain;
        if (*text)
            fputs(escapes[strchr(special, *text++) - special], out);
    }
}

void findings_print_html(FILE *out, const struct explanation *explanation,
                         const struct source_access *sources)
{
    json_auto_t *data = page_data(explanation, sources);
    AUTO_FREE char *encoded = json_dumps(data, JSON_COMPACT | FINDINGS_JSON_PRECISION);
    struct capture capture;
    findings_print(capture_begin(&capture), explanation, (struct text_style){ 0 });
    json_auto_t *plain = capture_end(&capture);

    fprintf(out, "%s<style>\n%s</style>\n</head>\n<body>\n<noscript><pre>", page_head, page_style);
    put_escaped(out, json_string_value(plain), (const char *const[]){ "&lt;", "&gt;", "&amp;" });
    fputs("</pre></noscript>\n<script type=\"application/json\" id=\"data\">", out);
    put_escaped(out, encoded, (const char *const[]){ "\\u003c", "\\u003e", "\\u0026" });
    fprintf(out, "</script>\n<script>\n%s</script>\n</body>\n</html>\n", page_script);
}
