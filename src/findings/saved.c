#include "findings/saved.h"

#include "base/bounds.h"
#include "base/text.h"
#include "findings/blindness.h"
#include "findings/schema.h"

#include <ctype.h>
#include <math.h>

/* Sums of rounded shares may pass 100 by a little. */
#define MOST_PERCENT 100.01
#define LEAST_GAIN (-1e6)
#define MOST_SECONDS 9e9

struct json_reader {
    const char *name;
    struct arena *arena;
    struct text path; /* to the value at hand, as jq would write it */
    struct error *error;
};

static bool hint_to_save(struct error *error)
{
    return error_hint(error, "give a recording, or what `c2c explain --format json` wrote, unchanged");
}

static bool expected(struct json_reader *reader, const json_t *value, const char *what)
{
    AUTO_FREE char *found =
        value ? json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_ENSURE_ASCII) : NULL;
    error_set(reader->error, "%s: %s: expected %s, but %s%.40s", reader->name, text_string(&reader->path),
              what, found ? "found " : "it is missing", found ? found : "");
    return hint_to_save(reader->error);
}

static const char *keep_text(struct arena *arena, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    return arena_strdup(arena, printable);
}

static const char *keep_lines(struct arena *arena, const char *text)
{
    AUTO_FREE char *printable = text_printable_lines(text);
    return arena_strdup(arena, printable);
}

/* Tools that rewrite JSON may turn 5 into 5.0. */
static bool whole_number(const json_t *value, double most, uint64_t *number)
{
    double real = json_number_value(value);
    if (!json_is_number(value) || real < 0 || real > most || real != floor(real))
        return false;
    *number = json_is_integer(value) ? (uint64_t)json_integer_value(value) : (uint64_t)real;
    return true;
}

static bool read_value(struct json_reader *reader, const struct schema_member *member, const json_t *value,
                       char *owner);

static bool read_member(struct json_reader *reader, const struct schema_member *member, const json_t *object,
                        char *owner)
{
    size_t length = reader->path.length;
    text_printf(&reader->path, ".%s", member->key);
    if (!read_value(reader, member, json_object_get(object, member->key), owner))
        return false;
    text_cut(&reader->path, length);
    return true;
}

static bool read_members(struct json_reader *reader, const struct schema_member *members,
                         const json_t *object, char *owner)
{
    if (!json_is_object(object))
        return expected(reader, object, "an object");
    for (const struct schema_member *member = members; member->key; member++)
        if (member->type == MEMBER_INLINE
                ? !read_members(reader, member->inner, object, owner + member->offset)
                : !read_member(reader, member, object, owner))
            return false;
    return true;
}

static bool read_items(struct json_reader *reader, const struct schema_member *item, const json_t *array,
                       char *items)
{
    size_t length = reader->path.length;
    for (size_t i = 0; i < json_array_size(array); i++) {
        text_printf(&reader->path, "[%zu]", i);
        if (!read_value(reader, item, json_array_get(array, i), items + i * item->size))
            return false;
        text_cut(&reader->path, length);
    }
    return true;
}

static bool read_list(struct json_reader *reader, const struct schema_member *member, const json_t *value,
                      char *owner)
{
    if (!json_is_array(value))
        return expected(reader, value, "an array");
    /* An item of a few bytes must not take a kilobyte unless it is what it should be. */
    for (size_t i = 0; member->inner->type == MEMBER_OBJECT && i < json_array_size(value); i++) {
        if (!json_object_size(json_array_get(value, i))) {
            text_printf(&reader->path, "[%zu]", i);
            return expected(reader, json_array_get(value, i), "an object with keys");
        }
    }
    char *items = arena_alloc(reader->arena, json_array_size(value), member->inner->size);
    *(char **)(owner + member->offset) = items;
    *(size_t *)(owner + member->count_offset) = json_array_size(value);
    return read_items(reader, member->inner, value, items);
}

static bool read_array(struct json_reader *reader, const struct schema_member *member, const json_t *value,
                       char *items)
{
    size_t count = member->size / member->inner->size;
    if (json_array_size(value) == count)
        return read_items(reader, member->inner, value, items);
    AUTO_FREE char *what = xasprintf("an array of %zu numbers", count);
    return expected(reader, value, what);
}

