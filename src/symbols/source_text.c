#include "symbols/source_text.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/text.h"

enum {
    TAB_COLUMNS = 8
};

static const char *displayed_line(struct arena *arena, char *line)
{
    CLEANUP(text_free) struct text shown = { 0 };
    if (text_ends_with(line, "\r"))
        line[strlen(line) - 1] = '\0';
    for (char *piece; (piece = strsep(&line, "\t"));) {
        AUTO_FREE char *printable = text_printable(piece);
        text_printf(&shown, "%s%*s", printable,
                    line ? (int)(TAB_COLUMNS - text_width(printable) % TAB_COLUMNS) : 0, "");
    }
    return arena_strdup(arena, text_string(&shown));
}

static void read_lines(struct source_texts *texts, struct source_file *file)
{
    size_t size = 0;
    AUTO_FREE char *moved = texts->symfs ? xasprintf("%s/%s", texts->symfs, file->path) : NULL;
    AUTO_FREE char *contents = moved ? file_read_all(moved, MAX_SOURCE_BYTES, &size) : NULL;
    if (!contents)
        contents = file_read_all(file->path, MAX_SOURCE_BYTES, &size);
    if (!contents || strlen(contents) != size)
        return;
    VEC(const char *) lines = { 0 };
    for (char *rest = contents; rest && *rest;)
        VEC_PUSH(&lines, displayed_line(&texts->arena, strsep(&rest, "\n")));
    if (lines.count)
        file->lines = arena_copy(&texts->arena, lines.items, lines.count * sizeof *lines.items);
    file->line_count = lines.count;
    VEC_FREE(&lines);
}

const struct source_file *source_text_file(struct source_texts *texts, const char *path)
{
    VEC_EACH(known, &texts->files)
        if (strcmp((*known)->path, path) == 0)
            return *known;
    struct source_file *file = ARENA_NEW(&texts->arena, struct source_file, 1);
    file->path = arena_strdup(&texts->arena, path);
    read_lines(texts, file);
    VEC_PUSH(&texts->files, file);
    return file;
}

const char *source_text_line(struct source_texts *texts, const char *path, unsigned number)
{
    const struct source_file *file = path ? source_text_file(texts, path) : NULL;
    return file && number && number <= file->line_count ? file->lines[number - 1] : NULL;
}

void source_texts_free(struct source_texts *texts)
{
    VEC_FREE(&texts->files);
    arena_free(&texts->arena);
}
