#include "units/mutexes.h"
#include "units/provider.h"

static const struct unit_provider *const providers[] = { &hotspot_units, &cpython_units,  &dotnet_units,
                                                         &heap_units,    &declared_units, &mutex_units };

struct units {
    void *states[ARRAY_SIZE(providers)];
};

/* Runs the statement that follows for each provider `i` that answers a question in this recording. */
#define EACH_PROVIDER(i, units, question)              \
    for (size_t i = 0; i < ARRAY_SIZE(providers); i++) \
        if ((units) && (units)->states[i] && providers[i]->question)

struct units *units_open(const struct trace *trace)
{
    struct units *units = xcalloc(1, sizeof *units);
    for (size_t i = 0; i < ARRAY_SIZE(providers); i++)
        units->states[i] = providers[i]->open(trace);
    return units;
}

void units_close(struct units *units)
{
    EACH_PROVIDER(i, units, close)
        providers[i]->close(units->states[i]);
    free(units);
}

bool units_have_generations(const struct units *units)
{
    EACH_PROVIDER(i, units, learn)
        return true;
    return false;
}

static void hear_chunk(void *context, struct extent extent, struct cursor chunk)
{
    struct units *units = context;
    EACH_PROVIDER(i, units, listen) {
        struct listener listener = providers[i]->listen(units->states[i]);
        listener.hear(listener.context, extent, chunk);
    }
}

struct listener units_listen(struct units *units)
{
    EACH_PROVIDER(i, units, listen)
        return (struct listener){ hear_chunk, units };
    return (struct listener){ 0 };
}

void units_learn(struct units *units, const struct unit_query *queries, size_t count,
                 struct memory_unit *found)
{
    EACH_PROVIDER(i, units, learn)
        providers[i]->learn(units->states[i], queries, count, found);
}

void units_learn_locks(struct units *units, const struct lock_times *times)
{
    EACH_PROVIDER(i, units, learn_locks)
        providers[i]->learn_locks(units->states[i], times);
}

struct memory_unit units_locate(struct units *units, const struct unit_query *query)
{
    struct memory_unit found;
    EACH_PROVIDER(i, units, find)
        if (providers[i]->find(units->states[i], query, &found))
            return found;
    return (struct memory_unit){ 0 };
}

uint64_t units_role(struct units *units, const struct unit_query *query)
{
    uint64_t role = 0;
    EACH_PROVIDER(i, units, role)
        role = role ?: providers[i]->role(units->states[i], query);
    return role;
}

struct variable_key units_variable(struct units *units, const struct unit_query *query,
                                   const struct memory_unit *unit)
{
    struct variable_key found;
    if (unit && unit->subject)
        return (struct variable_key){ NULL, unit->subject->finding };
    EACH_PROVIDER(i, units, variable)
        if (providers[i]->variable(units->states[i], query, &found))
            return found;
    return (struct variable_key){ 0 };
}

bool units_is_constant(struct units *units, const struct unit_query *query)
{
    EACH_PROVIDER(i, units, is_constant)
        if (providers[i]->is_constant(units->states[i], query))
            return true;
    return false;
}

struct unit_field units_field(struct units *units, const struct unit_query *query)
{
    struct unit_field found;
    EACH_PROVIDER(i, units, field)
        if (providers[i]->field(units->states[i], query, &found))
            return found;
    return (struct unit_field){ 0 };
}

const struct type *units_type(struct units *units, struct memory_unit unit)
{
    EACH_PROVIDER(i, units, type)
        return providers[i]->type(units->states[i], unit);
    return NULL;
}

bool unit_fields_are_one(struct unit_field a, unsigned a_offset, struct unit_field b, unsigned b_offset)
{
    if (a.size > b.size)
        return unit_fields_are_one(b, b_offset, a, a_offset);
    if (a.size)
        return a_offset - (b_offset - b.before) < b.size && (a.size == b.size || !a.is_whole);
    return a.is_lock && b.is_lock && mutex_may_span(a_offset, b_offset);
}
