/* The members of a finding's type, with who reads and writes each: opened up where the contention is, and
 * summed up far from it. */
#include "findings/naming.h"

#include <inttypes.h>

enum {
    MAX_FIELDS = 200
};

struct drawing {
    const struct naming *naming;
    const struct datum *datum;
    uint64_t start;      /* the address of the object */
    uint64_t from, upto; /* the offsets in it to show in detail */
    VEC(struct layout_field) fields;
};

static bool uses(const struct drawing *drawing, const struct datum *datum, uint64_t offset, uint64_t size)
{
    uint64_t first = datum->address - drawing->start;
    return datum->line == drawing->datum->line && datum->address >= drawing->start && first < offset + size &&
           first + MAX(datum->access->size, 1U) > offset;
}

static const char *users(const struct drawing *drawing, uint64_t offset, uint64_t size, bool writers)
{
    const struct naming *naming = drawing->naming;
    VEC(struct finding_thread) threads = { 0 };
    for (const struct datum *datum = naming->data; datum < naming->data + naming->count; datum++) {
        const struct finding_access *access = datum->access;
        if (uses(drawing, datum, offset, size) && (writers ? access->writes : access->reads))
            for (size_t i = 0; i < access->thread_count; i++)
                VEC_PUSH(&threads, access->threads[i]);
    }
    VEC_SORT(&threads, compare_threads);
    size_t distinct = 0;
    VEC_EACH(thread, &threads)
        if (!distinct || thread->tid != threads.items[distinct - 1].tid)
            threads.items[distinct++] = *thread;
    const char *summary = distinct ? describe_threads(threads.items, distinct, naming->arena) : NULL;
    VEC_FREE(&threads);
    return summary;
}

static void add_field(struct drawing *drawing, const char *name, const char *type, uint64_t offset,
                      uint64_t size)
{
    struct arena *arena = drawing->naming->arena;
    bool elided =
        offset + size <= drawing->from || offset >= drawing->upto || drawing->fields.count >= MAX_FIELDS;
    struct layout_field *last =
        drawing->fields.count ? &drawing->fields.items[drawing->fields.count - 1] : NULL;
    if (!size)
        return;
    if (elided && last && last->elided)
        last->size = MAX(last->size, offset + size - last->offset);
    else if (elided)
        VEC_PUSH(&drawing->fields, (struct layout_field){ "...", NULL, offset, size, .elided = true });
    else
        VEC_PUSH(&drawing->fields,
                 (struct layout_field){ arena_strdup(arena, name), arena_strdup(arena, type), offset, size,
                                        users(drawing, offset, size, false),
                                        users(drawing, offset, size, true) });
}

static bool is_used(const struct drawing *drawing, uint64_t offset, uint64_t size)
{
    const struct naming *naming = drawing->naming;
    for (const struct datum *datum = naming->data; datum < naming->data + naming->count; datum++)
        if (uses(drawing, datum, offset, size))
            return true;
    return false;
}

static void add_part(struct drawing *drawing, const char *name, const struct type *type, uint64_t offset,
                     uint64_t size, int depth);

static void add_members(struct drawing *drawing, const char *name, const struct type *type, uint64_t offset,
                        int depth)
{
    uint64_t end = 0;
    for (const struct member *member = type->members; member < type->members + type->member_count; member++) {
        if (member->offset > end)
            add_field(drawing, NULL, NULL, offset + end, member->offset - end);
        AUTO_FREE char *path =
            member->name ? xasprintf("%s%s%s", name, *name ? "." : "", member->name) : xstrdup(name);
        bool flexible =
            !member->size && member->type->kind == TYPE_ARRAY && drawing->upto > offset + member->offset;
        add_part(drawing, path, member->type, offset + member->offset,
                 flexible ? drawing->upto - offset - member->offset : member->size, depth + 1);
        end = MAX(end, member->offset + member->size);
    }
    if (type->size > end)
        add_field(drawing, NULL, NULL, offset + end, type->size - end);
}

