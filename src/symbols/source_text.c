#include "symbols/source_text.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/text.h"

#include <limits.h>
#include <sys/stat.h>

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

static bool has_source_suffix(const char *path)
{
    static const char *const suffixes[] = {
        "c",   "h",   "cc",  "cp",  "cpp", "cxx",  "c++",   "cppm",  "ixx", "hh",  "hpp",
        "hxx", "h++", "inc", "inl", "ipp", "tcc",  "tpp",   "cu",    "cuh", "m",   "mm",
        "s",   "asm", "rs",  "go",  "zig", "d",    "f",     "f90",   "f95", "f03", "f08",
        "adb", "ads", "y",   "l",   "kt",  "java", "scala", "swift",
    };
    const char *dot = strrchr(text_basename(path), '.');
    for (size_t i = 0; dot && i < ARRAY_SIZE(suffixes); i++)
        if (strcasecmp(dot + 1, suffixes[i]) == 0)
            return true;
    return false;
}

static bool lies_under(const char *real_path, const char *directory)
{
    AUTO_FREE char *real = directory ? realpath(directory, NULL) : NULL;
    return real && text_starts_with(real_path, real) && (real_path[strlen(real)] == '/' || !real[1]);
}

static bool is_known(const struct source_access *access, const char *path)
{
    VEC_EACH(known, &access->known_paths)
        if (strcmp(*known, path) == 0)
            return true;
    return access->allows_all;
}

static char *find_under(const struct source_access *access, const char *root, const char *path, bool known)
{
    AUTO_FREE char *joined = root ? xasprintf("%s/%s", root, path) : xstrdup(path);
    char *real = realpath(joined, NULL);
    struct stat status;
    if (real && stat(real, &status) == 0 && S_ISREG(status.st_mode) &&
        (known ||
         (has_source_suffix(real) && (lies_under(real, ".") || lies_under(real, access->directory)))))
        return real;
    free(real);
    return NULL;
}

static char *find_in_directory(const struct source_access *access, const char *path, bool known)
{
    char *found = NULL;
    for (const char *end = path; !found && access->directory && end && *end; end = strchr(end + 1, '/'))
        found = find_under(access, access->directory, end, known);
    return found;
}

static char *find_source(const struct source_access *access, const char *path)
{
    bool known = is_known(access, path);
    char *found = access->symfs ? find_under(access, access->symfs, path, known) : NULL;
    if (!found)
        found = find_under(access, NULL, path, known);
    return found ? found : find_in_directory(access, path, known);
}

char *source_find_to_edit(const struct source_access *access, const char *path)
{
    if (strlen(path) >= PATH_MAX)
        return NULL;
    bool known = is_known(access, path);
    /* A patch may be asked for from anywhere in the checkout. */
    AUTO_FREE char *top = access->directory ? NULL : file_repository(".");
    char *found = find_under(top ? &(struct source_access){ .directory = top } : access, NULL, path, known);
    if (!access->directory || (found && lies_under(found, access->directory)))
        return found;
    free(found);
    return find_in_directory(access, path, known);
}

static void read_lines(struct source_texts *texts, struct source_file *file)
{
    size_t size = 0;
    AUTO_FREE char *found = strlen(file->path) < PATH_MAX ? find_source(&texts->access, file->path) : NULL;
    AUTO_FREE char *contents = found ? file_read_all(found, MAX_SOURCE_BYTES, &size) : NULL;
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

void source_access_free(struct source_access *access)
{
    VEC_EACH(path, &access->known_paths)
        free(*path);
    VEC_FREE(&access->known_paths);
}
