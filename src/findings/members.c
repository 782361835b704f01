#include "findings/members.h"

#include <inttypes.h>

enum {
    MAX_FIELDS = 200
};

struct member_list {
    const struct naming *naming;
    const struct memory_ref *ref;
    uint64_t start;      /* the address of the object */
    uint64_t from, upto; /* the offsets in it to show in detail */
    VEC(struct layout_field) fields;
};

struct field_users {
    VEC(struct finding_thread) list;
};

/* Whether another line of an array has the same members at the same bytes as the line that is listed. */
static bool is_like_line(const struct member_list *list, const struct memory_ref *ref)
{
    const struct type *element = ref->type;
    while (element->kind == TYPE_ARRAY)
        element = element->element;
    uint64_t own = list->ref->line->address - list->start, other = ref->line->address - ref->start;
    return element != ref->type && element->size && (int64_t)(other - own) % (int64_t)element->size == 0;
}

/* An access may be a whole loop's. `line` is where its line begins in the object, which may be before that.
 */
static bool covers(const struct finding_access *access, uint64_t line, uint64_t offset, uint64_t size)
{
    int64_t first = (int64_t)(line + access->offset);
    return first < (int64_t)(offset + size) && first + MAX(access->size, 1U) > (int64_t)offset;
}

/* In a pool, a use of any object of the type counts, and so does one of a like line of an array. */
static bool uses(const struct member_list *list, const struct memory_ref *ref, uint64_t offset, uint64_t size)
{
    bool here = ref->line == list->ref->line;
    if (!here && !(ref->has_start && ref->type == list->ref->type))
        return false;
    uint64_t start = here ? list->start : ref->start;
    if (!here && is_like_line(list, ref))
        start = ref->line->address - (list->ref->line->address - list->start);
    return covers(ref->access, ref->line->address - start, offset, size);
}

static void add_users(struct field_users *threads, const struct finding_access *access, bool writers)
{
    for (size_t i = 0; (writers ? access->writes : access->reads) && i < access->thread_count; i++)
        VEC_PUSH(&threads->list, access->threads[i]);
}

/* Only the heaviest accesses have references, but those of a single line need none. */
static const char *users(const struct member_list *list, uint64_t offset, uint64_t size, bool writers)
{
    const struct naming *naming = list->naming;
    const struct finding *finding = naming->finding;
    struct field_users threads = { 0 };
    for (const struct memory_ref *ref = naming->all_refs; ref < naming->all_refs + naming->all_count; ref++)
        if (uses(list, ref, offset, size))
            add_users(&threads, ref->access, writers);
    for (size_t i = 0;
         finding->line_count == 1 && naming->all_count < finding->access_count && i < finding->access_count;
         i++)
        if (covers(&finding->accesses[i], list->ref->line->address - list->start, offset, size))
            add_users(&threads, &finding->accesses[i], writers);
    VEC_SORT(&threads.list, finding_thread_compare);
    size_t distinct = 0;
    VEC_EACH(thread, &threads.list)
        if (!distinct || thread->tid != threads.list.items[distinct - 1].tid)
            threads.list.items[distinct++] = *thread;
    const char *summary =
        distinct ? finding_threads_summary(threads.list.items, distinct, naming->arena) : NULL;
    VEC_FREE(&threads.list);
    return summary;
}

static void add_field(struct member_list *list, const char *name, const char *type, uint64_t offset,
                      uint64_t size)
{
    struct arena *arena = list->naming->arena;
    bool elided = offset + size <= list->from || offset >= list->upto || list->fields.count >= MAX_FIELDS;
    struct layout_field *last = list->fields.count ? &list->fields.items[list->fields.count - 1] : NULL;
    if (!size)
        return;
    if (elided && last && last->elided)
        last->size = MAX(last->size, offset + size - last->offset);
    else if (elided)
        VEC_PUSH(&list->fields, (struct layout_field){ "...", NULL, offset, size, .elided = true });
    else
        VEC_PUSH(&list->fields,
                 (struct layout_field){ arena_strdup(arena, name), arena_strdup(arena, type), offset, size,
                                        users(list, offset, size, false), users(list, offset, size, true) });
}

static bool is_used(const struct member_list *list, uint64_t offset, uint64_t size)
{
    const struct naming *naming = list->naming;
    for (const struct memory_ref *ref = naming->all_refs; ref < naming->all_refs + naming->all_count; ref++)
        if (uses(list, ref, offset, size))
            return true;
    return false;
}

static void add_part(struct member_list *list, const char *name, const struct type *type, uint64_t offset,
                     uint64_t size, int depth);

static void add_members(struct member_list *list, const char *name, const struct type *type, uint64_t offset,
                        int depth)
{
    uint64_t end = 0;
    for (const struct member *member = type->members; member < type->members + type->member_count; member++) {
        if (!member->name && member->type->kind == TYPE_STRUCT && !member->type->member_count &&
            member->size <= 1)
            continue; /* an empty base class */
        if (member->offset > end)
            add_field(list, NULL, NULL, offset + end, member->offset - end);
        AUTO_FREE char *path =
            member->name ? xasprintf("%s%s%s", name, *name ? "." : "", member->name) : xstrdup(name);
        bool flexible =
            !member->size && member->type->kind == TYPE_ARRAY && list->upto > offset + member->offset;
        add_part(list, path, member->type, offset + member->offset,
                 flexible ? list->upto - offset - member->offset : member->size, depth + 1);
        end = MAX(end, member->offset + member->size);
    }
    if (type->size > end)
        add_field(list, NULL, NULL, offset + end, type->size - end);
}

