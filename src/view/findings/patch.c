#include "view/findings/patch.h"

#include "base/text.h"
#include "view/findings/checkout.h"

enum {
    CONTEXT_LINES = 3
};

struct file_change {
    const struct checkout_file *file;
    const struct finding_edit *edit;
};

struct patch {
    struct checkout checkout;
    VEC(struct file_change) changes;
};

static size_t end_of(const struct finding_edit *edit)
{
    return edit->range.offset + edit->range.length;
}

static bool is_same(const struct file_change *a, const struct file_change *b)
{
    return a->file == b->file && a->edit->range.offset == b->edit->range.offset &&
           a->edit->range.length == b->edit->range.length && strcmp(a->edit->text, b->edit->text) == 0;
}

static bool is_size(const struct file_change *change)
{
    return strcmp(change->edit->kind, "size") == 0;
}

static bool collide(const struct file_change *a, const struct file_change *b)
{
    if (a->file != b->file || is_same(a, b))
        return false;
    return (a->edit->range.offset < end_of(b->edit) && b->edit->range.offset < end_of(a->edit)) ||
           (a->edit->range.offset == b->edit->range.offset && is_size(a) && is_size(b));
}

/* False, with the patch as it was, if the edits collide with those that it has. */
static bool add_edits(struct patch *patch, const struct finding_advice *advice)
{
    size_t before = patch->changes.count;
    bool collides = false, shares_size = false;
    for (size_t i = 0; i < advice->edit_count; i++) {
        struct file_change change = { checkout_find(&patch->checkout, advice->edits[i].file),
                                      &advice->edits[i] };
        bool is_known = false;
        for (size_t j = 0; j < before; j++) {
            is_known |= is_same(&patch->changes.items[j], &change);
            collides |= collide(&patch->changes.items[j], &change);
        }
        shares_size |= is_known && is_size(&change);
        if (!is_known)
            VEC_PUSH(&patch->changes, change);
    }
    /* A size that was worked out for one fix need not be enough for two. */
    if (collides || (shares_size && patch->changes.count > before)) {
        patch->changes.count = before;
        return false;
    }
    return true;
}

static int compare_changes(const void *left, const void *right)
{
    const struct file_change *a = left, *b = right;
    return strcmp(a->file->path, b->file->path) ?: finding_edit_compare(a->edit, b->edit);
}

static size_t line_start(const struct checkout_file *file, size_t at)
{
    while (at && file->text[at - 1] != '\n')
        at--;
    return at;
}

static size_t next_line(const struct checkout_file *file, size_t at)
{
    const char *end = memchr(file->text + at, '\n', file->size - at);
    return end ? (size_t)(end + 1 - file->text) : file->size;
}

/* Whether a change only adds whole lines. */
static bool adds_lines(const struct file_change *change)
{
    const struct finding_edit *edit = change->edit;
    return !edit->range.length && text_ends_with(edit->text, "\n") &&
           line_start(change->file, edit->range.offset) == edit->range.offset;
}

/* The end of the old lines that a change rewrites. */
static size_t changed_end(const struct file_change *change)
{
    return adds_lines(change) ? change->edit->range.offset : next_line(change->file, end_of(change->edit));
}

/* Returns their number. */
static size_t add_lines(struct text *hunk, char mark, const char *lines, size_t size)
{
    size_t count = 0;
    for (const char *end = lines + size; lines < end; count++) {
        const char *line_end = memchr(lines, '\n', (size_t)(end - lines));
        const char *next = line_end ? line_end + 1 : end;
        text_append(hunk, &mark, 1);
        text_append(hunk, lines, (size_t)(next - lines));
        if (!line_end)
            text_add(hunk, "\n\\ No newline at end of file\n");
        lines = next;
    }
    return count;
}

static size_t skip_context(const struct checkout_file *file, size_t at, int lines)
{
    for (; lines > 0; lines--)
        at = next_line(file, at);
    for (; lines < 0 && at; lines++)
        at = line_start(file, at - 1);
    return at;
}

/* Prints the changes from `change` on that lie close together, and returns the next. `growth` counts the
 * lines that the file has gained. */
