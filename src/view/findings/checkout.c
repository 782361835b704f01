#include "view/findings/checkout.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/table.h"
#include "base/text.h"

static const char *below(const char *root, const char *path)
{
    size_t length = root && strcmp(root, "/") != 0 ? strlen(root) : 0;
    return root && strncmp(path, root, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

static void place_file(struct checkout *checkout, struct checkout_file *file, const char *real)
{
    AUTO_FREE char *directory = file_directory(real);
    const char *given = checkout->access->directory;
    char *roots[] = { given ? realpath(given, NULL) : NULL, file_repository("."), file_repository(directory),
                      realpath(".", NULL) };
    file->is_below = below(roots[ARRAY_SIZE(roots) - 1], real);
    for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
        if (!file->path && below(roots[i], real)) {
            AUTO_FREE char *top = file_repository(roots[i]);
            file->path = arena_strdup(&checkout->arena, below(roots[i], real));
            file->is_in_repository = top && strcmp(top, roots[i]) == 0;
        }
        free(roots[i]);
    }
}

const struct checkout_file *checkout_find(struct checkout *checkout, const char *compiled)
{
    VEC_EACH(known, &checkout->files)
        if (strcmp((*known)->compiled, compiled) == 0)
            return *known;
    struct checkout_file *file = ARENA_NEW(&checkout->arena, struct checkout_file, 1);
    AUTO_FREE char *real = source_find_to_edit(checkout->access, compiled);
    file->compiled = compiled;
    if (real || !strstr(compiled, "/../"))
        place_file(checkout, file, real ? real : compiled);
    VEC_EACH(known, &checkout->files)
        if (file->path && (*known)->path && strcmp((*known)->path, file->path) == 0)
            return *known;
    file->text = real ? file_read_all(real, MAX_SOURCE_BYTES, &file->size) : NULL;
    VEC_PUSH(&checkout->files, file);
    return file;
}

const char *checkout_check(struct checkout *checkout, const struct finding_advice *advice)
{
    for (const struct finding_edit *edit = advice->edits; edit && edit < advice->edits + advice->edit_count;
         edit++) {
        if (!edit->file || !edit->text)
            return advice->left_out
                       ?: "the findings were saved without the edits' places; give the recording";
        const struct checkout_file *file = checkout_find(checkout, edit->file);
        const char *fault =
            !file->text ? "was not found; give its directory with --source-dir"
            : hash_bytes(file->text, file->size) != edit->file_hash || edit->range.offset > file->size ||
                    edit->range.length > file->size - edit->range.offset
                ? "has changed since the findings were saved; build and record again"
            : !file->path ? "is in no repository; say with --source-dir where the paths should begin"
                          : NULL;
        if (fault)
            return arena_printf(&checkout->arena, "%s %s", edit->file, fault);
    }
    return NULL;
}

void checkout_free(struct checkout *checkout)
{
    VEC_EACH(file, &checkout->files)
        free((*file)->text);
    VEC_FREE(&checkout->files);
    arena_free(&checkout->arena);
}
