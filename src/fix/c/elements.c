#include "fix/c/elements.h"

#include "base/text.h"
#include "fix/c/declarations.h"
#include "fix/c/uses.h"
#include "syntax/c_specifiers.h"

#define WRAPPER                                                         \
    "\n"                                                                \
    "#ifndef OWN_LINE_%1$u\n"                                           \
    "#define OWN_LINE_%1$u\n"                                           \
    "/* An element that shares no cache line with its neighbours. */\n" \
    "template <class T> struct %2$sOwnLine%1$u {\n"                     \
    "    T value;\n"                                                    \
    "%3$s"                                                              \
    "    OwnLine%1$u() : value() {}\n"                                  \
    "    OwnLine%1$u(const T &initial) : value(initial) {}\n"           \
    "    operator T &() { return value; }\n"                            \
    "    operator const T &() const { return value; }\n"                \
    "};\n"                                                              \
    "#endif\n"

struct wrapping {
    struct editor *editor;
    struct c_index *index;
    const struct c_declaration *declaration;
    const char *name;
    bool is_vector, holds_numbers;
    VEC(struct c_span) elements;
};

static bool refuse(struct wrapping *wrapping, const struct token *use)
{
    return editor_fail(wrapping->editor, "%s uses `%s` other than by one element",
                       c_program_place(wrapping->editor, use), wrapping->name);
}

static bool wrap_element(struct wrapping *wrapping, const struct token *use, const struct token *last)
{
    if (use->in_macro && wrapping->declaration->is_local)
        return refuse(wrapping, use);
    VEC_PUSH(&wrapping->elements, (struct c_span){ c_chain_start(use), last });
    /* The size of an element goes with that of the array, and stays the wrapper's. */
    const struct token *first = c_chain_start(use);
    if (token_equals(first - 1 - token_equals(first - 1, "("), "sizeof"))
        return refuse(wrapping, use);
    return c_insert_after(wrapping->editor, last, (struct purpose){ "use", wrapping->name, ".value" },
                          ".value");
}

/* A loop's variable that takes the element's type gets the wrapper's. Any other is converted. */
static bool wrap_loop(struct wrapping *wrapping, const struct c_declaration *variable)
{
    if (!token_is(variable->type, "auto"))
        return wrapping->is_vector && (wrapping->holds_numbers || variable->is_reference);
    for (size_t i = 0; i < variable->entity->uses.count; i++)
        if (!wrap_element(wrapping, variable->entity->uses.items[i], variable->entity->uses.items[i]))
            return false;
    return true;
}

/* A vector's constructor or method may be given a number of elements, and one value for all. */
static bool takes_count(const struct wrapping *wrapping, const struct token *open)
{
    struct c_span count = c_item(open, 0), value = c_item(open, 1), more = c_item(open, 2);
    for (const struct token *at = count.first; at <= count.last; at++) {
        CLEANUP(c_meanings_free) struct c_meanings meanings = c_meanings(wrapping->index, at);
        VEC_EACH(meaning, &meanings.list) {
            struct c_type type = c_type_of(wrapping->index, *meaning);
            if ((type.stars || type.dimensions || token_is(type.innermost->type, "vector")) &&
                !token_is(at + 1, ". -> ["))
                return false;
        }
        if (token_is(at, "begin cbegin data move {"))
            return false;
    }
    return token_equals(open, "(") && more.first > more.last && !token_equals(value.first, "{");
}

static bool wrap_vector_use(struct wrapping *wrapping, const struct token *use)
{
    const struct token *method = use + 2, *open = use + 3;
    if (token_equals(use + 1, "(") && use->function && use->parent == use->function->last->parent)
        return takes_count(wrapping, use + 1);
    if (!token_equals(use + 1, ".") || !c_callee(open))
        return false;
    if (token_is(method, "at front back"))
        return wrap_element(wrapping, use, open->partner);
    if (token_is(method, "begin end"))
        return wrapping->holds_numbers && token_is(c_callee(use->parent), "accumulate") &&
               c_item(use->parent, 3).first > c_item(use->parent, 3).last;
    if (token_is(method, "resize assign"))
        return takes_count(wrapping, open);
    if (token_is(method, "push_back emplace_back"))
        return open + 1 == open->partner ||
               (wrapping->holds_numbers && token_equals(open->partner + 1, ";") &&
                !token_equals(open + 1, "{"));
    return token_is(method, "size empty reserve clear capacity pop_back");
}

static bool wrap_use(struct wrapping *wrapping, const struct token *use)
{
    const struct token *before = c_chain_start(use) - 1;
    if (token_equals(use + 1, "[") && use[1].partner)
        return wrap_element(wrapping, use, use[1].partner);
    bool is_range = token_equals(before, ":") && before->declaration && token_equals(use + 1, ")");
    return (is_range ? wrap_loop(wrapping, before->declaration)
                     : wrapping->is_vector && wrap_vector_use(wrapping, use)) ||
           refuse(wrapping, use);
}

