#include "fix/definition.h"

#include "base/text.h"

#include <ctype.h>
#include <glob.h>

const struct token *definition_field(const struct token *body, const char *name)
{
    for (const struct token *at = body + 1; at < body->partner; at = token_next(at))
        if (token_equals(at, name) && (token_is(at - 1, "{ , ; ) ] pub *") || at[-1].line < at->line))
            return at;
    return NULL;
}

/* `struct Name<T> where T: Send {`, `struct Name(`, or Go's `Name[T any] struct {`. */
static const struct token *body_after(const struct token *name, enum language language)
{
    const struct token *at = name + 1;
    if (language == LANGUAGE_GO) {
        at = token_equals(at, "[") ? token_next(at) : at;
        bool declares = token_equals(name - 1, "type") ||
                        (token_is(name->parent, "(") && token_equals(name->parent - 1, "type"));
        return declares && token_equals(at, "struct") && at[1].partner ? at + 1 : NULL;
    }
    if (!token_equals(name - 1, "struct"))
        return NULL;
    while (at->kind != TOKEN_END && !token_is(at, "{ ( ;"))
        at++;
    return at->partner ? at : NULL;
}

/* Returns how many definitions fit. */
static size_t search(struct struct_definition *found, struct editable *source, const char *name,
                     const struct type *type)
{
    size_t count = 0;
    EACH_TOKEN(token, source_tokens(source, type->language)) {
        const struct token *body = token_equals(token, name) ? body_after(token, type->language) : NULL;
        for (size_t i = 0; body && i < type->member_count; i++) {
            const char *field = type->members[i].name;
            if (field &&
                (isdigit((unsigned char)*field) ? !token_equals(body, "(") : !definition_field(body, field)))
                body = NULL;
        }
        if (body) {
            *found = (struct struct_definition){ found->files, source, token, body };
            count++;
        }
    }
    return count;
}

/* A file with nothing but types, or with tests, has no code in the program and so is not in the debug
 * information. One with its own `main` is another program. */
static void add_siblings(struct editor *editor, struct source_set *set, enum language language)
{
    CLEANUP(table_free) struct table known = { 0 };
    CLEANUP(table_free) struct table patterns = { 0 };
    VEC_EACH(source, &set->list)
        table_add_word(&known, (*source)->hash);
    for (size_t i = 0, count = set->list.count; i < count; i++) {
        const char *path = set->list.items[i]->found;
        AUTO_FREE char *pattern = xasprintf("%.*s*.%s", (int)(text_basename(path) - path), path,
                                            language == LANGUAGE_GO ? "go" : "rs");
        size_t tried = patterns.count;
        glob_t names;
        if (table_add_word(&patterns, hash_text(0, pattern)) < tried || glob(pattern, 0, NULL, &names) != 0)
            continue;
        for (size_t j = 0; j < names.gl_pathc; j++) {
            struct editable *source = sources_read_beside(editor->sources, names.gl_pathv[j]);
            size_t before = known.count;
            if (source->text &&
                !strstr(source->text, language == LANGUAGE_GO ? "\nfunc main(" : "\nfn main(") &&
                table_add_word(&known, source->hash) == before)
                VEC_PUSH(&set->list, source);
        }
        globfree(&names);
    }
}

bool definition_find(struct struct_definition *definition, struct editor *editor, const struct type *type)
{
    struct source_set *files = &definition->files;
    *files = editor_all_sources(editor);
    const char *name = editor_plain_name(editor, type->name);
    size_t built = files->list.count, count = 0, count_in_built = 0;
    add_siblings(editor, files, type->language);
    for (size_t i = 0; i < files->list.count; i++) {
        source_tokens(files->list.items[i], type->language);
        if (i < built || !count_in_built)
            count += search(definition, files->list.items[i], name, type);
        count_in_built = i < built ? count : count_in_built;
    }
    if (count != 1)
        return editor_fail(
            editor,
            count   ? "several declarations could be that of `%s`"
            : built ? "no declaration of `%s` with its fields is in the program's files"
                    : "the files that declare `%s` were not found; give their directory with --source-dir",
            type->name);
    return editor_check(editor, definition->source) && editor_has_read(editor, files->unread);
}

void definition_free(struct struct_definition *definition)
{
    VEC_FREE(&definition->files.list);
}
