#include "fix/rust.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/text.h"
#include "fix/definition.h"

#define BLIND_TRAITS "Default Clone Copy PartialEq Eq PartialOrd Ord Hash"

#define WRAPPER                                                                      \
    "/// A value on a cache line of its own.\n"                                      \
    "#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]\n" \
    "#[repr(align(%u))]\n"                                                           \
    "pub struct CachePadded<T> {\n"                                                  \
    "    padded: T,\n"                                                               \
    "}\n\n"                                                                          \
    "#[allow(dead_code)]\n"                                                          \
    "impl<T> CachePadded<T> {\n"                                                     \
    "    pub const fn new(padded: T) -> Self {\n"                                    \
    "        Self { padded }\n"                                                      \
    "    }\n"                                                                        \
    "}\n\n"                                                                          \
    "impl<T> core::ops::Deref for CachePadded<T> {\n"                                \
    "    type Target = T;\n"                                                         \
    "    fn deref(&self) -> &T {\n"                                                  \
    "        &self.padded\n"                                                         \
    "    }\n"                                                                        \
    "}\n\n"                                                                          \
    "impl<T> core::ops::DerefMut for CachePadded<T> {\n"                             \
    "    fn deref_mut(&mut self) -> &mut T {\n"                                      \
    "        &mut self.padded\n"                                                     \
    "    }\n"                                                                        \
    "}\n"

struct rust_item {
    struct editor *editor;
    struct struct_definition definition;
    const struct token *start, *attributes; /* its first token after those, and the first of them */
    VEC(const struct token *) family;       /* the names of the types that contain it, and its own */
};

static void item_free(struct rust_item *item)
{
    definition_free(&item->definition);
    VEC_FREE(&item->family);
}

static bool is_of_family(const struct rust_item *item, const struct token *word)
{
    VEC_EACH(name, &item->family)
        if (token_same(*name, word))
            return true;
    return false;
}

static const struct token *item_start(const struct token *keyword)
{
    if (token_equals(keyword - 1, ")") && keyword[-1].partner && token_equals(keyword[-1].partner - 1, "pub"))
        keyword = keyword[-1].partner;
    return keyword - token_equals(keyword - 1, "pub");
}

static const struct token *first_attribute(const struct token *start)
{
    while (token_equals(start - 1, "]") && start[-1].partner && token_equals(start[-1].partner - 1, "#"))
        start = start[-1].partner - 1;
    return start;
}

static bool check_attributes(struct rust_item *item, const struct editable *source,
                             const struct token *keyword)
{
    const struct token *start = item_start(keyword);
    for (const struct token *at = first_attribute(start); at < start; at++) {
        const struct token *list = token_is(at->parent, "(") ? at->parent - 1 : NULL;
        bool is_known =
            token_is(list, "repr") ? token_equals(at, "align")
            : token_is(list, "derive")
                ? token_is(at, BLIND_TRAITS " Debug Serialize Deserialize serde")
                : list || token_is(at, "repr derive cfg cfg_attr allow doc must_use non_exhaustive serde");
        if (at->kind != TOKEN_WORD || is_known)
            continue;
        const char *place = editor_place(item->editor, source, at);
        if (token_is(at, "packed transparent Pod AsBytes IntoBytes FromBytes"))
            return editor_fail(item->editor, "`%.*s` at %s fixes the type's layout", TOKEN_FORMAT(at), place);
        if (!editor_doubt(item->editor, "`%.*s` at %s may depend on the type's layout", TOKEN_FORMAT(at),
                          place))
            return false;
    }
    return true;
}

