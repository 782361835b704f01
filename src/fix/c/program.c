#include "fix/c/program.h"

#include "base/file.h"
#include "base/pattern.h"
#include "base/text.h"

#include <dirent.h>
#include <unistd.h>

#define UNIT_NAMES "*.@(c|cc|cp|cpp|cxx|c++|C|cu|m|mm)"
#define HEADER_NAMES "*.@(h|hh|hpp|hxx|h++|H|inc|inl|ipp|tcc|tpp|cuh)"

struct program_files {
    struct editor *editor;
    struct source_set files;
    struct table hashes, names; /* of the files' contents and base names */
    struct table directories;
    VEC(const char *) places; /* those directories */
};

static bool is_named(const char *pattern, const char *path)
{
    return pattern_matches(pattern, text_basename(path));
}

static bool has_word(const struct table *table, uint64_t word)
{
    return TABLE_FIND(table, struct table_word, &word);
}

static void add_file(struct program_files *gathering, struct editable *source)
{
    size_t count = gathering->hashes.count;
    if (table_add_word(&gathering->hashes, source->hash) < count)
        return;
    VEC_PUSH(&gathering->files.list, source);
    table_add_word(&gathering->names, hash_text(0, text_basename(source->path)));
    AUTO_FREE char *directory = file_directory(source->found);
    if (table_add_word(&gathering->directories, hash_text(0, directory)) == gathering->places.count)
        VEC_PUSH(&gathering->places, arena_strdup(gathering->editor->naming->arena, directory));
}

/* The next name that a text includes, for the caller to free; or NULL. `is_quoted` tells "a.h" from <a.h>. */
static char *next_include(const char **text, bool *is_quoted)
{
    for (const char *line = *text; *line; line = *text) {
        *text = source_next_line(line);
        line += strspn(line, UTF8_MARK " \t");
        if (*line != '#' || !token_is_directive(&(struct token){ line }, "include"))
            continue;
        line += strcspn(line, "\"<\n");
        *is_quoted = *line == '"';
        if (*line == '"' || *line == '<')
            return xasprintf("%.*s", (int)strcspn(line + 1, "\">\n"), line + 1);
    }
    return NULL;
}

static bool add_header(struct program_files *gathering, const char *directory, const char *name)
{
    static const char *const ways[] = { ".", "include", "..", "../include" };
    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s/%s", directory, ways[i], name);
        struct editable *source = access(path, F_OK) == 0 && is_named(HEADER_NAMES, name)
                                      ? sources_read_beside(gathering->editor->sources, path)
                                      : NULL;
        if (source && source->text) {
            add_file(gathering, source);
            return true;
        }
    }
    return false;
}

/* The debug information leaves out a header that has only macros and prototypes. */
static void add_included(struct program_files *gathering, size_t from)
{
    for (size_t i = from; i < gathering->files.list.count; i++) {
        const char *text = gathering->files.list.items[i]->text;
        AUTO_FREE char *own = file_directory(gathering->files.list.items[i]->found);
        bool is_quoted;
        for (char *name; (name = next_include(&text, &is_quoted)); free(name)) {
            size_t count = gathering->names.count;
            if (!is_quoted || table_add_word(&gathering->names, hash_text(0, text_basename(name))) < count)
                continue;
            bool found = add_header(gathering, own, name);
            for (size_t j = 0; !found && j < gathering->places.count; j++)
                found = add_header(gathering, gathering->places.items[j], name);
        }
    }
}

static bool includes_any(const struct editable *source, const struct table *names)
{
    bool is_quoted, found = false;
    const char *text = source->text;
    for (char *name; !found && (name = next_include(&text, &is_quoted)); free(name))
        found = has_word(names, hash_text(0, text_basename(name)));
    return found;
}

static void list_directory(struct program_files *gathering, const char *directory, struct source_set *set)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", directory, entries[i]->d_name);
        struct editable *source = is_named(UNIT_NAMES, path) || is_named(HEADER_NAMES, path)
                                      ? sources_read_beside(gathering->editor->sources, path)
                                      : NULL;
        if (source && source->text)
            VEC_PUSH(&set->list, source);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

