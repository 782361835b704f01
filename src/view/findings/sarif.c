#include "view/findings/sarif.h"

#include "base/table.h"
#include "base/text.h"
#include "findings/blindness.h"
#include "findings/patterns.h"
#include "symbols/ownership.h"
#include "view/findings/checkout.h"

#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>

#define SCHEMA "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
#define SOURCE_ROOT "SRCROOT"

enum {
    RELATED_LOCATIONS = 100 /* GitHub shows no more */
};

struct log {
    const struct explanation *explanation;
    struct checkout checkout;
    struct table fingerprints; /* of struct fingerprint_use */
};

struct fingerprint_use {
    uint64_t key;
    unsigned count;
};

/* SARIF takes "{0}" for an argument and "[a](b)" for a link. */
static json_t *message_of(const char *words)
{
    CLEANUP(text_free) struct text text = { 0 };
    bool has_link = strstr(words, "](");
    for (const char *at = words; *at; at++) {
        if (strchr("{}", *at))
            text_append(&text, at, 1);
        else if (has_link && strchr("[]\\", *at))
            text_add(&text, "\\");
        text_append(&text, at, 1);
    }
    return json_pack("{ss}", "text", text_string(&text));
}

static json_t *uri_of(const char *path)
{
    CLEANUP(text_free) struct text uri = { 0 };
    text_add(&uri, *path == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        text_printf(&uri, (*at < 0x80 && isalnum(*at)) || strchr("/-._~", *at) ? "%c" : "%%%02X", *at);
    return json_string(text_string(&uri));
}

static json_t *artifact_of(struct log *log, const char *compiled)
{
    const char *path = checkout_find(&log->checkout, compiled)->path;
    return json_pack("{so ss*}", "uri", uri_of(path ?: compiled), "uriBaseId",
                     path || *compiled != '/' ? SOURCE_ROOT : NULL);
}

static json_t *location_of(struct log *log, const struct location *place, const char *words)
{
    json_t *physical = json_pack("{so s{sI}}", "artifactLocation", artifact_of(log, place->file), "region",
                                 "startLine", (json_int_t)MAX(place->line, 1));
    return json_pack("{so so}", "physicalLocation", physical, "message", message_of(words));
}

static bool is_own_line(const struct location *place)
{
    return place->file && place->line && !ownership_is_library_file(place->file);
}

/* The user's line that makes an access, or calls the library that does; or NULL. */
static const struct location *own_code(const struct finding_access *access)
{
    for (const struct finding_stack *stack = access->stacks;
         stack && stack < access->stacks + access->stack_count; stack++)
        if (stack->caller && stack->frames[stack->caller].file)
            return &stack->frames[stack->caller];
    return is_own_line(&access->code) ? &access->code : NULL;
}

/* The edit that is the fix itself, and not what follows from it; or NULL. */
static const struct finding_edit *main_edit(const struct finding *finding)
{
    return finding->advice.edit_count && finding->advice.edits->file ? finding->advice.edits : NULL;
}

static void add_location(json_t *locations, json_t *location)
{
    size_t index;
    json_t *known;
    bool is_new = json_array_size(locations) <= RELATED_LOCATIONS;
    json_array_foreach(locations, index, known) is_new &= !json_equal(known, location);
    if (is_new)
        json_array_append(locations, location);
    json_decref(location);
}

static void add_access(struct log *log, json_t *locations, const struct finding_access *access)
{
    const struct location *code = own_code(access);
    if (!code)
        return;
    AUTO_FREE char *words = xasprintf("%s %s %s", code->function ?: "This line",
                                      access->writes ? "writes" : "reads", access->label ?: "the cache line");
    add_location(locations, location_of(log, code, words));
}

/* The place to change comes first. GitHub drops a result without one, so the last resort is the binary. */
static json_t *locations_of(struct log *log, const struct finding *finding)
{
    json_t *locations = json_array();
    const struct finding_edit *edit = main_edit(finding);
    const struct finding_access *costliest = finding_costliest_access(finding);
    if (edit)
        add_location(locations, location_of(log, &(struct location){ .file = edit->file, edit->line },
                                            "The place to change"));
    if (is_own_line(&finding->object.declared_at))
        add_location(locations, location_of(log, &finding->object.declared_at, "The declaration"));
    if (costliest)
        add_access(log, locations, costliest);
    for (size_t i = 0; i < finding->access_count; i++)
        add_access(log, locations, &finding->accesses[i]);
    if (is_own_line(&finding->object.allocated_at))
        add_location(locations, location_of(log, &finding->object.allocated_at, "The allocation"));
    if (!json_array_size(locations)) {
        const char *binary = log->explanation->command
                                 ?: costliest && costliest->code.binary ? costliest->code.binary
                                                                        : "unknown";
        add_location(locations, location_of(log, &(struct location){ .file = binary },
                                            "No line of the program's source is known"));
    }
    return locations;
}

static uint64_t hash_without_indexes(uint64_t hash, const char *name)
{
    for (const char *at = name ?: ""; *at; at++) {
        hash = hash_mix(hash, (unsigned char)*at);
        at += *at == '[' ? strspn(at + 1, "0123456789") : 0;
    }
    return hash;
}

/* From names alone, so that it survives moved lines, other addresses and another checkout. */
static json_t *fingerprints_of(struct log *log, const struct finding *finding)
{
    const struct finding_object *object = &finding->object;
    const struct finding_access *costliest = finding_costliest_access(finding);
    const struct location *code = costliest ? own_code(costliest) : NULL;
    bool is_declared = object->declared_at.file || (object->kind == OBJECT_GLOBAL && object->name);
    uint64_t hash = hash_text(finding->verdict == VERDICT_TRUE_SHARING, object->name ?: object->type);
    if (object->declared_at.file)
        hash = hash_text(hash, text_basename(object->declared_at.file));
    if (main_edit(finding))
        hash = hash_text(hash, main_edit(finding)->name);
    else if (costliest && finding->verdict == VERDICT_TRUE_SHARING && is_declared)
        hash = hash_without_indexes(hash, costliest->field);
    else if (code && !object->name && !object->type)
        hash = hash_text(hash, code->function);
    unsigned count = ++TABLE_GET(&log->fingerprints, struct fingerprint_use, &hash)->count;
    AUTO_FREE char *value = xasprintf("%016" PRIx64 ":%u", hash, count);
    /* GitHub's upload action adds primaryLocationLineHash itself, and warns of any other value there. */
    return json_pack("{ss}", "c2cNames/v1", value);
}

static json_t *replacement_of(const struct finding_edit *edit)
{
    const struct source_range *range = &edit->range;
    return json_pack("{s{sI sI sI sI} s{ss}}", "deletedRegion", "startLine", (json_int_t)MAX(range->line, 1),
                     "startColumn", (json_int_t)MAX(range->column, 1), "endLine",
                     (json_int_t)MAX(range->end_line, 1), "endColumn", (json_int_t)MAX(range->end_column, 1),
                     "insertedContent", "text", edit->text);
}

static int compare_edits(const void *left, const void *right)
{
    return finding_edit_compare(*(const struct finding_edit *const *)left,
                                *(const struct finding_edit *const *)right);
}

/* NULL if it has no edits that apply. */
static json_t *fixes_of(struct log *log, const struct finding_advice *advice)
{
    if (!advice->edit_count || checkout_check(&log->checkout, advice))
        return NULL;
    AUTO_FREE const struct finding_edit **edits = xcalloc(advice->edit_count, sizeof *edits);
    for (size_t i = 0; i < advice->edit_count; i++)
        edits[i] = &advice->edits[i];
    sort(edits, advice->edit_count, sizeof *edits, compare_edits);
    json_t *changes = json_array(), *replacements = NULL;
    for (size_t i = 0; i < advice->edit_count; i++) {
        if (!i || edits[i]->file_hash != edits[i - 1]->file_hash) {
            replacements = json_array();
            json_array_append_new(changes,
                                  json_pack("{so so}", "artifactLocation", artifact_of(log, edits[i]->file),
                                            "replacements", replacements));
        }
        json_array_append_new(replacements, replacement_of(edits[i]));
    }
    return json_pack("[{so so}]", "description", message_of(advice->text), "artifactChanges", changes);
}

static enum pattern pattern_of(const struct finding *finding)
{
    for (int pattern = 0; finding->advice.pattern && pattern < PATTERN_COUNT; pattern++)
        if (strcmp(pattern_labels[pattern].key, finding->advice.pattern) == 0)
            return pattern;
    return PATTERN_UNKNOWN;
}

static json_t *result_of(struct log *log, const struct finding *finding)
{
    json_t *related = locations_of(log, finding), *location;
    json_t *primary = json_pack("[O]", json_array_get(related, 0));
    json_array_remove(related, 0);
    size_t index;
    json_array_foreach(related, index, location)
        json_object_set_new(location, "id", json_integer((json_int_t)index + 1));
    AUTO_FREE char *cost = finding->one_core ? xstrdup("has an unknown cost, as it was seen within one core")
                                             : xasprintf("costs %.1f%% of %s", finding_share(finding),
                                                         log->explanation->cost_words);
    AUTO_FREE char *words =
        xasprintf("%s in %s %s. %s: %s", finding_verdict_words(finding), finding->object.title, cost,
                  finding->verdict == VERDICT_UNKNOWN ? "Next" : "Fix", finding->advice.text);
    bool is_false = finding->verdict == VERDICT_FALSE_SHARING || finding->verdict == VERDICT_MIXED;
    return json_pack("{ss si ss so so so so so* s{ss sf}}", "ruleId", pattern_labels[pattern_of(finding)].key,
                     "ruleIndex", (int)pattern_of(finding), "level", is_false ? "warning" : "note", "message",
                     message_of(words), "locations", primary, "relatedLocations", related,
                     "partialFingerprints", fingerprints_of(log, finding), "fixes",
                     fixes_of(log, &finding->advice), "properties", "verdict",
                     verdict_labels[finding->verdict].key, "costPercent", finding->cost_percent);
}

static json_t *rule_of(const struct label *pattern)
{
    AUTO_FREE char *full =
        xasprintf("%s. The line then moves between CPUs, and each move stalls a thread.", pattern->words);
    AUTO_FREE char *help = xasprintf(
        "%s Each result gives its own fix; `c2c explain` shows the threads and the accesses.", full);
    return json_pack("{ss so so so s{s[s]}}", "id", pattern->key, "shortDescription",
                     message_of(pattern->words), "fullDescription", message_of(full), "help",
                     message_of(help), "properties", "tags", "performance");
}

/* A run that could not have shown contention did not succeed, or it would close every alert. */
static json_t *invocation_of(const struct explanation *explanation)
{
    json_t *notifications = json_array();
    if (explanation->blindness) {
        AUTO_FREE char *words = xasprintf("This run cannot be judged: %s.", blindness_words(explanation));
        json_array_append_new(notifications,
                              json_pack("{ss so}", "level", "error", "message", message_of(words)));
    }
    for (size_t i = 0; i < explanation->note_count; i++)
        json_array_append_new(notifications, json_pack("{ss so}", "level", "note", "message",
                                                       message_of(explanation->notes[i])));
    return json_pack("{sb so}", "executionSuccessful", !explanation->blindness, "toolExecutionNotifications",
                     notifications);
}

void findings_print_sarif(FILE *out, const struct explanation *explanation,
                          const struct source_access *sources)
{
    json_set_alloc_funcs(xmalloc, free);
    struct log log = { explanation, { sources } };
    json_t *rules = json_array(), *results = json_array();
    for (int pattern = 0; pattern < PATTERN_COUNT; pattern++)
        json_array_append_new(rules, rule_of(&pattern_labels[pattern]));
    for (size_t i = 0; i < explanation->finding_count; i++)
        json_array_append_new(results, result_of(&log, &explanation->findings[i]));
    json_auto_t *root =
        json_pack("{ss ss s[{s{s{ss ss so}} s[o] ss so}]}", "$schema", SCHEMA, "version", "2.1.0", "runs",
                  "tool", "driver", "name", "c2c", "version", C2C_VERSION, "rules", rules, "invocations",
                  invocation_of(explanation), "columnKind", "unicodeCodePoints", "results", results);
    json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putc('\n', out);
    table_free(&log.fingerprints);
    checkout_free(&log.checkout);
}