static bool read_tally(struct json_reader *reader, const struct schema_member *member, const json_t *value,
                       char *counts)
{
    if (!json_is_object(value))
        return expected(reader, value, "an object");
    for (size_t i = 0; i < member->label_count; i++) {
        struct schema_member count = { member->labels[i].key, MEMBER_UNSIGNED, i * sizeof(uint64_t),
                                       sizeof(uint64_t) };
        if (!read_member(reader, &count, value, counts))
            return false;
    }
    return true;
}

static bool read_label(struct json_reader *reader, const struct schema_member *member, const json_t *value,
                       unsigned *index)
{
    CLEANUP(text_free) struct text choices = { 0 };
    for (*index = 0; *index < member->label_count; ++*index) {
        const char *key = member->labels[*index].key;
        if (key && json_is_string(value) && strcmp(json_string_value(value), key) == 0)
            return true;
        if (key)
            text_printf(&choices, "%s\"%s\"", choices.length ? ", " : "one of ", key);
    }
    return expected(reader, value, text_string(&choices));
}

static bool read_integer(struct json_reader *reader, const struct schema_member *member, const json_t *value,
                         void *place)
{
    bool wide = member->size == sizeof(uint64_t);
    uint64_t number;
    if (!whole_number(value, wide ? (double)INT64_MAX : INT32_MAX, &number))
        return expected(reader, value,
                        wide ? "a whole number of 0 or more" : "a whole number from 0 to 2147483647");
    if (wide)
        *(uint64_t *)place = number;
    else
        *(uint32_t *)place = (uint32_t)number;
    return true;
}

static bool read_value(struct json_reader *reader, const struct schema_member *member, const json_t *value,
                       char *owner)
{
    void *place = owner + member->offset;
    if ((!value || json_is_null(value)) && !(member->flags & REQUIRED)) {
        if (member->type == MEMBER_ID)
            *(int32_t *)place = -1;
        if (member->type == MEMBER_LABEL)
            *(unsigned *)place = member->fallback;
        return true;
    }
    switch (member->type) {
    case MEMBER_TEXT:
        if (!json_is_string(value))
            return expected(reader, value, "a string");
        *(const char **)place =
            (member->flags & HAS_LINES ? keep_lines : keep_text)(reader->arena, json_string_value(value));
        break;
    case MEMBER_FLAG:
        *(bool *)place = json_is_true(value);
        return json_is_boolean(value) || expected(reader, value, "true or false");
    case MEMBER_UNSIGNED:
    case MEMBER_ID:
        return read_integer(reader, member, value, place);
    case MEMBER_ADDRESS:
        return (json_is_string(value) && text_to_u64(json_string_value(value), 0, UINT64_MAX, place)) ||
               expected(reader, value, "a string such as \"0x1a40\"");
    case MEMBER_PERCENT:
        *(double *)place = json_number_value(value);
        return (json_is_number(value) && *(double *)place >= 0 && *(double *)place <= MOST_PERCENT) ||
               expected(reader, value, "a number from 0 to 100");
    case MEMBER_SECONDS:
        if (!json_is_number(value) || json_number_value(value) < 0 || json_number_value(value) > MOST_SECONDS)
            return expected(reader, value, "a number of seconds");
        *(uint64_t *)place = (uint64_t)llround(json_number_value(value) * 1e9);
        break;
    case MEMBER_GAIN:
        *(double *)place = json_number_value(value);
        *(bool *)(owner + member->count_offset) = true;
        return (json_is_number(value) && *(double *)place >= LEAST_GAIN &&
                *(double *)place <= MOST_PERCENT) ||
               expected(reader, value, "a percentage of at most 100");
    case MEMBER_LABEL:
        return read_label(reader, member, value, place);
    case MEMBER_OBJECT:
    case MEMBER_INLINE:
        return read_members(reader, member->inner, value, place);
    case MEMBER_LIST:
        return read_list(reader, member, value, owner);
    case MEMBER_ARRAY:
        return read_array(reader, member, value, place);
    case MEMBER_TALLY:
        return read_tally(reader, member, value, place);
    case MEMBER_DERIVED:
        break;
    }
    return true;
}

/* What findings.h promises, and the tables cannot say. */
static bool check_access(struct json_reader *reader, const struct finding_access *access, const json_t *saved,
                         unsigned line_size)
{
    if (access->offset >= line_size) {
        text_printf(&reader->path, ".offset");
        return expected(reader, json_object_get(saved, "offset"), "a byte within the line");
    }
    if (!access->stack_count) {
        text_printf(&reader->path, ".stacks");
        return expected(reader, json_object_get(saved, "stacks"), "at least one stack");
    }
    for (size_t i = 0; i < access->stack_count; i++) {
        if (access->stacks[i].caller >= access->stacks[i].frame_count) {
            text_printf(&reader->path, ".stacks[%zu]", i);
            return expected(reader, json_array_get(json_object_get(saved, "stacks"), i),
                            "frames, with the caller among them");
        }
    }
    return true;
}