/* Takes in the types whose definitions name one of the family. */
static bool gather_family(struct rust_item *item)
{
    VEC_PUSH(&item->family, item->definition.name);
    for (size_t known = 0, rounds = 0; known < item->family.count && rounds < MAX_TYPE_DEPTH; rounds++) {
        known = item->family.count;
        VEC_EACH(source, &item->definition.files.list) {
            EACH_TOKEN(keyword, &(*source)->tokens) {
                if (!token_is(keyword, "struct enum union type") || keyword[1].kind != TOKEN_WORD ||
                    is_of_family(item, keyword + 1))
                    continue;
                const struct token *end = keyword, *at = keyword + 2;
                while (end->kind != TOKEN_END && !token_is(end, "; { }"))
                    end = token_next(end);
                for (end = token_next(end); at < end && !is_of_family(item, at);)
                    at++;
                if (at >= end)
                    continue;
                if (token_equals(keyword, "union"))
                    return editor_fail(item->editor, "%s puts it in a union",
                                       editor_place(item->editor, *source, at));
                VEC_PUSH(&item->family, keyword + 1);
                if (!check_attributes(item, *source, keyword))
                    return false;
            }
        }
    }
    return true;
}

/* Whether `size_of::<T>()` is certainly of another type: no template's parameter, and none of the family. */
static bool measures_other(const struct rust_item *item, const struct token *function)
{
    if (!token_equals(function + 1, "::") || !token_equals(function + 2, "<"))
        return false;
    const struct token *at = function + 3;
    for (; at->kind != TOKEN_END && !token_equals(at, "("); at++)
        if (is_of_family(item, at) || token_is(at, "Self _") || (at->kind == TOKEN_WORD && at->length == 1))
            return false;
    return true;
}

/* What a token does that can show the layout, or NULL. */
static const char *exposure(const struct rust_item *item, const struct token *token)
{
    if ((token_equals(token, "as") && token_equals(token + 1, "*")) ||
        (token_is(token, "cast align_to align_to_mut byte_add byte_offset") &&
         token_equals(token - 1, ".")) ||
        token_is(token, "transmute transmute_copy bytes_of cast_slice"))
        return "reinterprets memory, which may be the type's";
    if (token_is(token, "size_of size_of_val align_of align_of_val offset_of") &&
        token_is(token + 1, ":: ( !") && !measures_other(item, token))
        return "takes a size or an offset, which may be the type's";
    for (const struct token *open = is_of_family(item, token) ? token->parent : NULL; open;
         open = open->parent)
        if (token_equals(open, "{") && token_equals(open - 1 - (open[-1].kind == TOKEN_STRING), "extern"))
            return "hands it to a foreign function";
    return NULL;
}

static bool open_item(struct rust_item *item, const struct type *type)
{
    if (!definition_find(&item->definition, item->editor, type))
        return false;
    const struct token *keyword = item->definition.name - 1;
    item->start = item_start(keyword);
    item->attributes = first_attribute(item->start);
    if (!check_attributes(item, item->definition.source, keyword) || !gather_family(item))
        return false;
    VEC_EACH(source, &item->definition.files.list) {
        EACH_TOKEN(token, &(*source)->tokens) {
            const char *deed = exposure(item, token);
            if (deed)
                return editor_doubt(item->editor, "%s %s", editor_place(item->editor, *source, token), deed);
        }
    }
    return true;
}

bool rust_align_type(struct editor *editor, const struct type *type)
{
    CLEANUP(item_free) struct rust_item item = { editor };
    if (!open_item(&item, type))
        return false;
    AUTO_FREE char *attribute = xasprintf("#[repr(align(%u))]", editor->attempt.width);
    struct purpose purpose = { "type", type->name, attribute };
    const struct token *start = item.start;
    if (start[-1].line < start->line)
        return editor_insert_line(editor, item.definition.source, start, purpose, attribute);
    return editor_replace(editor, item.definition.source, start->text, start->text, purpose, "%s ",
                          attribute);
}

const char *rust_wrapper(const struct editor *editor)
{
    return arena_printf(editor->naming->arena, "#[derive(Default)] #[repr(align(%u))] struct Padded<T>(T);",
                        editor->attempt.width);
}

