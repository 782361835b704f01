#include "fix/c/allocations.h"

#include "base/text.h"

#include <inttypes.h>

/* A size becomes (factor * size + extra) / unit * unit. */
struct growth {
    uint64_t factor, extra, unit;
};

static bool change_size(struct editor *editor, const struct token *open, const struct c_function *function,
                        struct growth growth)
{
    struct c_span size = c_item(open, (size_t)function->size);
    struct arena *arena = editor->naming->arena;
    struct purpose purpose = { growth.factor > 1 || growth.unit == 1 ? "size" : "allocation",
                               arena_printf(arena, "%.*s", TOKEN_FORMAT(open - 1)) };
    uint64_t number;
    if (size.first > size.last)
        return editor_fail(editor, "the call at %s is not the C library's", c_program_place(editor, open));
    if (size.first->kind == TOKEN_NUMBER && c_constant(&editor->sources->c.index, size, &number)) {
        uint64_t grown = (number * growth.factor + growth.extra) / growth.unit * growth.unit;
        return grown == number || c_replace(editor, size, purpose, arena_printf(arena, "%" PRIu64, grown));
    }
    if (growth.factor == 1 && !growth.extra)
        return true;
    bool is_plain = size.first == size.last && !token_is_capitals(size.first);
    CLEANUP(text_free) struct text before = { 0 };
    CLEANUP(text_free) struct text after = { 0 };
    text_add(&before, growth.unit > 1 ? "(" : "");
    if (growth.factor > 1)
        text_printf(&before, "(size_t)%" PRIu64 " * ", growth.factor);
    text_add(&before, is_plain ? "" : "(");
    text_add(&after, is_plain ? "" : ")");
    if (growth.extra)
        text_printf(&after, " + %" PRIu64, growth.extra);
    if (growth.unit > 1)
        text_printf(&after, ") / %" PRIu64 " * %" PRIu64, growth.unit, growth.unit);
    return (!before.length || c_insert_before(editor, size.first, purpose, text_string(&before))) &&
           (!after.length || c_insert_after(editor, size.last, purpose, text_string(&after)));
}

static bool align_call(struct editor *editor, const struct token *open, const struct c_function *function)
{
    unsigned width = editor->attempt.width;
    struct arena *arena = editor->naming->arena;
    struct purpose purpose = { "allocation", "aligned_alloc",
                               arena_printf(arena, "aligned_alloc(%u, size)", width) };
    if (token_equals(open - 1, "malloc"))
        return c_replace(editor, (struct c_span){ open - 1, open }, purpose,
                         arena_printf(arena, "aligned_alloc(%u, ", width));
    if (function->alignment == NO_ARGUMENT)
        return true;
    struct c_span argument = c_item(open, (size_t)function->alignment);
    uint64_t alignment;
    if (token_is(argument.first, "alignof _Alignof __alignof__") &&
        !token_is(argument.first + 2, C_NUMBER_TYPES " void max_align_t"))
        return true;
    if (!c_constant(&editor->sources->c.index, argument, &alignment))
        return editor_fail(editor, "%s allocates it with an alignment that c2c cannot work out",
                           c_program_place(editor, open));
    return alignment >= width || c_replace(editor, argument, purpose, arena_printf(arena, "%u", width));
}

/* A size by hand is enough if it is a number that holds the one object there is. */
static bool is_large_enough(struct editor *editor, const struct c_uses *uses, const struct c_call *call,
                            uint64_t new_size)
{
    uint64_t size;
    return !uses->is_indexed &&
           c_constant(&editor->sources->c.index, c_item(call->open, (size_t)call->function->size), &size) &&
           size >= new_size;
}

