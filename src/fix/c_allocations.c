#include "fix/c_allocations.h"

#include "base/text.h"
#include "fix/c_family.h"
#include "fix/c_syntax.h"

#include <inttypes.h>

enum {
    NO_ARGUMENT = -1,
    ALWAYS_ALIGNED = -2,
};

static const struct allocator {
    const char *name;
    int alignment, size; /* the indexes of those arguments */
    bool clears;
} allocators[] = {
    { "malloc", NO_ARGUMENT, 0 }, { "calloc", NO_ARGUMENT, 1, true }, { "aligned_alloc", 0, 1 },
    { "memalign", 0, 1 },         { "posix_memalign", 1, 2 },         { "mmap", ALWAYS_ALIGNED, 1 },
};

/* The C library has no aligned calloc. */
#define CALLOC_HELPER                                               \
    "\n"                                                            \
    "#ifndef CALLOC_LINES\n"                                        \
    "#define CALLOC_LINES\n"                                        \
    "/* As calloc, in whole cache lines. */\n"                      \
    "static inline void *calloc_lines(size_t count, size_t size)\n" \
    "{\n"                                                           \
    "    const size_t line = %u;\n"                                 \
    "    if (size && count > ((size_t)-1 - line) / size)\n"         \
    "        return NULL;\n"                                        \
    "    size_t bytes = (count * size + line - 1) / line * line;\n" \
    "    void *block = aligned_alloc(line, bytes);\n"               \
    "    return block ? memset(block, 0, bytes) : NULL;\n"          \
    "}\n"                                                           \
    "#endif\n"

struct allocating_call {
    const struct editable *source;
    const struct token *name;
    const struct allocator *allocator;
    bool is_measured; /* its size follows the type's */
    bool is_whole;    /* and is a multiple of it */
    uint64_t factor;  /* by which its size must grow */
};

static const struct allocator *find_allocator(const struct token *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(allocators); i++)
        if (token_equals(name, allocators[i].name))
            return &allocators[i];
    return NULL;
}

static bool is_call(const struct token *name)
{
    return name->kind == TOKEN_WORD && token_equals(name + 1, "(") && name[1].partner && name->parent &&
           !token_is(name - 1, ". ->");
}

/* The first and the last token of an argument. False if the call has none there. */
static bool find_argument(const struct token *name, int index, const struct token **first,
                          const struct token **last)
{
    const struct token *at = *first = name + 2;
    for (; at < name[1].partner && (index || !token_equals(at, ",")); at = token_next(at)) {
        if (token_equals(at, ",")) {
            index--;
            *first = at + 1;
        }
    }
    *last = at - 1;
    return !index && *first < at;
}

static bool read_number(const struct token *first, const struct token *last, uint64_t *number)
{
    AUTO_FREE char *text = xasprintf("%.*s", (int)first->length, first->text);
    return first == last && (*text != '0' || text[1] == 'x') && text_to_u64(text, 1, UINT32_MAX, number);
}

static bool change_size(struct editor *editor, const struct allocating_call *allocation)
{
    const struct token *first, *last;
    unsigned line = editor->attempt.width;
    uint64_t number, factor = allocation->factor;
    bool rounds = !allocation->is_whole && !allocation->allocator->clears;
    struct purpose purpose = { factor > 1 ? "size" : "allocation", allocation->allocator->name };
    if (!find_argument(allocation->name, allocation->allocator->size, &first, &last))
        return editor_fail(editor, "the call at %s is not the C library's",
                           editor_place(editor, allocation->source, allocation->name));
    if (read_number(first, last, &number)) {
        uint64_t grown = rounds ? (number * factor + line - 1) / line * line : number * factor;
        return grown == number || editor_replace(editor, allocation->source, first->text, token_end(last),
                                                 purpose, "%" PRIu64, grown);
    }
    if (!rounds && factor == 1)
        return true;
    AUTO_FREE char *scale = factor > 1 ? xasprintf("(size_t)%" PRIu64 " * ", factor) : xstrdup("");
    AUTO_FREE char *rounding = rounds ? xasprintf(" + %u) / %u * %u", line - 1, line, line) : xstrdup("");
    bool is_plain = first == last && !token_is_capitals(first);
    return editor_replace(editor, allocation->source, first->text, first->text, purpose, "%s%s%s",
                          rounds ? "(" : "", scale, is_plain ? "" : "(") &&
           editor_replace(editor, allocation->source, token_end(last), token_end(last), purpose, "%s%s",
                          is_plain ? "" : ")", rounding);
}