/* The crate among a manifest's own dependencies that has CachePadded, or NULL. */
static const char *find_dependency(const char *manifest)
{
    bool in_dependencies = false;
    for (const char *line = manifest; *line; line = source_next_line(line)) {
        in_dependencies = *line == '[' ? text_starts_with(line, "[dependencies") : in_dependencies;
        const char *name = text_starts_with(line, "[dependencies.") ? strchr(line, '.') + 1 : line;
        size_t length = strcspn(name, " =.]\n");
        bool is_optional = memmem(line, strcspn(line, "\n"), "optional", strlen("optional"));
        if (in_dependencies && !is_optional && length == strlen("crossbeam-utils") &&
            text_starts_with(name, "crossbeam-utils"))
            return "crossbeam_utils::CachePadded";
        if (in_dependencies && !is_optional && length == strlen("crossbeam") &&
            text_starts_with(name, "crossbeam"))
            return "crossbeam::utils::CachePadded";
    }
    return NULL;
}

static const char *crossbeam_for(const struct editable *source)
{
    AUTO_FREE char *directory = source->found ? xstrdup(source->found) : NULL;
    for (char *slash; directory && (slash = strrchr(directory, '/'));) {
        *slash = '\0';
        AUTO_FREE char *path = xasprintf("%s/Cargo.toml", directory);
        AUTO_FREE char *manifest = file_read_all(path, MAX_SOURCE_BYTES, NULL);
        if (manifest)
            return find_dependency(manifest);
    }
    return NULL;
}

const char *rust_crossbeam(struct editor *editor)
{
    const struct location *code = memory_ref_own_code(editor->ref);
    return code && code->file ? crossbeam_for(sources_read(editor->sources, code->file)) : NULL;
}

/* The last token of a field's type or value, before its comma. Only in a type do angles enclose commas. */
static const struct token *item_end(const struct token *at, bool is_type)
{
    for (int angles = 0; at->kind != TOKEN_END && !token_is(at, is_type ? "} ) ] ; =" : "} ) ] ;") &&
                         (angles || !token_equals(at, ","));
         at = token_next(at))
        angles += (token_equals(at, "<") && (is_type || angles || token_equals(at - 1, "::"))) -
                  (angles && token_equals(at, ">"));
    return at - 1;
}

struct field_wrapping {
    struct rust_item *item;
    const char *path; /* of the wrapper */
    const char *field;
    bool is_own_wrapper;
    bool of_elements; /* the field is a Vec, and keeps that type */
};

/* What stands before and after a value, to make one of the new type. */
static const char *conversion(const struct field_wrapping *wrapping, bool is_end)
{
    const char *plain[] = { "%s::new(", ")" };
    const char *elements[] = { "<Vec<_>>::into_iter(", ").map(%s::new).collect()" };
    return arena_printf(wrapping->item->editor->naming->arena,
                        (wrapping->of_elements ? elements : plain)[is_end], wrapping->path);
}

static bool enclose(const struct field_wrapping *wrapping, const struct editable *source,
                    const struct token *first, const struct token *last, const char *kind)
{
    struct editor *editor = wrapping->item->editor;
    bool is_type = strcmp(kind, "use") != 0;
    const char *open =
        is_type ? arena_printf(editor->naming->arena, "%s<", wrapping->path) : conversion(wrapping, false);
    return editor_replace(editor, source, first->text, first->text,
                          (struct purpose){ kind, wrapping->field, "CachePadded<T>" }, "%s", open) &&
           editor_replace(editor, source, token_end(last), token_end(last),
                          (struct purpose){ "use", wrapping->field }, "%s",
                          is_type ? ">" : conversion(wrapping, true));
}

/* Whether a brace is that of the struct's literal or pattern. */
static bool is_literal(const struct rust_item *item, const struct token *brace)
{
    if (!token_is(brace, "{") || token_is(brace - 2, "impl for struct -> enum"))
        return false;
    for (const struct token *open = brace->parent; token_equals(brace - 1, "Self") && open;
         open = open->parent) {
        const struct token *at = open - 1;
        bool is_named = false;
        for (; at->kind != TOKEN_END && !token_is(at, "impl ; { }"); at--)
            is_named = token_equals(at, "for") ? is_named : is_named || token_same(at, item->definition.name);
        if (token_equals(at, "impl") && !token_equals(at - 1, "->"))
            return is_named;
    }
    return token_same(brace - 1, item->definition.name);
}