static bool adapt(struct editor *editor, const struct c_uses *uses, const struct c_call *call,
                  const struct type *type, uint64_t new_size, bool padded)
{
    const char *place = c_program_place(editor, call->open);
    unsigned width = editor->attempt.width;
    struct growth growth = { 1, 0, 1 };
    if (call->is_sum && !type_is_open_ended(type) &&
        !editor_doubt(editor, "%s adds to its size by hand", place))
        return false;
    if (!call->has_size && (call->record != uses->record || type_is_open_ended(type) ||
                            call->open->in_macro || c_program_is_outside(editor, call->open)))
        return editor_fail(editor, "%s gives its size by hand", place);
    if (!call->has_size && !is_large_enough(editor, uses, call, new_size))
        growth.factor = (new_size + type->size - 1) / MAX(type->size, 1);
    if (call->is_fixed && (call->has_size || growth.factor > 1))
        return editor_fail(editor, "%s maps it from a file, which would have to grow too", place);
    /* aligned_alloc takes only whole multiples of its alignment. */
    uint64_t alignment = padded ? 0 : width;
    if (token_equals(call->open - 1, "aligned_alloc") &&
        c_constant(&editor->sources->c.index, c_item(call->open, 0), &alignment))
        alignment = MAX(alignment, padded ? 0 : width);
    bool is_multiple = call->has_size && !call->is_sum && (alignment <= width || !padded);
    if (alignment && !is_multiple && !token_equals(call->open - 1, "mmap") && (growth.factor > 1 || !padded))
        growth = (struct growth){ growth.factor, alignment - 1, alignment };
    return (padded || align_call(editor, call->open, call->function)) &&
           change_size(editor, call->open, call->function, growth);
}

/* The call of an allocator at a line of the program, or NULL. */
static const struct token *find_call(struct editor *editor, const struct location *place)
{
    const struct c_file *file = c_program_open(editor, place->file);
    const struct token *found = NULL;
    for (size_t i = 1; file && i + 1 < file->tokens.list.count; i++) {
        const struct token *name = &file->tokens.list.items[i];
        if (name->line > place->line || !c_callee(name + 1) || name[1].partner->line < place->line)
            continue;
        const struct c_function *function = c_library_function(name);
        CLEANUP(c_meanings_free) struct c_meanings own = c_meanings(&editor->sources->c.index, name);
        if (!function || function->role != ROLE_ALLOCATES || function->objects || own.list.count)
            continue;
        if (found)
            return NULL;
        found = name + 1;
    }
    return found;
}

/* The kernel puts a module's variables within reach of its code, and what it allocates far away. */
static bool is_module_variable(const struct memory_ref *ref)
{
    int64_t distance = (int64_t)(ref->address - kernel_address_of(ref->code));
    return ref->kind == OBJECT_KERNEL && distance == (int32_t)distance;
}

bool c_adapt_allocations(struct editor *editor, const struct c_uses *uses, const struct type *type,
                         uint64_t new_size, bool padded)
{
    const struct memory_ref *ref = editor->ref;
    VEC_EACH(call, &uses->allocations)
        if (!adapt(editor, uses, call, type, new_size, padded))
            return false;
    if (ref->is_variable || is_module_variable(ref) || ref->kind == OBJECT_STACK || uses->allocations.count ||
        uses->has_new)
        return true;
    if (!editor_doubt(editor, "the call that allocates it was not found"))
        return false;
    /* The objects may be cut from a block whose size knows nothing of them. */
    const struct token *open = ref->allocated_at.file ? find_call(editor, &ref->allocated_at) : NULL;
    return !open || change_size(editor, open, c_library_function(open - 1),
                                (struct growth){ (new_size + type->size - 1) / MAX(type->size, 1), 0, 1 });
}

bool c_part_blocks(struct editor *editor, const struct location *call)
{
    if (!call->file)
        return editor_fail(editor, "the call that allocates them was not seen");
    const struct token *open = find_call(editor, call);
    if (!open)
        return editor_fail(editor, "%s:%u is not plainly a call of malloc's kind", text_basename(call->file),
                           call->line);
    const struct c_function *function = c_library_function(open - 1);
    unsigned width = editor->attempt.width;
    if (token_equals(open - 1, "calloc")) {
        struct c_function by_count = { .size = 0 };
        return change_size(editor, open, token_is(open + 1, "1") ? function : &by_count,
                           (struct growth){ 1, width, 1 });
    }
    if (token_equals(open - 1, "malloc") && !c_program_dialect(editor).has_aligned_alloc)
        return change_size(editor, open, function, (struct growth){ 1, width, 1 });
    return align_call(editor, open, function) &&
           change_size(editor, open, function, (struct growth){ 1, width - 1, width });
}