static bool is_anonymous_mapping(const struct token *name)
{
    for (const struct token *at = name + 2; at < name[1].partner; at++)
        if (token_is(at, "MAP_ANONYMOUS MAP_ANON"))
            return true;
    return false;
}

static bool align_allocation(struct editor *editor, const struct allocating_call *allocation)
{
    const struct editable *source = allocation->source;
    const struct token *name = allocation->name, *first, *last;
    unsigned line = editor->attempt.width;
    AUTO_FREE char *insert = xasprintf("aligned_alloc(%u, size)", line);
    struct purpose purpose = { "allocation", "aligned_alloc", insert };
    uint64_t alignment;
    if (allocation->allocator->clears) {
        const char *top = c_after_includes(source);
        const char *start =
            token_equals(name - 1, "::") && token_equals(name - 2, "std") ? name[-2].text : name->text;
        if (!c_include(editor, source, "<stdlib.h>") || !c_include(editor, source, "<string.h>") ||
            !editor_replace(editor, source, top, top, (struct purpose){ "helper", "calloc_lines" },
                            CALLOC_HELPER, line) ||
            !editor_replace(editor, source, start, token_end(name), purpose, "calloc_lines"))
            return false;
    } else if (allocation->allocator->alignment == NO_ARGUMENT) {
        if (!editor_replace(editor, source, name->text, token_end(name + 1), purpose, "aligned_alloc(%u, ",
                            line))
            return false;
    } else if (allocation->allocator->alignment == ALWAYS_ALIGNED) {
        if (!is_anonymous_mapping(name))
            return editor_fail(editor, "%s maps it from a file, whose layout other programs may know",
                               editor_place(editor, source, name));
    } else if (find_argument(name, allocation->allocator->alignment, &first, &last) &&
               read_number(first, last, &alignment) && alignment < line) {
        if (!editor_replace(editor, source, first->text, token_end(last), purpose, "%u", line))
            return false;
    }
    return change_size(editor, allocation);
}

/* Whether the call's result is cast to one of the types, or assigned to a pointer to one. */
static bool is_result_of_family(const struct family *family, const struct editable *source,
                                const struct token *name)
{
    const struct token *before = name - 1;
    if (token_equals(before, "::"))
        before -= 1 + token_equals(before - 1, "std");
    if (token_equals(before, ")") && before->partner)
        return token_equals(before - 1, "*") && family_has(family, before - 2);
    if (token_equals(before, "(") && token_equals(before - 1, ">"))
        return token_equals(before - 2, "*") && family_has(family, before - 3);
    return token_equals(before, "=") && family_is_pointed_to(family, source, before - 1);
}

static bool is_at(const struct location *place, const struct editable *source, const struct token *name)
{
    return place->file && strcmp(place->file, source->path) == 0 && name->line <= place->line &&
           place->line <= name[1].partner->line;
}

/* Whether a call allocates one of the types. One that is known only from the heap log must have a size of its
 * own: else it is inside a wrapper, which allocates everything. */
static bool examine(const struct family *family, struct allocating_call *allocation)
{
    const struct token *name = allocation->name;
    bool is_sum = false, is_constant = true;
    for (const struct token *at = name + 2; at < name[1].partner; at++) {
        bool is_type_argument = !allocation->allocator && at->parent == name + 1 && family_has(family, at);
        allocation->is_measured |= is_type_argument || family_is_measured(family, allocation->source, at);
        is_sum |= at->parent == name + 1 && token_is(at, "+ - / ? | &") && at > name + 2;
        is_constant &= at->kind != TOKEN_WORD || token_is_capitals(at);
    }
    allocation->is_whole = allocation->is_measured && !is_sum;
    return allocation->is_measured || is_result_of_family(family, allocation->source, name) ||
           (is_constant && is_at(&family->editor->ref->allocated_at, allocation->source, name));
}