/* Each use of the name must certainly be of this array, since each is edited. */
static bool wrap_uses(struct wrapping *wrapping)
{
    const struct c_declaration *declaration = wrapping->declaration;
    const struct c_entity *entity = c_entity(wrapping->index, declaration->name);
    for (size_t i = 0; i < entity->uses.count; i++) {
        const struct token *use = entity->uses.items[i];
        if (!c_may_mean(wrapping->index, use, declaration))
            continue;
        CLEANUP(c_meanings_free) struct c_meanings meanings = c_meanings(wrapping->index, use);
        if (meanings.list.count > 1)
            return editor_fail(wrapping->editor, "`%s` at %s may be another of that name", wrapping->name,
                               c_program_place(wrapping->editor, use));
        if (!wrap_use(wrapping, use))
            return false;
    }
    const struct c_entity *global = c_index_entity(wrapping->index, declaration->name);
    for (size_t i = 0; global != entity && i < global->uses.count; i++)
        if (global->uses.items[i]->in_macro && !token_is(global->uses.items[i] - 1, ". ->"))
            return refuse(wrapping, global->uses.items[i]);
    /* OpenMP may name the whole array as shared, but not reduce it. */
    VEC_EACH(directive, &c_index_file(wrapping->index, declaration->name)->tokens.directives)
        if (token_is_directive(directive, "pragma") && token_contains(directive, wrapping->name) &&
            (token_contains(directive, "[") || token_contains(directive, "reduction")))
            return refuse(wrapping, directive);
    return c_uses_keep_to_elements(wrapping->editor, wrapping->elements.items, wrapping->elements.count);
}

static bool is_zero(const struct token *mark)
{
    const struct token *brace = mark + token_equals(mark, "=");
    return token_equals(brace, "{") &&
           brace + 1 + (!mark->in_cpp && token_equals(brace + 1, "0")) == brace->partner;
}

static bool wrap_array(struct wrapping *wrapping)
{
    struct editor *editor = wrapping->editor;
    const struct c_declaration *declaration = wrapping->declaration;
    const struct token *name = declaration->name, *type = c_own_start(declaration);
    /* Of `static ALIGNED unsigned long`, the last two words are the type. */
    while (type && type < declaration->type &&
           (token_is(type, "static alignas _Alignas (") || token_is_capitals(type)))
        type = token_next(type);
    if (!type || declaration->is_shared || declaration->dimensions != 1 || type->line != name->line ||
        declaration->defined || declaration->is_extern ||
        (declaration->initialiser && !is_zero(declaration->initialiser)))
        return editor_fail(editor,
                           "%s declares more than a plain array `%s`, and the rest would have to change too",
                           c_program_place(editor, name), wrapping->name);
    if (!declaration->is_local && !(declaration->is_static && !c_is_member(declaration)))
        return editor_fail(editor, "%s does not make `%s` static, so other files may use it",
                           c_program_place(editor, name), wrapping->name);
    struct purpose purpose = { "variable", wrapping->name, c_alignment(editor, false) };
    return c_insert_before(editor, type, purpose,
                           arena_printf(editor->naming->arena, "struct { %s ", purpose.insert)) &&
           c_insert_before(editor, name, (struct purpose){ "use", wrapping->name, "value" }, "value; } ") &&
           c_include_alignas(editor, name);
}

static bool wrap_vector(struct wrapping *wrapping)
{
    struct editor *editor = wrapping->editor;
    struct arena *arena = editor->naming->arena;
    const struct c_declaration *declaration = wrapping->declaration;
    const struct token *open = declaration->type + 1, *mark = declaration->initialiser;
    if (!open->partner || c_item(open, 0).last + 1 != open->partner || declaration->is_shared ||
        declaration->stars || declaration->is_reference || declaration->dimensions ||
        declaration->is_extern || (mark && !takes_count(wrapping, mark)))
        return editor_fail(editor,
                           "%s declares more than a plain vector `%s`, and the rest would have to change too",
                           c_program_place(editor, declaration->name), wrapping->name);
    const struct token *element = c_read_specifiers(open + 1).type;
    wrapping->holds_numbers = element && !token_equals(element + 1, "<") &&
                              !c_type_named(wrapping->index, element) &&
                              (token_is(element, C_NUMBER_TYPES) || token_contains(element, "_t"));
    unsigned width = editor->attempt.width;
    bool aligns = c_program_dialect(editor).has_aligned_new;
    const struct c_file *file = c_index_file(wrapping->index, open);
    const char *top = c_after_includes(file), *wrapper = arena_printf(arena, "OwnLine%u<", width);
    return editor_replace(editor, file->owner, top, top, (struct purpose){ "helper", "OwnLine" }, WRAPPER,
                          width, aligns ? arena_printf(arena, "alignas(%u) ", width) : "",
                          aligns ? "" : arena_printf(arena, "    char padding[%u];\n", width)) &&
           c_insert_after(
               editor, open,
               (struct purpose){ "variable", wrapping->name, arena_printf(arena, "%sT>", wrapper) },
               wrapper) &&
           c_insert_before(editor, open->partner, (struct purpose){ "use", wrapping->name, ">" },
                           c_program_dialect(editor).has_alignas ? ">" : " > ");
}

bool c_wrap_elements(struct editor *editor, const char *name, struct source_position declared)
{
    struct wrapping wrapping = { editor, &editor->sources->c.index,
                                 c_program_find(editor, name, declared, C_VARIABLE), name };
    if (!wrapping.declaration)
        return false;
    wrapping.is_vector = token_is(wrapping.declaration->type, "vector");
    bool done = (wrapping.is_vector ? wrap_vector(&wrapping) : wrap_array(&wrapping)) && wrap_uses(&wrapping);
    VEC_FREE(&wrapping.elements);
    return done;
}
