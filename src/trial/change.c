#include "trial/change.h"

struct placed_edit {
    const struct checkout_file *file;
    const struct finding_edit *edit;
};

static int compare_edits(const void *left, const void *right)
{
    const struct placed_edit *a = left, *b = right;
    return strcmp(a->file->path, b->file->path) ?: finding_edit_compare(a->edit, b->edit);
}

static struct text text_of(const char *chars, size_t length)
{
    struct text text = { 0 };
    text_append(&text, chars, length);
    return text;
}

/* The edits are those of one file, in order. */
static bool apply(struct changed_file *file, const struct placed_edit *edits, size_t count)
{
    size_t at = 0;
    for (size_t i = 0; i < count; i++) {
        const struct finding_edit *edit = edits[i].edit;
        if (i && !finding_edit_compare(edit, edits[i - 1].edit))
            continue;
        if (edit->range.offset < at)
            return false;
        text_append(&file->after, text_string(&file->before) + at, edit->range.offset - at);
        text_add(&file->after, edit->text);
        at = edit->range.offset + edit->range.length;
    }
    text_append(&file->after, text_string(&file->before) + at, file->before.length - at);
    return true;
}

const char *change_make(struct source_change *change, struct checkout *checkout,
                        const struct finding_candidate *candidate)
{
    size_t count = candidate->edit_count;
    const char *fault =
        checkout_check(checkout, &(struct finding_advice){ .edits = candidate->edits, .edit_count = count });
    if (fault)
        return fault;
    AUTO_FREE struct placed_edit *edits = xcalloc(count, sizeof *edits);
    for (size_t i = 0; i < count; i++)
        edits[i] =
            (struct placed_edit){ checkout_find(checkout, candidate->edits[i].file), &candidate->edits[i] };
    sort(edits, count, sizeof *edits, compare_edits);
    for (size_t first = 0, end = 0; first < count; first = end) {
        const struct checkout_file *file = edits[first].file;
        while (end < count && edits[end].file == file)
            end++;
        char *path = source_find_to_edit(checkout->access, file->compiled);
        if (!path)
            return arena_printf(&checkout->arena, "%s is gone", file->path);
        VEC_PUSH(&change->files, (struct changed_file){ path, text_of(file->text, file->size) });
        if (!apply(&change->files.items[change->files.count - 1], edits + first, end - first))
            return "its edits overlap";
    }
    return NULL;
}

static struct changed_file *find_file(const struct source_change *change, const char *path)
{
    VEC_EACH(file, &change->files)
        if (strcmp(file->path, path) == 0)
            return file;
    return NULL;
}

void change_supplant(struct source_change *change, const struct source_change *made)
{
    VEC_EACH(old, &made->files) {
        if (!find_file(change, old->path))
            VEC_PUSH(&change->files,
                     (struct changed_file){ xstrdup(old->path), .after = text_of(text_string(&old->before),
                                                                                 old->before.length) });
        struct changed_file *file = find_file(change, old->path);
        text_free(&file->before);
        file->before = text_of(text_string(&old->after), old->after.length);
    }
}

void change_free(struct source_change *change)
{
    VEC_EACH(file, &change->files) {
        free(file->path);
        text_free(&file->before);
        text_free(&file->after);
    }
    VEC_FREE(&change->files);
}