static bool may_allocate(const struct token *name)
{
    return is_call(name) &&
           (find_allocator(name) || token_contains(name, "alloc") || token_contains(name, "Alloc") ||
            token_contains(name, "ALLOC") || token_is(name, "g_new g_new0"));
}

static bool is_placement_new(const struct family *family, const struct token *token)
{
    return token_equals(token, "new") && token_equals(token + 1, "(") &&
           !token_equals(token[1].partner ? token[1].partner - 1 : token, "nothrow") &&
           family_has(family, token_next(token + 1));
}

static bool has_aligned_new(struct editor *editor)
{
    const char *producer = editor_build(editor).producer;
    bool is_old = producer && (strstr(producer, "GNU C++98") || strstr(producer, "GNU C++11") ||
                               strstr(producer, "GNU C++14"));
    return !is_old || strstr(producer, "-faligned-new") ||
           editor_fail(editor,
                       "`new` ignores alignment before C++17; build with -std=c++17 or -faligned-new first");
}

/* A mapping is aligned, but other programs may know its layout, and it does not grow. */
static bool fits_mapping(struct editor *editor, uint64_t factor)
{
    const struct memory_ref *ref = editor->ref;
    const struct mapping *mapping = ref->line->mapping;
    const char *path = mapping ? mapping->image->path : "";
    if (!text_starts_with(path, "/memfd:") && !text_starts_with(path, "/dev/zero"))
        return editor_fail(editor, "it lies in a mapping of %s, whose layout other programs may know", path);
    return (ref->has_start && !ref->is_element && ref->start == mapping->start &&
            ref->type->size * factor <= mapping->end - mapping->start) ||
           editor_fail(editor, "its shared mapping would have to grow too");
}

bool c_align_objects(struct editor *editor, const struct type *type, uint64_t new_size)
{
    const struct memory_ref *ref = editor->ref;
    CLEANUP(family_free) struct family family = { 0 };
    if (!family_gather(&family, editor, type) || !family_may_change(&family))
        return false;
    uint64_t factor = (new_size + type->size - 1) / MAX(type->size, 1);
    bool found = false;
    VEC_EACH(source, &family.sources.list) {
        EACH_TOKEN(name, &(*source)->tokens)
        {
            if (is_placement_new(&family, name))
                return editor_fail(editor, "%s puts it in memory that may not be aligned",
                                   editor_place(editor, *source, name));
            struct allocating_call allocation = { *source, name, find_allocator(name) };
            if (!may_allocate(name) || !examine(&family, &allocation))
                continue;
            if (!allocation.allocator)
                return editor_fail(editor, "`%.*s` at %s allocates it, and cannot simply be made aligned",
                                   (int)name->length, name->text, editor_place(editor, *source, name));
            if (!allocation.is_measured && (family.bodies.count > 1 || type_is_open_ended(type)))
                return editor_fail(editor, "the size at %s does not follow the type's",
                                   editor_place(editor, *source, name));
            allocation.factor = allocation.is_measured ? 1 : factor;
            if (!align_allocation(editor, &allocation))
                return false;
            found |= !ref->allocated_at.file || is_at(&ref->allocated_at, *source, name);
        }
    }
    if (ref->is_variable || ref->kind == OBJECT_STACK || found)
        return true;
    if (ref->kind == OBJECT_SHARED)
        return fits_mapping(editor, factor);
    if (ref->language == LANGUAGE_CPP && ref->kind == OBJECT_HEAP)
        return has_aligned_new(editor);
    return editor_fail(editor, "the call that allocates it must become aligned too, and %s",
                       ref->allocated_at.file ? "is not plainly one of malloc's kind" : "was not found");
}

bool c_align_blocks(struct editor *editor, const struct location *call)
{
    if (!call->file)
        return editor_fail(editor, "the call that allocates them was not seen");
    struct editable *source = editor_open(editor, call->file);
    if (!source)
        return false;
    bool found = false;
    EACH_TOKEN(name, &source->tokens)
    {
        struct allocating_call allocation = { source, name, find_allocator(name), .factor = 1 };
        if (!allocation.allocator || !is_call(name) || !is_at(call, source, name))
            continue;
        if (!align_allocation(editor, &allocation))
            return false;
        found = true;
    }
    return found || editor_fail(editor, "%s:%u is not plainly a call of malloc's kind",
                                text_basename(call->file), call->line);
}
