#include "names/dwarf/pointee.h"

#include "base/text.h"

#include <ctype.h>

enum {
    MAX_NAMED_LOADS = 4
};

uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

bool pointee_equal(const struct pointee *a, const struct pointee *b)
{
    return a->type == b->type && a->offset == b->offset && a->stride == b->stride && a->origin == b->origin &&
           a->spread == b->spread;
}

static bool is_near(int64_t distance)
{
    return distance > -MAX_POINTER_DISTANCE && distance < MAX_POINTER_DISTANCE;
}

struct pointee pointee_moved(struct pointee pointee, int64_t distance, uint64_t stride)
{
    if (!pointee.type || !is_near(distance) || !is_near(pointee.offset + distance) ||
        stride >= MAX_POINTER_DISTANCE)
        return (struct pointee){ 0 };
    pointee.offset += distance;
    pointee.stride = common_divisor(pointee.stride, stride);
    pointee.spread = stride ? 0 : pointee.spread;
    return pointee;
}

static int64_t modulo(int64_t value, uint64_t size)
{
    return (value % (int64_t)size + (int64_t)size) % (int64_t)size;
}

static bool is_within(const struct type *type, int64_t offset)
{
    return offset >= 0 && ((uint64_t)offset < type->size || type_is_open_ended(type));
}

static bool is_whole_variable(const struct pointee *pointee)
{
    return pointee->origin && pointee->origin->reach != REACH_POINTER;
}

static bool steps_over_objects(const struct pointee *pointee)
{
    uint64_t size = pointee->type->size;
    return pointee->stride && size && pointee->stride % size == 0 && !is_whole_variable(pointee) &&
           !type_is_open_ended(pointee->type);
}

bool pointee_encloses(const struct pointee *outer, const struct pointee *inner)
{
    int64_t start = outer->offset - inner->offset;
    if (steps_over_objects(outer))
        start = modulo(start, outer->type->size);
    return start >= 0 && type_contains(outer->type, (uint64_t)start, inner->type);
}

bool pointee_contradicts(const struct pointee *a, const struct pointee *b)
{
    if (!a->type || !b->type || a->type->kind != TYPE_STRUCT || b->type->kind != TYPE_STRUCT ||
        a->type->is_empty || b->type->is_empty)
        return false;
    int64_t start = a->offset - b->offset;
    bool overlap = start < (int64_t)a->type->size && start + (int64_t)b->type->size > 0;
    return overlap && !pointee_encloses(a, b) && !pointee_encloses(b, a);
}

/* A variable of the function itself names a thing better than the `this` of what was inlined into it. */
static const struct pointer_origin *better_origin(const struct pointer_origin *known,
                                                  const struct pointer_origin *stated)
{
    if (!known || !stated)
        return known ? known : stated;
    if (known->kind == ORIGIN_VARIABLE || known->kind == ORIGIN_GLOBAL)
        return stated->kind == ORIGIN_VARIABLE && stated->depth < known->depth ? stated : known;
    return stated->kind == ORIGIN_VARIABLE && !stated->depth ? stated : known;
}

static bool is_raw_storage(const struct pointee *pointee)
{
    struct type_path path;
    type_path_find(pointee->type, (uint64_t)pointee->offset, 1, &path);
    return path.end != PATH_LEAF || type_is_bytes(path.type);
}

/* For two types that have nothing to do with each other: the program cast the pointer, or moved it out of the
 * object that it began in. */
static bool replaces(const struct pointee *stated, const struct pointee *known)
{
    if (!is_within(known->type, known->offset) && !steps_over_objects(known))
        return true;
    if (!is_within(stated->type, stated->offset) || type_is_bytes(stated->type))
        return false;
    return stated->type->kind != TYPE_LEAF || known->type->kind == TYPE_LEAF || is_raw_storage(known);
}

void pointee_learn(struct pointee *known, struct pointee stated)
{
    if (!stated.type || stated.type->is_empty)
        return;
    if (!known->type) {
        *known = stated;
        return;
    }
    int64_t distance = known->offset - stated.offset, size = (int64_t)stated.type->size;
    if (type_equal(known->type, stated.type) && size && distance % size == 0) {
        bool is_array =
            known->stride % (uint64_t)size == 0 && (known->stride || (distance && !stated.offset));
        if (distance && !is_array && is_within(known->type, known->offset))
            return;
        *known = (struct pointee){ known->type->class ? known->type : stated.type, stated.offset,
                                   is_array ? (uint64_t)size : 0,
                                   distance && !is_array ? stated.origin
                                                         : better_origin(known->origin, stated.origin) };
    } else if (!pointee_encloses(known, &stated) &&
               (pointee_encloses(&stated, known) || replaces(&stated, known))) {
        *known = stated;
    }
}