/* Each element that is used gets a row, and each run of others one. */
static void add_elements(struct drawing *drawing, const char *name, const struct type *element,
                         uint64_t offset, uint64_t size, int depth)
{
    uint64_t count = size / element->size;
    uint64_t first = drawing->from > offset ? (drawing->from - offset) / element->size : 0;
    uint64_t end = MIN(count, (drawing->upto - offset + element->size - 1) / element->size);
    add_field(drawing, "", NULL, offset, MIN(first, count) * element->size);
    for (uint64_t i = first, next = i + 1; i < end; i = next++) {
        uint64_t at = offset + i * element->size;
        bool used = is_used(drawing, at, element->size);
        while (!used && next < end && !is_used(drawing, offset + next * element->size, element->size))
            next++;
        AUTO_FREE char *path = next - i == 1 ? xasprintf("%s[%" PRIu64 "]", name, i)
                                             : xasprintf("%s[%" PRIu64 "-%" PRIu64 "]", name, i, next - 1);
        add_part(drawing, path, element, at, (next - i) * element->size, depth + 1);
    }
    add_field(drawing, "", NULL, offset + end * element->size, (count - end) * element->size);
}

static void add_part(struct drawing *drawing, const char *name, const struct type *type, uint64_t offset,
                     uint64_t size, int depth)
{
    bool open = depth < MAX_TYPE_DEPTH && (is_used(drawing, offset, size) || !*name);
    if (open && type->kind == TYPE_STRUCT && type->member_count)
        add_members(drawing, name, type, offset, depth);
    else if (open && type->kind == TYPE_ARRAY && type->element->size && offset < drawing->upto)
        add_elements(drawing, name, type->element, offset, size, depth);
    else
        add_field(drawing, *name ? name : "(unnamed)", type->name, offset, size);
}

/* Several variables or objects on one line are drawn as they lie there. */
static void add_neighbours(struct drawing *drawing)
{
    const struct naming *naming = drawing->naming;
    uint64_t end = 0;
    for (const struct datum *datum = naming->data; datum < naming->data + naming->count; datum++) {
        if (datum->line != drawing->datum->line || !datum->type || !datum->has_start ||
            datum->start < drawing->start + end)
            continue;
        uint64_t offset = datum->start - drawing->start;
        add_field(drawing, "(other data)", NULL, end, offset - end);
        AUTO_FREE char *name =
            datum->is_variable ? xstrdup(datum->variable.name) : xasprintf("(%s)", datum->type->name);
        add_part(drawing, name, datum->type, offset, datum->type->size, 0);
        end = offset + datum->type->size;
    }
}

/* Under an index that the code computes, only the element's start is known. */
static void narrow_to_element(struct datum *datum)
{
    uint64_t offset = datum->path.offset;
    for (size_t i = datum->path.count; i-- > 0;) {
        const struct type_step *step = &datum->path.steps[i];
        if (step->any_index) {
            datum->type = step->from->element;
            datum->start = datum->address - offset;
            datum->has_start = true;
            return;
        }
        offset += step->member ? step->member->offset : step->index * step->from->element->size;
    }
}

static void draw(const struct naming *naming)
{
    const struct datum *first = NULL;
    bool several = false;
    for (const struct datum *datum = naming->data; datum < naming->data + naming->count; datum++) {
        if (!datum->type || !datum->has_start || (first && datum->line != first->line))
            continue;
        first = first ? first : datum;
        several |= datum->start != first->start;
    }
    if (!first)
        return;
    uint64_t line = first->line->address;
    struct drawing drawing = { naming, first, first->start };
    drawing.from = line > first->start + naming->line_size ? line - naming->line_size - first->start : 0;
    drawing.upto = line + 2 * naming->line_size - first->start;
    if (several)
        add_neighbours(&drawing);
    else
        add_part(&drawing, first->is_variable && first->type->kind != TYPE_STRUCT ? first->variable.name : "",
                 first->type, 0, first->type->size, 0);
    const struct layout_field *last =
        drawing.fields.count ? &drawing.fields.items[drawing.fields.count - 1] : NULL;
    naming->finding->layout = (struct finding_layout){
        .name = several ? "the neighbouring objects" : arena_strdup(naming->arena, first->type->name),
        .size = several && last ? last->offset + last->size : first->type->size,
        .start = first->start % naming->line_size,
        .fields = arena_copy(naming->arena, drawing.fields.items, drawing.fields.count * sizeof *last),
        .field_count = drawing.fields.count,
    };
    VEC_FREE(&drawing.fields);
}

void drawing_fill(const struct naming *naming)
{
    AUTO_FREE struct datum *data = xcalloc(naming->count, sizeof *data);
    for (size_t i = 0; i < naming->count; i++) {
        data[i] = naming->data[i];
        if (data[i].type && !data[i].has_start)
            narrow_to_element(&data[i]);
    }
    struct naming narrowed = *naming;
    narrowed.data = data;
    draw(&narrowed);
}
