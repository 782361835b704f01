/* Which field each compiled instruction uses. */
#include "names/hotspot/internal.h"

enum {
    /* A concurrent collector can make one sighting wrong, and Unsafe can aim one instruction at any field. */
    LEAST_VOTES = 2,
    MOST_DISSENT = 10, /* one vote in so many */
};

/* Equal for the versions of one compiled method, which differ only by patches. */
struct instruction_key {
    const struct image *home;
    uint64_t address, method;
};

/* Boyer and Moore's vote for a majority. */
struct instruction_votes {
    struct instruction_key key;
    struct java_place leader;
    uint64_t lead, votes;
};

struct java_names *java_names_new(void)
{
    return xcalloc(1, sizeof(struct java_names));
}

void java_names_free(struct java_names *names)
{
    if (!names)
        return;
    table_free(&names->instructions);
    table_free(&names->types);
    arena_free(&names->arena);
    free(names);
}

/* The interpreter's instructions, and those of stubs, serve all fields. */
static bool key_of(struct place code, struct instruction_key *key)
{
    const struct code_copy *copy = code.image ? code.image->copy : NULL;
    if (!copy || !(copy->head->flags & JIT_CODE_FUNCTION))
        return false;
    *key = (struct instruction_key){ copy->home, code.offset, copy->head->name };
    return true;
}

static struct java_place seen_place(const struct java_access *access)
{
    const struct java_object *object = jvm_object_at(access->jvm, access->address, access->time);
    return object ? (struct java_place){ object->class, access->address - object->address, object->size }
                  : (struct java_place){ 0 };
}

/* An inherited field is the same in each subclass, and the header in all classes: but that does not name one.
 */
static bool is_same_field(struct java_place a, struct java_place b)
{
    const struct java_field *left = java_field_at(a), *right = java_field_at(b);
    return left && right && left->name == right->name && left->owner == right->owner &&
           left->offset == right->offset && a.class->kind == b.class->kind;
}

void java_names_learn(struct java_names *names, const struct java_access *access)
{
    struct instruction_key key;
    struct java_place place = key_of(access->code, &key) ? seen_place(access) : (struct java_place){ 0 };
    if (!place.class)
        return;
    struct instruction_votes *votes = TABLE_GET(&names->instructions, struct instruction_votes, &key);
    if (!votes->lead)
        votes->leader = place;
    votes->lead += !votes->lead || is_same_field(votes->leader, place) ? 1 : (uint64_t)-1;
    votes->votes++;
}

struct java_place java_names_of_code(const struct java_names *names, struct place code)
{
    struct instruction_key key;
    const struct instruction_votes *votes =
        key_of(code, &key) ? TABLE_FIND(&names->instructions, struct instruction_votes, &key) : NULL;
    if (!votes || votes->lead < LEAST_VOTES || (votes->votes - votes->lead) / 2 * MOST_DISSENT > votes->votes)
        return (struct java_place){ 0 };
    struct java_place place = votes->leader;
    if (place.class->kind == JIT_CLASS_ARRAY && place.offset >= place.class->size)
        return (struct java_place){ place.class, place.class->size };
    place.size = place.class->size;
    return place;
}

struct java_place java_names_find(const struct java_names *names, const struct java_access *access)
{
    struct java_place place = seen_place(access);
    if (place.class)
        return place;
    place = java_names_of_code(names, access->code);
    bool in_heap = jvm_heap_holds(&access->jvm->facts, access->address);
    bool fits = place.class && in_heap == (place.class->kind != JIT_CLASS_MONITOR) &&
                (!place.size || (access->address - place.offset) % 8 == 0);
    return fits ? place : (struct java_place){ 0 };
}
