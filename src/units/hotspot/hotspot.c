#include "units/hotspot/hotspot.h"

#include "symbols/ownership.h"
#include "units/hotspot/pauses.h"
#include "units/provider.h"

enum {
    RECENT_OBJECTS = 8 /* as many as fit on a line */
};

_Static_assert(EPOCH_OF_PAUSE == GENERATION_NONE, "an epoch is a generation");

struct hotspot_units {
    const struct trace *trace;
    struct java_names *names;
    struct pauses pauses;
};

static void *hotspot_open(const struct trace *trace)
{
    if (!jit_has_jvm(trace->target))
        return NULL;
    struct hotspot_units *state = xcalloc(1, sizeof *state);
    *state = (struct hotspot_units){ trace, java_names_new(), { trace } };
    return state;
}

static void hotspot_close(void *context)
{
    struct hotspot_units *state = context;
    java_names_free(state->names);
    pauses_free(&state->pauses);
    free(state);
}

static struct listener hotspot_listen(void *context)
{
    struct hotspot_units *state = context;
    return pauses_listen(&state->pauses);
}

static const struct type *hotspot_type(void *context, struct memory_unit unit)
{
    const struct hotspot_units *state = context;
    return java_names_type(state->names, hotspot_place(unit));
}

/* Without a JVM if its process is none. */
static struct java_access access_of(const struct hotspot_units *state, const struct unit_query *query)
{
    return (struct java_access){ jit_jvm(state->trace->target, query->pid, query->time), query->code,
                                 query->address, query->time };
}

/* The counters with which a JVM profiles code before it compiles it for good. All threads share those. */
static bool is_profile_counter(const struct java_access *access)
{
    const struct code_copy *copy = access->code.image ? access->code.image->copy : NULL;
    return copy && copy->jvm && copy->head->flags & JIT_CODE_PROFILES &&
           !jvm_heap_holds(&copy->jvm->facts, access->address) &&
           !jvm_cards_hold(&copy->jvm->facts, access->address);
}

/* A final field is written only while its object is new, and that is before the recorder can have seen it. So
 * such a write is to another object, which has that address now. */
static bool writes_final_field(const struct unit_query *query, struct java_place place)
{
    const struct java_field *field = java_field_at(place);
    return query->op & ACCESS_WRITE && field && field->is_final;
}

static bool hotspot_find(void *context, const struct unit_query *query, struct memory_unit *found)
{
    const struct hotspot_units *state = context;
    struct java_access access = access_of(state, query);
    if (!access.jvm)
        return false;
    struct java_place place = java_names_find(state->names, &access);
    if (writes_final_field(query, place))
        place = (struct java_place){ 0 };
    *found = (struct memory_unit){ 0, !place.class && is_profile_counter(&access), .class = place.class,
                                   place.offset, place.size };
    return true;
}

/* Each one's offset is that of address 0. */
struct recent_objects {
    struct memory_unit items[RECENT_OBJECTS];
    size_t count;
};

static void remember(struct recent_objects *recent, struct memory_unit object)
{
    for (size_t i = 0; i < MIN(recent->count, (size_t)RECENT_OBJECTS); i++) {
        if (recent->items[i].offset == object.offset) {
            recent->items[i] = object;
            return;
        }
    }
    recent->items[recent->count++ % RECENT_OBJECTS] = object;
}

/* An access of unknown place lies in an object that another showed in the same epoch. In another epoch the
 * object may have gone, so the access must be known to use that class. */
static void share_places(const struct unit_query *queries, struct memory_unit *units, size_t count,
                         bool backwards)
{
    struct recent_objects recent = { 0 };
    for (size_t step = 0; step < count; step++) {
        size_t i = backwards ? count - 1 - step : step;
        struct memory_unit *unit = &units[i], object = *unit;
        if (step && queries[i].line != queries[backwards ? i + 1 : i - 1].line)
            recent.count = 0;
        object.offset -= queries[i].address;
        if (unit->size)
            remember(&recent, object);
        for (size_t j = 0; !unit->size && j < MIN(recent.count, (size_t)RECENT_OBJECTS); j++) {
            struct memory_unit known = recent.items[j];
            known.offset += queries[i].address;
            bool is_same_epoch = known.generation == unit->generation && unit->generation != GENERATION_NONE;
            known.generation = unit->generation;
            if (known.offset < known.size && !writes_final_field(&queries[i], hotspot_place(known)) &&
                (unit->class ? unit->class == known.class : is_same_epoch))
                *unit = known;
        }
    }
}

static void hotspot_learn(void *context, const struct unit_query *queries, size_t count,
                          struct memory_unit *found)
{
    struct hotspot_units *state = context;
    pauses_finish(&state->pauses);
    for (const struct unit_query *query = queries; query < queries + count; query++) {
        struct java_access access = access_of(state, query);
        if (access.jvm)
            java_names_learn(state->names, &access);
    }
    for (size_t i = 0; i < count; i++)
        if (hotspot_find(state, &queries[i], &found[i]) &&
            jvm_heap_holds(&access_of(state, &queries[i]).jvm->facts, queries[i].address))
            found[i].generation = pauses_epoch(&state->pauses, queries[i].pid, queries[i].time);
    share_places(queries, found, count, false);
    share_places(queries, found, count, true);
}

/* The innermost method that is not the JDK's, or NULL. */
static const char *own_method(struct symbols *symbols, const struct unit_query *query)
{
    for (size_t i = 0; i <= query->caller_count; i++) {
        struct place place = i ? query->callers[i - 1] : query->code;
        place.offset -= i > 0; /* into the call */
        const struct frame *frames;
        for (size_t j = 0, count = symbols_frames(symbols, place, &frames); j < count; j++)
            if (!ownership_is_library_method(frames[j].function))
                return frames[j].function;
    }
    return NULL;
}

/* All AtomicLongs have one field, and all arrays of long one class: there the user's method tells problems
 * apart. */
static uint64_t hotspot_role(void *context, const struct unit_query *query)
{
    const struct hotspot_units *state = context;
    struct java_place place = java_names_of_code(state->names, query->code);
    const struct java_field *field = java_field_at(place);
    if (!field)
        return 0;
    bool is_general = place.class->kind == JIT_CLASS_ARRAY || ownership_is_library_method(field->owner);
    uint64_t role = hash_text(hash_text(query->op + 1U, field->owner), field->name);
    return hash_text(role, is_general ? own_method(state->trace->symbols, query) : NULL) | 1;
}

static bool hotspot_field(void *state, const struct unit_query *query, struct unit_field *found)
{
    struct memory_unit unit;
    if (!hotspot_find(state, query, &unit) || !unit.class)
        return false;
    struct java_place place = hotspot_place(unit);
    const struct java_field *field = java_field_at(place);
    *found = field && field->size
                 ? (struct unit_field){ (place.offset - field->offset) % field->size, field->size }
                 : (struct unit_field){ 0 };
    return true;
}

const struct unit_provider hotspot_units = {
    .open = hotspot_open,
    .close = hotspot_close,
    .listen = hotspot_listen,
    .learn = hotspot_learn,
    .find = hotspot_find,
    .role = hotspot_role,
    .field = hotspot_field,
    .type = hotspot_type,
};
