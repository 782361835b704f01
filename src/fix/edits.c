#include "fix/edits.h"

#include "base/text.h"
#include "symbols/ownership.h"

static void keep_first(const struct editor *editor, const char **reason, const char *format,
                       va_list arguments)
{
    if (*reason)
        return;
    AUTO_FREE char *text = xvasprintf(format, arguments);
    AUTO_FREE char *printable = text_printable(text);
    *reason = arena_strdup(editor->naming->arena, printable);
}

bool editor_fail(struct editor *editor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    keep_first(editor, &editor->fault, format, arguments);
    va_end(arguments);
    return false;
}

bool editor_doubt(struct editor *editor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    keep_first(editor, editor->attempt.takes_likely ? &editor->doubt : &editor->fault, format, arguments);
    va_end(arguments);
    return editor->attempt.takes_likely;
}

const char *editor_place(const struct editor *editor, const struct editable *source,
                         const struct token *token)
{
    return arena_printf(editor->naming->arena, "%s:%u", text_basename(source->path), token->line);
}

static struct place own_place(const struct editor *editor)
{
    const struct location *code = memory_ref_own_code(editor->ref);
    const struct target *target = editor->naming->evidence->trace->target;
    if (code)
        return (struct place){ target_image(target, code->image), code->offset };
    return editor->ref->is_variable ? (struct place){ editor->ref->variable.image } : editor->ref->code;
}

const struct image *editor_image(const struct editor *editor)
{
    return own_place(editor).image;
}

bool editor_check(struct editor *editor, const struct editable *source)
{
    if (!source->text) {
        editor->lacks_source = !editor->fault;
        return editor_fail(editor, "%s was not found; give its directory with --source-dir", source->path);
    }
    time_t built = symbols_build(editor->sources->symbols, own_place(editor)).time;
    if (built && source->time > built)
        return editor_fail(editor, "%s has changed since the build; build and record again",
                           text_basename(source->path));
    return true;
}

struct editable *editor_open(struct editor *editor, const char *path)
{
    if (!path || ownership_is_library_file(path)) {
        editor_fail(editor, path ? "the declaration is in a library's file"
                                 : "the debug information does not say where the declaration is");
        return NULL;
    }
    struct editable *source = sources_read(editor->sources, path);
    return editor_check(editor, source) ? source : NULL;
}

struct source_set editor_all_sources(struct editor *editor)
{
    struct source_set set = { 0 };
    const struct image *image = own_place(editor).image;
    const char *const *paths;
    size_t count = image ? symbols_own_sources(editor->sources->symbols, image, &paths) : 0;
    CLEANUP(table_free) struct table contents = { 0 };
    for (size_t i = 0; i < count; i++) {
        struct editable *source = sources_read(editor->sources, paths[i]);
        /* Units may spell one header's path in several ways. */
        if (source->text && table_add_word(&contents, source->hash) == set.list.count)
            VEC_PUSH(&set.list, source);
        /* Compilers name what has no file as in "<built-in>", and rustc a unit as in "main.rs/@/main.0". */
        if (!source->text && !set.unread && *text_basename(paths[i]) != '<' && !strstr(paths[i], "/@") &&
            strchr(text_basename(paths[i]), '.'))
            set.unread = paths[i];
    }
    return set;
}

bool editor_has_read(struct editor *editor, const char *unread)
{
    return !unread ||
           editor_doubt(editor, "%s may use it, and was not found; give its directory with --source-dir",
                        unread);
}

static void locate(const struct editable *source, const char *at, unsigned *line, unsigned *column)
{
    size_t low = 0, high = source->line_ends.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (source->line_ends.items[middle] < at)
            low = middle + 1;
        else
            high = middle;
    }
    *line = (unsigned)low + 1;
    *column = 1;
    for (const char *byte = source_line_start(source, at); byte < at; byte++)
        *column += (*byte & 0xc0) != 0x80;
}

static const char *with_line_ends(const struct editable *source, char *lines, struct arena *arena)
{
    const char *first = strchr(source->text, '\n');
    const char *end = first && first > source->text && first[-1] == '\r' ? "\r\n" : "\n";
    CLEANUP(text_free) struct text text = { 0 };
    for (const char *line; (line = strsep(&lines, "\n"));)
        text_printf(&text, "%s%s", line, lines ? end : "");
    AUTO_FREE char *printable = text_printable_lines(text_string(&text));
    return arena_strdup(arena, printable);
}

bool edit_is_declaration(const struct finding_edit *edit)
{
    return strcmp(edit->kind, "field") == 0 || strcmp(edit->kind, "type") == 0 ||
           strcmp(edit->kind, "variable") == 0;
}

uint64_t edit_hash(const struct finding_edit *edit)
{
    if (!edit->text)
        return hash_text(edit->line, edit->name);
    return hash_text(hash_mix(hash_mix(edit->file_hash, edit->range.offset), edit->range.length), edit->text);
}

bool editor_replace(struct editor *editor, const struct editable *source, const char *start, const char *end,
                    struct purpose purpose, const char *format, ...)
{
    if (!editor_check(editor, source))
        return false;
    struct arena *arena = editor->naming->arena;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *name = text_printable(purpose.name);
    struct finding_edit edit = {
        .kind = purpose.kind,
        .name = arena_strdup(arena, name),
        .file = arena_strdup(arena, source->path),
        .insert = arena_strdup(arena, purpose.insert),
        .operation = start == end ? "insert" : "replace",
        .range = { (uint64_t)(start - source->text), (uint64_t)(end - start) },
        .text = with_line_ends(source, text, arena),
        .file_hash = source->hash,
    };
    locate(source, start, &edit.range.line, &edit.range.column);
    locate(source, end, &edit.range.end_line, &edit.range.end_column);
    edit.line = edit.range.line;
    VEC_PUSH(&editor->edits, edit);
    return true;
}

bool editor_insert_line(struct editor *editor, const struct editable *source, const struct token *token,
                        struct purpose purpose, const char *line)
{
    const char *start = source_line_start(source, token->text);
    return editor_replace(editor, source, start, start, purpose, "%.*s%s\n", (int)strspn(start, " \t"), start,
                          line);
}

const char *editor_plain_name(const struct editor *editor, const char *name)
{
    const char *start = name, *end = NULL;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (!depth && strchr(" :./", *at)) {
            start = at + 1;
            end = NULL;
        } else if (strchr("<[{(", *at) && !depth++ && !end) {
            end = at;
        }
        depth -= depth && strchr(">]})", *at);
    }
    return arena_strndup(editor->naming->arena, start, end ? (size_t)(end - start) : strlen(start));
}