/* Files that were built without debug information, or into another program, may include the header too. */
static void add_neighbours(struct program_files *gathering, const struct editable *header)
{
    struct source_set near = { 0 };
    VEC_EACH(directory, &gathering->places)
        list_directory(gathering, *directory, &near);
    CLEANUP(table_free) struct table leading = { 0 }; /* the names of the files that lead to the header */
    table_add_word(&leading, hash_text(0, text_basename(header->path)));
    for (size_t known = 0; known < leading.count;) {
        known = leading.count;
        VEC_EACH(source, &near.list) {
            if (!*source || !includes_any(*source, &leading))
                continue;
            add_file(gathering, *source);
            if (is_named(HEADER_NAMES, (*source)->path))
                table_add_word(&leading, hash_text(0, text_basename((*source)->path)));
            *source = NULL;
        }
    }
    VEC_FREE(&near.list);
}

static void gather(struct editor *editor, struct editable *home)
{
    struct c_sources *program = &editor->sources->c;
    const struct image *image = editor_image(editor);
    if (program->home == home && program->image == image)
        return;
    c_index_free(&program->index);
    *program = (struct c_sources){ .image = image, .home = home };
    struct program_files gathering = { editor };
    add_file(&gathering, home);
    struct source_set own = editor_all_sources(editor);
    VEC_EACH(source, &own.list)
        add_file(&gathering, *source);
    program->unread = own.unread;
    add_included(&gathering, 0);
    program->built_count = gathering.files.list.count;
    if (!is_named(UNIT_NAMES, home->path))
        add_neighbours(&gathering, home);
    add_included(&gathering, program->built_count);
    bool has_cpp = c_program_dialect(editor).has_cpp;
    VEC_EACH(source, &gathering.files.list) {
        bool is_header = !is_named(UNIT_NAMES, (*source)->path);
        c_add_file(&program->index, (*source)->text, *source,
                   is_header ? has_cpp
                             : !text_ends_with((*source)->path, ".c") || !c_program_dialect(editor).has_c,
                   is_header);
    }
    VEC_FREE(&own.list);
    VEC_FREE(&gathering.files.list);
    VEC_FREE(&gathering.places);
    table_free(&gathering.hashes);
    table_free(&gathering.names);
    table_free(&gathering.directories);
}

const struct c_file *c_program_open(struct editor *editor, const char *path)
{
    struct editable *home = editor_open(editor, path);
    if (!home)
        return NULL;
    gather(editor, home);
    struct c_index *index = &editor->sources->c.index;
    c_read_file(index, *index->files.items);
    return *index->files.items;
}

/* NULL unless there is exactly one. A struct's line may be that of its keyword or of its brace. */
static const struct c_declaration *find_in(const struct c_file *file, const char *name, unsigned line,
                                           enum c_kind kind, bool must_be_member)
{
    const struct c_declaration *found = NULL;
    VEC_EACH(each, &file->declarations) {
        const struct c_declaration *one = *each;
        bool is_there = kind == C_RECORD && one->kind == kind
                            ? one->start->line <= line && line <= one->body->line
                            : one->name->line == line;
        if (one->kind != kind || !is_there || !token_equals(one->name, name) || c_is_parameter(one) ||
            (must_be_member && !c_is_member(one)))
            continue;
        if (found)
            return NULL;
        found = one;
    }
    return found;
}

/* The debug information declares what a lambda captures at the lambda. */
static const struct c_declaration *find_captured(const struct c_file *file, const char *name, unsigned line)
{
    bool has_lambda = false;
    EACH_TOKEN(token, &file->tokens) {
        has_lambda |= token_equals(token, "[") && token->declaration && token->line <= line;
        if (token->line < line || !token_equals(token, name) || !token->entity ||
            !token->entity->declarations.count)
            continue;
        const struct c_declaration *declaration = *token->entity->declarations.items;
        return has_lambda && declaration->is_local && declaration->name->line < line ? declaration : NULL;
    }
    return NULL;
}

const struct c_declaration *c_program_find(struct editor *editor, const char *name,
                                           struct source_position place, enum c_kind kind)
{
    const struct c_file *file = c_program_open(editor, place.file);
    const struct c_declaration *found = file ? find_in(file, name, place.line, kind, false) : NULL;
    if (file && !found && kind == C_VARIABLE)
        found = find_captured(file, name, place.line);
    if (file && !found)
        editor_fail(
            editor,
            "%s:%u does not plainly declare `%s`: a macro does, or the file has changed since the build",
            text_basename(place.file), place.line, name);
    return found;
}

const struct c_declaration *c_program_find_record(struct editor *editor, const struct type *type)
{
    const struct c_file *file = c_program_open(editor, type->declared.file);
    if (!file)
        return NULL;
    /* A member tells best: a type may have no name, and one line may begin several. */
    for (size_t i = 0; i < type->member_count; i++) {
        const struct member *member = &type->members[i];
        const struct c_declaration *found =
            member->name ? find_in(file, member->name, member->declared.line, C_VARIABLE, true) : NULL;
        if (found)
            return found->parent;
    }
    return c_program_find(editor, editor_plain_name(editor, type->name), type->declared, C_RECORD);
}

