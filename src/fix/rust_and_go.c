#include "fix/rust_and_go.h"

#include "base/text.h"

#include <ctype.h>
#include <glob.h>

struct declaration {
    struct editable *source;
    const struct token *name, *body;
    size_t count; /* of those that fit */
};

static const struct token *find_field(const struct token *body, const char *name)
{
    for (const struct token *at = body + 1; at < body->partner; at = token_next(at))
        if (token_equals(at, name))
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

static void search(struct editor *editor, struct editable *source, const struct type *type,
                   struct declaration *found)
{
    const char *name = editor_plain_name(editor, type->name);
    if (!source->text || !strstr(source->text, name))
        return;
    EACH_TOKEN(token, source_tokens(source, type->language))
    {
        const struct token *body = token_equals(token, name) ? body_after(token, type->language) : NULL;
        for (size_t i = 0; body && i < type->member_count; i++) {
            const char *field = type->members[i].name;
            if (field &&
                (isdigit((unsigned char)*field) ? !token_equals(body, "(") : !find_field(body, field)))
                body = NULL;
        }
        if (body)
            *found = (struct declaration){ source, token, body, found->count + 1 };
    }
}

/* A file with nothing but types has no code, and so is not in the debug information. */
static void add_siblings(struct editor *editor, struct source_set *set, const char *suffix)
{
    CLEANUP(table_free) struct table known = { 0 };
    VEC_EACH(source, &set->list)
        table_add_word(&known, (*source)->hash);
    for (size_t i = 0, count = set->list.count; i < count; i++) {
        const char *path = set->list.items[i]->path;
        AUTO_FREE char *pattern = xasprintf("%.*s*%s", (int)(text_basename(path) - path), path, suffix);
        glob_t names;
        if (glob(pattern, 0, NULL, &names) != 0)
            continue;
        for (size_t j = 0; j < names.gl_pathc; j++) {
            AUTO_FREE char *printable = text_printable(names.gl_pathv[j]);
            struct editable *source =
                sources_read(editor->sources, arena_strdup(editor->naming->arena, printable));
            size_t before = known.count;
            if (source->text && table_add_word(&known, source->hash) == before)
                VEC_PUSH(&set->list, source);
        }
        globfree(&names);
    }
}

static void free_set(struct source_set *set)
{
    VEC_FREE(&set->list);
}

static bool find_declaration(struct editor *editor, struct source_set *set, const struct type *type,
                             struct declaration *found)
{
    *found = (struct declaration){ 0 };
    size_t searched = 0;
    for (int pass = 0; pass < 2 && !found->count; pass++) {
        if (pass)
            add_siblings(editor, set, type->language == LANGUAGE_GO ? ".go" : ".rs");
        for (; searched < set->list.count; searched++)
            search(editor, set->list.items[searched], type, found);
    }
    if (found->count == 1)
        return editor_check(editor, found->source);
    editor_fail(editor,
                found->count ? "several declarations could be that of `%s`"
                : set->list.count
                    ? "no declaration of `%s` with its fields is in the program's files"
                    : "the files that declare `%s` were not found; give their directory with --source-dir",
                type->name);
    return false;
}

bool rust_align_type(struct editor *editor, const struct type *type)
{
    CLEANUP(free_set) struct source_set set = editor_all_sources(editor);
    struct declaration found;
    if (!find_declaration(editor, &set, type, &found))
        return false;
    const struct token *start = found.name - 1;
    if (token_equals(start - 1, ")") && start[-1].partner && token_equals(start[-1].partner - 1, "pub"))
        start = start[-1].partner;
    start -= token_equals(start - 1, "pub");
    for (const struct token *end = start - 1;
         token_equals(end, "]") && end->partner && token_equals(end->partner - 1, "#");
         end = end->partner - 2)
        for (const struct token *at = end->partner; at < end; at++)
            if (token_is(at, "packed transparent Pod AsBytes IntoBytes"))
                return editor_fail(editor, "`%.*s` at %s fixes the type's layout", (int)at->length, at->text,
                                   editor_place(editor, found.source, at));
    AUTO_FREE char *attribute = xasprintf("#[repr(align(%u))]", editor->attempt.width);
    struct purpose purpose = { "type", type->name, attribute };
    if (start[-1].line < start->line)
        return editor_insert_line(editor, found.source, start, purpose, attribute);
    return editor_replace(editor, found.source, start->text, start->text, purpose, "%s ", attribute);
}

static bool lacks_keys(const struct token *brace)
{
    return token_equals(brace, "{") && brace[1].kind != TOKEN_END && !token_equals(brace + 1, "}") &&
           !token_equals(brace + 2, ":");
}

/* `T{1, 2}` or `[]T{{1, 2}}`, which a new field breaks. A function's body has a space before it. */
static bool check_literals(struct editor *editor, struct editable *source, const struct token *name)
{
    EACH_TOKEN(token, source_tokens(source, LANGUAGE_GO))
    {
        const struct token *brace = token + 1;
        if (!token_same(token, name) || !token_equals(brace, "{") || brace->text != token_end(token))
            continue;
        bool is_list =
            token_equals(token - 1, "]") || (token_equals(token - 1, "*") && token_equals(token - 2, "]"));
        bool breaks = !is_list && lacks_keys(brace);
        for (const struct token *at = brace + 1; is_list && at < brace->partner; at = token_next(at))
            breaks |= token_is(at - 1, "{ , :") && lacks_keys(at);
        if (breaks)
            return editor_fail(editor, "the literal at %s gives the fields without their names",
                               editor_place(editor, source, token));
    }
    return true;
}

/* The width of the names' column, as gofmt sets it. */
static int name_width(const struct token *field)
{
    const struct token *type = field + 1;
    while (token_equals(type, ",") && type[1].kind != TOKEN_END)
        type += 2;
    return type->line == field->line ? MAX((int)(type->text - field->text) - 1, 1) : 1;
}

bool go_pad_type(struct editor *editor, const struct type *type, const struct member *member)
{
    CLEANUP(free_set) struct source_set set = editor_all_sources(editor);
    struct declaration found;
    if (!find_declaration(editor, &set, type, &found))
        return false;
    VEC_EACH(source, &set.list)
        if (!check_literals(editor, *source, found.name))
            return false;
    const struct token *next =
        member && member->name ? find_field(found.body, member->name) : found.body->partner;
    if (!next)
        return editor_fail(editor, "the declaration of `%s` is not as the program has it", type->name);
    const struct token *model = member ? next : next - 1;
    while (model > found.body + 1 && model[-1].line == model->line)
        model--;
    AUTO_FREE char *padding = xasprintf("_ [%u]byte", editor->attempt.width);
    struct purpose purpose = { member ? "field" : "type", member && member->name ? member->name : type->name,
                               padding };
    if (member &&
        (token_equals(next - 1, ",") || (next[-1].line == next->line && !token_is(next - 1, "; {"))))
        return editor_fail(editor, "`%s` is declared together with another field at %s", purpose.name,
                           editor_place(editor, found.source, next));
    if (next[-1].line == next->line)
        return editor_replace(editor, found.source, next->text, next->text, purpose,
                              member ? "%s; " : "; %s ", padding);
    const char *indent = source_line_start(found.source, model->text),
               *at = source_next_line(token_end(next - 1));
    return editor_replace(editor, found.source, at, at, purpose, "%.*s%-*s%s\n", (int)strspn(indent, " \t"),
                          indent, name_width(model), "_", padding + 1);
}