static bool wrap_use(const struct field_wrapping *wrapping, const struct editable *source,
                     const struct token *use)
{
    struct editor *editor = wrapping->item->editor;
    const char *place = editor_place(editor, source, use);
    if (token_equals(use - 1, ".")) {
        /* The wrapper passes on what takes a reference. */
        bool passes =
            token_is(use + 1, "( [") ||
            (token_equals(use + 1, ".") && !token_is(use + 2, "clone into into_inner into_iter to_owned"));
        return passes || editor_doubt(editor, "%s uses the field `%s` as a whole, which a wrapper changes",
                                      place, wrapping->field);
    }
    if (!token_is(use - 1, "{ ,") || use->parent == wrapping->item->definition.body ||
        !is_literal(wrapping->item, use->parent))
        return true;
    if (token_is(use->parent->partner + 1, "= => : in if |") ||
        (wrapping->is_own_wrapper && source != wrapping->item->definition.source))
        return editor_fail(editor, "%s names the field `%s` where c2c cannot wrap it", place,
                           wrapping->field);
    if (token_equals(use + 1, ":"))
        return enclose(wrapping, source, use + 2, item_end(use + 2, false), "use");
    return editor_replace(editor, source, token_end(use), token_end(use),
                          (struct purpose){ "use", wrapping->field }, ": %s%s%s", conversion(wrapping, false),
                          wrapping->field, conversion(wrapping, true));
}

/* Whether a file has a struct of its own with the same name. */
static bool has_namesake(const struct struct_definition *definition, const struct editable *source)
{
    EACH_TOKEN(token, &source->tokens)
        if (token != definition->name && token_same(token, definition->name) &&
            token_equals(token - 1, "struct"))
            return true;
    return false;
}

static bool wrap_field(const struct field_wrapping *wrapping)
{
    const struct struct_definition *definition = &wrapping->item->definition;
    const struct token *name = definition_field(definition->body, wrapping->field);
    if (!name || !token_equals(name + 1, ":"))
        return editor_fail(wrapping->item->editor,
                           "the fields at %s have no names, so c2c cannot find their uses",
                           editor_place(wrapping->item->editor, definition->source, definition->name));
    const struct token *type = name + (wrapping->of_elements ? 4 : 2);
    if (!enclose(wrapping, definition->source, type, item_end(name + 2, true) - wrapping->of_elements,
                 "field"))
        return false;
    VEC_EACH(source, &definition->files.list) {
        bool is_shadowed = has_namesake(definition, *source);
        if (is_shadowed && *source == definition->source)
            return editor_fail(wrapping->item->editor, "%s has two structs of that name",
                               text_basename((*source)->path));
        EACH_TOKEN(use, &(*source)->tokens)
            if (!is_shadowed && token_same(use, name) && !wrap_use(wrapping, *source, use))
                return false;
    }
    return true;
}

static bool prints_debug(const struct rust_item *item)
{
    VEC_EACH(source, &item->definition.files.list)
        if (strstr((*source)->text, "?}") || strstr((*source)->text, "dbg!"))
            return true;
    return false;
}

/* Whether a wrapper can have the traits that the struct derives, and give the same results. */
static bool check_traits(struct rust_item *item, bool is_own_wrapper)
{
    for (const struct token *at = item->attributes; at < item->start; at++) {
        if (at->kind != TOKEN_WORD || !token_is(at->parent, "(") || !token_equals(at->parent - 1, "derive"))
            continue;
        const char *place = editor_place(item->editor, item->definition.source, at);
        if (!token_is(at, BLIND_TRAITS " Debug") || (!is_own_wrapper && token_is(at, "PartialOrd Ord")))
            return editor_fail(item->editor, "%s derives `%.*s`, which a wrapper lacks", place,
                               TOKEN_FORMAT(at));
        if (token_equals(at, "Debug") && prints_debug(item) &&
            !editor_doubt(item->editor, "%s derives `Debug`, which would print the wrapper too", place))
            return false;
    }
    return true;
}