bool c_program_is_whole(struct editor *editor)
{
    const struct c_sources *program = &editor->sources->c;
    if (!editor_has_read(editor, program->unread))
        return false;
    VEC_EACH(file, &program->index.files) {
        const struct editable *source = (*file)->owner;
        if ((*file)->is_left_out)
            return editor_doubt(editor, "%s may use it, and was not read: too much source mentions its names",
                                text_basename(source->path));
        if ((*file)->confusion)
            return editor_doubt(editor, "%s may use it, and c2c cannot follow the brackets at line %u",
                                text_basename(source->path), (*file)->confusion->line);
    }
    return true;
}

const struct editable *c_program_source(const struct editor *editor, const struct token *token)
{
    return c_index_file(&editor->sources->c.index, token)->owner;
}

const char *c_program_place(const struct editor *editor, const struct token *token)
{
    return editor_place(editor, c_program_source(editor, token), token);
}

bool c_program_is_outside(const struct editor *editor, const struct token *token)
{
    const struct c_sources *program = &editor->sources->c;
    const struct c_file *file = c_index_file(&program->index, token);
    for (size_t i = program->built_count; i < program->index.files.count; i++)
        if (program->index.files.items[i] == file)
            return true;
    return false;
}

bool c_replace(struct editor *editor, struct c_span span, struct purpose purpose, const char *text)
{
    return editor_replace(editor, c_program_source(editor, span.first), span.first->text,
                          token_end(span.last), purpose, "%s", text);
}

bool c_insert_before(struct editor *editor, const struct token *token, struct purpose purpose,
                     const char *text)
{
    return editor_replace(editor, c_program_source(editor, token), token->text, token->text, purpose, "%s",
                          text);
}

bool c_insert_after(struct editor *editor, const struct token *token, struct purpose purpose,
                    const char *text)
{
    return editor_replace(editor, c_program_source(editor, token), token_end(token), token_end(token),
                          purpose, "%s", text);
}

struct c_dialect c_program_dialect(const struct editor *editor)
{
    const struct image *image = editor_image(editor);
    struct standards oldest =
        image ? symbols_standards(editor->sources->symbols, image) : (struct standards){ 0 };
    bool has_c11 = !oldest.c || oldest.c >= 2011;
    return (struct c_dialect){
        .has_c = oldest.c,
        .has_cpp = oldest.cpp,
        .has_alignas = has_c11 && !image_is_kernels(image) && (!oldest.cpp || oldest.cpp >= 2011),
        .has_aligned_alloc = has_c11 && (!oldest.cpp || oldest.cpp >= 2017),
        .has_aligned_new = !oldest.lacks_aligned_new,
    };
}

const char *c_after_includes(const struct c_file *file)
{
    const struct tokens *tokens = &file->tokens;
    const struct token *directives = tokens->directives.items, *code = tokens->list.items + 1;
    size_t count = tokens->directives.count;
    const struct token *last_code = &tokens->list.items[tokens->list.count - 2];
    bool is_guarded = count > 2 && token_is_directive(directives, "if") &&
                      token_is_directive(directives + 1, "define") && directives[1].text < code->text &&
                      last_code->branch && directives[count - 1].text > last_code->text;
    const struct token *last = NULL;
    for (size_t i = 0; i < count && directives[i].text < code->text; i++)
        if (directives[i].branch == (is_guarded ? directives->branch : 0) &&
            (!last || !token_is_directive(last, "include") || token_is_directive(&directives[i], "include")))
            last = &directives[i];
    if (last)
        return source_next_line(token_end(last));
    const char *first = count && directives->text < code->text ? directives->text : code->text;
    const char *line = source_line_start(file->owner, first);
    return line + strspn(line, " \t") == first ? line : source_line_start(file->owner, file->text);
}

bool c_include(struct editor *editor, const struct token *token, const char *header)
{
    const struct c_file *file = c_index_file(&editor->sources->c.index, token);
    const char *at = c_after_includes(file);
    VEC_EACH(directive, &file->tokens.directives)
        if (directive->text < at && token_is_directive(directive, "include") &&
            token_contains(directive, header))
            return true;
    AUTO_FREE char *line = xasprintf("#include %s", header);
    return editor_replace(editor, file->owner, at, at, (struct purpose){ "include", header, line }, "%s\n",
                          line);
}
