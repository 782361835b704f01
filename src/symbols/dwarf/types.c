#include "symbols/dwarf/types.h"

#include "base/text.h"

#include <inttypes.h>

bool type_equal(const struct type *a, const struct type *b)
{
    return a == b || (a && b && a->identity == b->identity);
}

bool type_is_open_ended(const struct type *type)
{
    while (type->kind == TYPE_STRUCT && type->member_count)
        type = type->members[type->member_count - 1].type;
    return type->kind == TYPE_ARRAY && type->count <= 1 &&
           (type->language == LANGUAGE_C || type->language == LANGUAGE_CPP);
}

bool type_is_bytes(const struct type *type)
{
    while (type->kind == TYPE_ARRAY)
        type = type->element;
    return type->kind == TYPE_LEAF && type->class == CLASS_PLAIN && type->size == 1;
}

/* Bytes from `start` up to `end`. */
struct byte_span {
    uint64_t start, end;
};

/* The part of a span that lies in a member, from the member's start. */
static bool overlap(const struct type *type, const struct member *member, struct byte_span span,
                    struct byte_span *inside)
{
    bool is_last = member == &type->members[type->member_count - 1];
    uint64_t end = is_last && type_is_open_ended(member->type) ? UINT64_MAX : member->offset + member->size;
    if (member->type->is_empty || span.end <= member->offset || span.start >= end || end == member->offset)
        return false;
    *inside = (struct byte_span){ MAX(span.start, member->offset) - member->offset,
                                  MIN(span.end, end) - member->offset };
    return true;
}

/* C++ puts members in the padding at the end of a base class. */
static bool is_tail_padding(const struct type *type, uint64_t offset)
{
    if (type->kind != TYPE_STRUCT || !type->member_count)
        return false;
    const struct member *last = &type->members[type->member_count - 1];
    return offset >= last->offset && !last->type->is_empty && !type_is_open_ended(type) &&
           (offset >= last->offset + last->size || is_tail_padding(last->type, offset - last->offset));
}

/* Counts the members that hold some of the span, and gives the last. An array of bytes in a union is there to
 * pad it or to copy it, so it yields to the others when a wider value is accessed. */
static size_t find_members(const struct type *type, struct byte_span span, const struct member **found,
                           struct byte_span *inside)
{
    size_t count = 0, fillers = 0;
    for (const struct member *member = type->members; member && member < type->members + type->member_count;
         member++) {
        struct byte_span part;
        if (!overlap(type, member, span, &part) ||
            (member->is_base && is_tail_padding(member->type, part.start)))
            continue;
        bool is_filler = type->kind == TYPE_UNION && span.end - span.start > 1 &&
                         member->type->kind == TYPE_ARRAY && type_is_bytes(member->type);
        if (!is_filler || !count) {
            *found = member;
            *inside = part;
        }
        count += !is_filler;
        fillers += is_filler;
    }
    return count ? count : fillers;
}

static enum path_end take_step(struct type_path *path, struct byte_span *span)
{
    const struct type *type = path->type;
    struct type_step step = { type };
    if (type->kind == TYPE_ARRAY) {
        uint64_t size = type->element->size;
        if (!size || (span->start >= type->size && !type_is_open_ended(type)))
            return PATH_HOLE;
        step.index = span->start / size;
        if ((span->end - 1) / size != step.index)
            return PATH_SEVERAL;
        *span = (struct byte_span){ span->start - step.index * size, span->end - step.index * size };
    } else {
        struct byte_span inside = { 0 };
        size_t count = find_members(type, *span, &step.member, &inside);
        if (count != 1)
            return count || (type->kind == TYPE_UNION && span->start < type->size) ? PATH_SEVERAL : PATH_HOLE;
        *span = inside;
    }
    path->steps[path->count++] = step;
    path->type = step.member ? step.member->type : type->element;
    path->offset = span->start;
    path->size = span->end - span->start;
    return PATH_LEAF;
}

void type_path_find(const struct type *type, uint64_t offset, uint64_t size, struct type_path *path)
{
    struct byte_span span = { offset, offset + MAX(size, 1) };
    path->count = 0;
    path->type = type;
    path->offset = offset;
    path->size = MAX(size, 1);
    path->end =
        span.end < offset || (type->kind == TYPE_LEAF && offset >= type->size) ? PATH_HOLE : PATH_LEAF;
    while (path->end == PATH_LEAF && path->type->kind != TYPE_LEAF)
        path->end = path->count < MAX_TYPE_DEPTH ? take_step(path, &span) : PATH_SEVERAL;
}

size_t type_path_fork(const struct type_path *a, const struct type_path *b)
{
    for (size_t i = 0; i < MIN(a->count, b->count); i++) {
        const struct member *first = a->steps[i].member, *second = b->steps[i].member;
        if (first && second && first->offset != second->offset)
            return i;
    }
    return SIZE_MAX;
}

char *type_path_text(const char *root, const struct type_path *path, bool hide_indexes)
{
    struct text text = { 0 };
    if (root)
        text_printf(&text, "%s", root);
    for (const struct type_step *step = path->steps; step < path->steps + path->count; step++) {
        if (step->member && step->member->name)
            text_printf(&text, "%s%s", text.length ? "." : "", step->member->name);
        else if (!step->member && (hide_indexes || step->any_index))
            text_printf(&text, "[]");
        else if (!step->member)
            text_printf(&text, "[%" PRIu64 "]", step->index);
    }
    return text_take(&text);
}

char *type_path_label(const char *root, const struct type_path *path, bool hide_indexes)
{
    AUTO_FREE char *stem = type_path_text(root, path, hide_indexes);
    const struct type *type = path->type;
    if (path->end != PATH_SEVERAL || type->kind != TYPE_STRUCT)
        return xstrdup(stem);
    CLEANUP(text_free) struct text list = { 0 };
    struct byte_span span = { path->offset, path->offset + path->size }, inside;
    for (const struct member *member = type->members; member < type->members + type->member_count; member++)
        if (overlap(type, member, span, &inside))
            text_printf(&list, "%s%s", list.length ? "," : "",
                        member->name ? member->name : member->type->name);
    return xasprintf("%s%s{%s}", stem, *stem ? "." : "", text_string(&list));
}