/* Each element that is used gets a row, and each run of others one. */
static void add_elements(struct member_list *list, const char *name, const struct type *element,
                         uint64_t offset, uint64_t size, int depth)
{
    uint64_t count = size / element->size;
    uint64_t first = list->from > offset ? (list->from - offset) / element->size : 0;
    uint64_t end = MIN(count, (list->upto - offset + element->size - 1) / element->size);
    add_field(list, "", NULL, offset, MIN(first, count) * element->size);
    for (uint64_t i = first, next = i + 1; i < end; i = next++) {
        uint64_t at = offset + i * element->size;
        bool used = is_used(list, at, element->size);
        while (!used && next < end && !is_used(list, offset + next * element->size, element->size))
            next++;
        AUTO_FREE char *path = next - i == 1 ? xasprintf("%s[%" PRIu64 "]", name, i)
                                             : xasprintf("%s[%" PRIu64 "-%" PRIu64 "]", name, i, next - 1);
        add_part(list, path, element, at, (next - i) * element->size, depth + 1);
    }
    add_field(list, "", NULL, offset + end * element->size, (count - end) * element->size);
}

static void add_part(struct member_list *list, const char *name, const struct type *type, uint64_t offset,
                     uint64_t size, int depth)
{
    bool open = depth < MAX_TYPE_DEPTH && (is_used(list, offset, size) || !*name);
    if (open && type->kind == TYPE_STRUCT && type->member_count)
        add_members(list, name, type, offset, depth);
    else if (open && type->kind == TYPE_ARRAY && type->element->size && offset < list->upto)
        add_elements(list, name, type->element, offset, size, depth);
    else
        add_field(list, *name ? name : "(unnamed)", type->name, offset, size);
}

/* Several variables or objects on one line are listed as they lie there. */
static void add_neighbours(struct member_list *list)
{
    const struct naming *naming = list->naming;
    uint64_t end = 0;
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++) {
        if (ref->line != list->ref->line || !ref->type || !ref->has_start || ref->start < list->start + end)
            continue;
        uint64_t offset = ref->start - list->start;
        add_field(list, "(other data)", NULL, end, offset - end);
        AUTO_FREE char *name =
            ref->is_variable ? xstrdup(ref->variable.name) : xasprintf("(%s)", ref->type->name);
        add_part(list, name, ref->type, offset, ref->type->size, 0);
        end = offset + ref->type->size;
    }
}

/* Under an index that the code computes, only the element's start is known. */
static void narrow_to_element(struct memory_ref *ref)
{
    uint64_t offset = ref->path.offset;
    for (size_t i = ref->path.count; i-- > 0;) {
        const struct type_step *step = &ref->path.steps[i];
        if (step->any_index) {
            ref->type = step->from->element;
            ref->start = ref->address - offset;
            ref->has_start = true;
            return;
        }
        offset += step->member ? step->member->offset : step->index * step->from->element->size;
    }
}

static void list_members(const struct naming *naming)
{
    const struct memory_ref *first = NULL;
    bool several = false;
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++) {
        if (!ref->type || !ref->has_start || (first && ref->line != first->line))
            continue;
        first = first ? first : ref;
        several |= ref->start != first->start;
    }
    if (!first)
        return;
    uint64_t line = first->line->address;
    struct member_list list = { naming, first, first->start };
    list.from = line > first->start + naming->line_size ? line - naming->line_size - first->start : 0;
    list.upto = line + 2 * naming->line_size - first->start;
    if (several)
        add_neighbours(&list);
    else
        add_part(&list, first->is_variable && first->type->kind != TYPE_STRUCT ? first->variable.name : "",
                 first->type, 0, first->type->size, 0);
    const struct layout_field *last = list.fields.count ? &list.fields.items[list.fields.count - 1] : NULL;
    naming->finding->layout = (struct finding_layout){
        .name = several ? "the neighbouring objects" : arena_strdup(naming->arena, first->type->name),
        .size = several && last ? last->offset + last->size : first->type->size,
        .start = first->start % naming->line_size,
        .fields = arena_copy(naming->arena, list.fields.items, list.fields.count * sizeof *last),
        .field_count = list.fields.count,
    };
    VEC_FREE(&list.fields);
}

/* For the caller to free. */
static struct memory_ref *narrowed_copy(const struct memory_ref *refs, size_t count)
{
    struct memory_ref *copy = xcalloc(count, sizeof *copy);
    for (size_t i = 0; i < count; i++) {
        copy[i] = refs[i];
        if (copy[i].type && !copy[i].has_start)
            narrow_to_element(&copy[i]);
    }
    return copy;
}

void members_list(const struct naming *naming)
{
    AUTO_FREE struct memory_ref *refs = narrowed_copy(naming->refs, naming->count);
    AUTO_FREE struct memory_ref *all_refs = narrowed_copy(naming->all_refs, naming->all_count);
    struct naming narrowed = *naming;
    narrowed.refs = refs;
    narrowed.all_refs = all_refs;
    list_members(&narrowed);
}