/* A choice that keeps growing is a loop, and has no limit. */
static void join_offsets(struct pointee *a, const struct pointee *b)
{
    int64_t first = MIN(a->offset, b->offset),
            last = MAX(a->offset + (int64_t)a->spread, b->offset + (int64_t)b->spread);
    uint64_t spread = (uint64_t)(last - first);
    bool is_limited =
        (!a->stride || a->spread == spread) && (!b->stride || b->spread) && spread < a->type->size;
    a->stride = common_divisor(common_divisor(a->stride, b->stride), (uint64_t)llabs(a->offset - b->offset));
    a->spread = is_limited && (spread || !a->stride) ? spread : 0;
    a->offset = a->spread ? first : a->offset;
}

struct pointee pointee_join(struct pointee a, struct pointee b)
{
    if (!a.type || !b.type)
        return (struct pointee){ 0 };
    if (type_equal(a.type, b.type)) {
        join_offsets(&a, &b);
        a.origin = a.origin == b.origin ? a.origin : NULL;
        return a;
    }
    struct pointee inner = pointee_encloses(&a, &b)   ? b
                           : pointee_encloses(&b, &a) ? a
                                                      : (struct pointee){ 0 };
    inner.origin = NULL;
    return inner;
}

static bool can_index(const struct type *array, uint64_t stride, uint64_t size)
{
    /* Any number at all is a multiple of 1, so only an access to one byte shows an array of bytes. */
    return array->kind == TYPE_ARRAY && array->element->size && stride % array->element->size == 0 &&
           (stride > 1 || size == 1);
}

/* Marks the array that the stride steps through. It may be what is left of the strides of those around it. */
static bool mark_indexes(struct typed_access *access)
{
    struct type_path *path = &access->path;
    for (struct type_step *step = path->steps; step < path->steps + path->count; step++) {
        step->any_index = !step->member;
        if (can_index(step->from, access->stride, access->size))
            return true;
    }
    return can_index(path->type, access->stride, access->size);
}

static bool try_offset(struct typed_access *access, int64_t offset)
{
    const struct type *type = access->type;
    if (!is_within(type, offset))
        return false;
    access->offset = (uint64_t)offset;
    bool overruns = access->offset + access->size > type->size && !type_is_open_ended(type);
    if (overruns && (!access->is_element || type_is_bytes(type) || access->size < 16))
        return false;
    type_path_find(type, access->offset, access->size, &access->path);
    return access->path.end != PATH_HOLE && (!access->stride || mark_indexes(access));
}

/* `p[2]`. The pointer of an inlined function may instead have shared a register with a neighbour's address.
 */
static bool is_constant_index(const struct pointee *pointee, uint64_t size)
{
    return !pointee->stride && type_is_scalar(pointee->type) && size && size == pointee->type->size &&
           pointee->offset && pointee->offset % (int64_t)size == 0 && pointee->origin &&
           !pointee->origin->depth && !is_whole_variable(pointee);
}

static bool try_choice(struct typed_access *access, const struct pointee *pointee)
{
    uint64_t size = pointee->spread + access->size;
    if (pointee->offset < 0 || (uint64_t)pointee->offset + size > access->type->size)
        return false;
    access->offset = (uint64_t)pointee->offset;
    type_path_find(access->type, access->offset, size, &access->path);
    if (access->path.type->kind == TYPE_ARRAY)
        return try_offset(access, pointee->offset);
    return access->path.end != PATH_HOLE;
}

bool pointee_settle(const struct pointee *pointee, uint64_t size, struct typed_access *access)
{
    if (!pointee->type)
        return false;
    access->type = pointee->type;
    access->size = size;
    access->is_element = steps_over_objects(pointee) || is_constant_index(pointee, size);
    access->stride = access->is_element ? 0 : pointee->stride;
    if (access->is_element)
        return try_offset(access, modulo(pointee->offset, pointee->type->size));
    if (pointee->spread)
        return try_choice(access, pointee);
    /* The constant of `array[i - 1]` or `array[i + 1]` can lie just outside the array. */
    int64_t stride = (int64_t)pointee->stride;
    return try_offset(access, pointee->offset) || (stride && (try_offset(access, pointee->offset + stride) ||
                                                              try_offset(access, pointee->offset - stride)));
}