static const struct file_change *print_hunk(FILE *out, const struct file_change *change,
                                            const struct file_change *end, ptrdiff_t *growth)
{
    const struct checkout_file *file = change->file;
    CLEANUP(text_free) struct text hunk = { 0 };
    size_t at = skip_context(file, line_start(file, change->edit->range.offset), -CONTEXT_LINES);
    size_t first_line = 1, kept = 0, removed = 0, added = 0;
    for (size_t i = 0; i < at; i++)
        first_line += file->text[i] == '\n';
    do {
        size_t start = line_start(file, change->edit->range.offset), stop = start;
        kept += add_lines(&hunk, ' ', file->text + at, start - at);
        CLEANUP(text_free) struct text lines = { 0 };
        at = start;
        do {
            text_append(&lines, file->text + at, change->edit->range.offset - at);
            text_add(&lines, change->edit->text);
            at = end_of(change->edit);
            stop = MAX(stop, changed_end(change));
        } while (++change < end && change->file == file && change->edit->range.offset < stop);
        text_append(&lines, file->text + at, stop - at);
        removed += add_lines(&hunk, '-', file->text + start, stop - start);
        added += add_lines(&hunk, '+', lines.chars, lines.length);
        at = stop;
    } while (change < end && change->file == file &&
             line_start(file, change->edit->range.offset) <= skip_context(file, at, 2 * CONTEXT_LINES));
    kept += add_lines(&hunk, ' ', file->text + at, skip_context(file, at, CONTEXT_LINES) - at);
    fprintf(out, "@@ -%zu,%zu +%td,%zu @@\n", first_line, kept + removed, (ptrdiff_t)first_line + *growth,
            kept + added);
    fwrite(hunk.chars, 1, hunk.length, out);
    *growth += (ptrdiff_t)added - (ptrdiff_t)removed;
    return change;
}

/* As git spells it: in quotes, with escapes, if it has anything unusual. */
static char *quoted_path(const char *prefix, const char *path)
{
    struct text text = { 0 };
    bool is_plain = true;
    text_printf(&text, "\"%s", prefix);
    for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
        bool is_odd = *at < ' ' || *at > '~' || *at == '"' || *at == '\\';
        is_plain &= !is_odd && *at != ' ';
        text_printf(&text, is_odd ? "\\%03o" : "%c", *at);
    }
    text_add(&text, "\"");
    if (is_plain) {
        text_cut(&text, 0);
        text_printf(&text, "%s%s", prefix, path);
    }
    return text_take(&text);
}

/* git takes the paths of its own format from the repository's top, but passes over those outside the
 * directory where it runs, and reports success. It takes the paths of a plain diff from that directory, and
 * fails if one is missing. */
static bool suits_git_format(const struct patch *patch, struct notes *notes)
{
    bool is_in_repository = true;
    VEC_EACH(change, &patch->changes) {
        is_in_repository &= change->file->is_in_repository;
        if (change->file->is_in_repository && !change->file->is_below) {
            notes_add(notes, NOTE_WARNING,
                      "git applies a patch only to files under its current directory, and %s is not. From "
                      "here, use: "
                      "git -C \"$(git rev-parse --show-toplevel)\" apply",
                      change->file->path);
            return false;
        }
    }
    return is_in_repository;
}

static void print_changes(FILE *out, const struct patch *patch, bool as_git)
{
    const struct file_change *change = patch->changes.items;
    for (const struct file_change *end = change ? change + patch->changes.count : NULL; change != end;) {
        const struct checkout_file *file = change->file;
        AUTO_FREE char *old = quoted_path("a/", file->path);
        AUTO_FREE char *new = quoted_path("b/", file->path);
        if (as_git)
            fprintf(out, "diff --git %s %s\n", old, new);
        fprintf(out, "--- %s\n+++ %s\n", old, new);
        for (ptrdiff_t growth = 0; change < end && change->file == file;)
            change = print_hunk(out, change, end, &growth);
    }
}

void findings_print_patch(FILE *out, const struct explanation *explanation,
                          const struct source_access *sources, struct notes *notes)
{
    struct patch patch = { { sources } };
    for (size_t i = 0; i < explanation->finding_count; i++) {
        const struct finding *finding = &explanation->findings[i];
        const struct finding_advice *advice = &finding->advice;
        const char *fault = checkout_check(&patch.checkout, advice);
        if (!fault && !advice->edit_count)
            fault = advice->left_out
                        ?: finding->verdict == VERDICT_TRUE_SHARING
                           ? "no layout mends true sharing; the text report says what to do"
                           : "no certain edit mends it; the text report says what to do";
        if (!fault && !add_edits(&patch, advice))
            fault = "its edits collide with an earlier finding's; apply these, then build and record again";
        if (fault || advice->left_out)
            notes_add(notes, NOTE_WARNING, "finding %zu, %s, is %s the patch: %s", i + 1,
                      finding->object.title, fault ? "left out of" : "only partly in",
                      fault ?: advice->left_out);
        if (!fault)
            fprintf(out, "# c2c finding %zu: %s, %.1f%% of %s: %s\n", i + 1,
                    verdict_labels[finding->verdict].words, finding_share(finding), explanation->cost_words,
                    finding->object.title);
    }
    if (!patch.changes.count)
        notes_add(notes, NOTE_INFO, "the patch is empty%s",
                  explanation->finding_count ? "" : ": there are no findings");
    VEC_SORT(&patch.changes, compare_changes);
    print_changes(out, &patch, suits_git_format(&patch, notes));
    VEC_FREE(&patch.changes);
    checkout_free(&patch.checkout);
}