/* At the end of the file, so that the fixes of several structs add the same one. */
static bool add_wrapper(struct rust_item *item)
{
    const struct editable *source = item->definition.source;
    if (token_is(item->start->parent, "{") && token_equals(item->start->parent - 2, "mod"))
        return editor_fail(item->editor,
                           "the struct at %s is in an inner module, which would not see a wrapper",
                           editor_place(item->editor, source, item->start));
    EACH_TOKEN(token, &source->tokens)
        if (token_equals(token, "CachePadded"))
            return true;
    const char *end = source->text + strlen(source->text);
    return editor_replace(item->editor, source, end, end, (struct purpose){ "helper", "CachePadded" },
                          "\n" WRAPPER, item->editor->attempt.width);
}

bool rust_wrap_fields(struct editor *editor, const struct type *type, const struct member *const *members,
                      size_t count)
{
    CLEANUP(item_free) struct rust_item item = { editor };
    if (!open_item(&item, type))
        return false;
    const char *crossbeam = crossbeam_for(item.definition.source);
    struct field_wrapping wrapping = { &item, crossbeam ?: "CachePadded", .is_own_wrapper = !crossbeam };
    if (!check_traits(&item, !crossbeam) || (!crossbeam && !add_wrapper(&item)))
        return false;
    for (size_t i = 0; i < count; i++) {
        wrapping.field = members[i]->name ?: "";
        if (!wrap_field(&wrapping))
            return false;
    }
    return true;
}

/* Whether `name` begins `name: Vec<Element`, in a `let` or as a struct's field. */
static bool declares_vector(const struct token *name, const char *element)
{
    return token_equals(name + 1, ":") && token_equals(name + 2, "Vec") && token_equals(name + 3, "<") &&
           token_equals(name + 4, element) &&
           (token_is(name - 1, "let mut") ||
            (token_is(name->parent, "{") && token_equals(name->parent - 2, "struct")));
}

static bool wrap_local(const struct field_wrapping *wrapping, const struct token *name)
{
    const struct editable *source = wrapping->item->definition.source;
    const struct token *end = item_end(name + 2, true);
    return token_equals(end + 1, "=") && enclose(wrapping, source, name + 4, end - 1, "variable") &&
           enclose(wrapping, source, end + 2, item_end(end + 2, false), "use");
}

bool rust_wrap_elements(struct editor *editor, const struct type *type)
{
    CLEANUP(item_free) struct rust_item item = { editor, { editor_all_sources(editor) } };
    struct struct_definition *found = &item.definition;
    const char *element = editor_plain_name(editor, type->name);
    size_t count = 0;
    VEC_EACH(source, &found->files.list) {
        EACH_TOKEN(name, source_tokens(*source, LANGUAGE_RUST)) {
            if (declares_vector(name, element) && !count++) {
                found->source = *source;
                item.start = name;
            }
        }
    }
    if (count != 1)
        return editor_fail(editor, "a wrapper around `%s` changes the code that uses it", element);
    const struct token *name = item.start;
    if (!editor_doubt(editor, "a wrapper around the elements at %s changes the code that uses them",
                      editor_place(editor, found->source, name)))
        return false;
    const char *crossbeam = crossbeam_for(found->source);
    struct field_wrapping wrapping = { &item, crossbeam ?: "CachePadded",
                                       arena_strndup(editor->naming->arena, name->text, name->length),
                                       !crossbeam, .of_elements = true };
    if (!crossbeam && !add_wrapper(&item))
        return false;
    if (token_is(name - 1, "let mut"))
        return wrap_local(&wrapping, name);
    found->body = name->parent;
    found->name = name->parent - 1;
    return wrap_field(&wrapping);
}