static bool check_finding(struct json_reader *reader, const struct finding *finding, const json_t *saved,
                          unsigned line_size)
{
    size_t length = reader->path.length;
    for (size_t i = 0; i < finding->access_count; i++) {
        text_printf(&reader->path, ".accesses[%zu]", i);
        if (!check_access(reader, &finding->accesses[i],
                          json_array_get(json_object_get(saved, "accesses"), i), line_size))
            return false;
        text_cut(&reader->path, length);
    }
    return true;
}

/* A file of 0.1.0 has no `blindness_reason`, and was judged by laxer rules. */
static void complete_blindness(struct explanation *run, const json_t *root)
{
    if (!run->blindness)
        run->blindness_reason = NULL;
    if (!run->samples && !run->blindness_reason && run->blindness <= BLIND_TOO_SHORT) {
        run->blindness = BLIND_TOO_SHORT;
        run->blindness_reason = "it has no samples; let it work for a second or more, or widen the filters";
    }
    if (!json_object_get(root, "blindness_reason"))
        blindness_check_decoding(run);
}

static bool complete(struct json_reader *reader, struct explanation *explanation, const json_t *root)
{
    explanation->source = keep_text(reader->arena, reader->name);
    complete_blindness(explanation, root);
    if (!explanation->line_size || explanation->line_size > 2 * MAX_LINE_SIZE) {
        text_printf(&reader->path, ".line_size");
        return expected(reader, json_object_get(root, "line_size"), "the size of a cache line");
    }
    for (size_t i = 0; i < explanation->finding_count; i++) {
        text_printf(&reader->path, ".findings[%zu]", i);
        if (!check_finding(reader, &explanation->findings[i],
                           json_array_get(json_object_get(root, "findings"), i), explanation->line_size))
            return false;
        text_cut(&reader->path, 0);
    }
    explanation_rank(explanation);
    return true;
}

static bool check_schema(struct json_reader *reader, const json_t *root)
{
    const json_t *value = json_object_get(root, "schema");
    uint64_t schema;
    if (!whole_number(value, INT32_MAX, &schema) || !schema) {
        text_printf(&reader->path, ".schema");
        return expected(reader, value, "the number 1");
    }
    if (schema <= FINDINGS_SCHEMA)
        return true;
    error_set(reader->error, "%s: a newer c2c wrote it: it has schema %u, and this one reads schema %d",
              reader->name, (unsigned)schema, FINDINGS_SCHEMA);
    return error_hint(reader->error, "upgrade c2c, or explain the recording again with this one");
}

static size_t mark_length(const char *bytes, size_t size)
{
    return size >= strlen(UTF8_MARK) && memcmp(bytes, UTF8_MARK, strlen(UTF8_MARK)) == 0 ? strlen(UTF8_MARK)
                                                                                         : 0;
}

bool findings_look_like_json(const char *bytes, size_t size)
{
    size_t at = mark_length(bytes, size);
    while (at < size && isspace((unsigned char)bytes[at]))
        at++;
    return text_is_utf16(bytes, size) || (at < size && (bytes[at] == '{' || bytes[at] == '['));
}

bool findings_parse_json(struct explanation *explanation, const char *name, const char *bytes, size_t size,
                         struct error *error)
{
    if (text_is_utf16(bytes, size)) {
        error_set(error, "%s: it is in UTF-16, and JSON must be in UTF-8", name);
        return error_hint(error, "convert it with `iconv -f UTF-16 -t UTF-8`");
    }
    json_set_alloc_funcs(xmalloc, free);
    size_t mark = mark_length(bytes, size);
    json_error_t fault;
    json_auto_t *root = json_loadb(bytes + mark, size - mark, JSON_REJECT_DUPLICATES, &fault);
    if (!root) {
        error_set(error, "%s:%d:%d: not valid JSON: %s", name, fault.line, fault.column, fault.text);
        return hint_to_save(error);
    }
    struct json_reader reader = { name, &explanation->arena, .error = error };
    bool done = check_schema(&reader, root) &&
                read_members(&reader, explanation_members, root, (char *)explanation) &&
                complete(&reader, explanation, root);
    text_free(&reader.path);
    return done;
}