static const char *variable_name(const struct pointer_origin *origin, struct binary *binary)
{
    Dwarf_Die die = origin->die;
    const char *name = die_string(&die, DW_AT_name);
    if (name && name[0] == '&') /* Go's name for a variable that escaped to the heap */
        name++;
    /* What compilers make up for closures, OpenMP regions, range loops and results. */
    if (!name || strchr(".~", name[0]) ||
        (text_starts_with(name, "__") && dwarf_hasattr_integrate(&die, DW_AT_artificial)))
        return "";
    return printable_copy(&binary->symbols->arena, name);
}

static const char *origin_text(const struct pointer_origin *origin, struct binary *binary, unsigned loads,
                               struct source_position *declared);

static bool is_reserved(const struct type_step *step)
{
    const char *name = step->member ? step->member->name : NULL;
    return name && name[0] == '_' && (name[1] == '_' || isupper((unsigned char)name[1]));
}

/* A lambda is a class without a name. gcc puts two underscores before the names of its captures. */
static const char *captured_name(const struct type_path *path)
{
    const struct type_step *last = path->count ? &path->steps[path->count - 1] : NULL;
    if (!last || !last->member || !last->member->name || !record_of(last->from)->is_anonymous ||
        last->from->language != LANGUAGE_CPP || last->from->kind != TYPE_STRUCT)
        return NULL;
    return last->member->name + (text_starts_with(last->member->name, "__") ? 2 : 0);
}

static const char *load_text(const struct pointee *from, struct binary *binary, unsigned loads,
                             struct source_position *declared)
{
    struct typed_access slot;
    const char *root =
        loads < MAX_NAMED_LOADS ? origin_text(from->origin, binary, loads + 1, declared) : NULL;
    if (!pointee_settle(from, 8, &slot))
        return NULL;
    const char *captured = captured_name(&slot.path);
    if (captured) {
        *declared = slot.path.steps[slot.path.count - 1].member->declared;
        return captured;
    }
    for (size_t i = 0; i < slot.path.count; i++)
        if (is_reserved(&slot.path.steps[i]))
            return NULL; /* the inside of a library */
    if (!root)
        return NULL;
    for (size_t i = 0; i < slot.path.count; i++)
        if (slot.path.steps[i].member && slot.path.steps[i].member->declared.file)
            *declared = slot.path.steps[i].member->declared;
    AUTO_FREE char *path = type_path_text(NULL, &slot.path, false);
    if (!*root && !isalpha((unsigned char)*path))
        return NULL;
    bool has_arrow =
        from->origin->reach == REACH_POINTER && !slot.is_element && from->type->language <= LANGUAGE_CPP;
    const char *link = !*root || !*path || path[0] == '[' ? "" : has_arrow ? "->" : ".";
    return arena_printf(&binary->symbols->arena, "%s%s%s%s", root, slot.is_element && *root ? "[]" : "", link,
                        path);
}

/* NULL if it is unknown; empty if the program has no name for it. */
static const char *origin_text(const struct pointer_origin *origin, struct binary *binary, unsigned loads,
                               struct source_position *declared)
{
    if (!origin)
        return NULL;
    if (origin->kind == ORIGIN_LOAD)
        return load_text(&origin->from, binary, loads, declared);
    if (origin->kind == ORIGIN_GLOBAL) {
        *declared = origin->declared;
        return origin->name;
    }
    Dwarf_Die die = origin->die;
    *declared = debug_info_declaration(binary->debug_info, &die);
    const char *name = variable_name(origin, binary);
    return origin->kind == ORIGIN_RESULT ? arena_printf(&binary->symbols->arena, "%s()", name) : name;
}

void pointee_name(const struct pointee *pointee, struct binary *binary, struct typed_access *access)
{
    access->reach = pointee->origin ? pointee->origin->reach : REACH_POINTER;
    access->variable = origin_text(pointee->origin, binary, 0, &access->declared);
    /* The `this` of an atomic's own method names nothing. */
    bool is_own = access->variable && pointee->type->kind == TYPE_LEAF &&
                  (strcmp(access->variable, "this") == 0 || strcmp(access->variable, "self") == 0);
    if (!access->variable || !*access->variable || is_own) {
        access->variable = NULL;
        access->declared = (struct source_position){ 0 };
    }
}
