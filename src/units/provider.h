/* What units.c asks of each provider. The questions are those of units.h. All but `open` may be NULL, and an
 * answer of false or 0 passes the question on. */
#pragma once

#include "units/units.h"

struct unit_provider {
    /* Its state, or NULL if it has nothing to say about this recording. */
    void *(*open)(const struct trace *trace);
    void (*close)(void *state);
    struct listener (*listen)(void *state);
    /* Leaves the units of memory that is not its own as they are. */
    void (*learn)(void *state, const struct unit_query *queries, size_t count, struct memory_unit *found);
    void (*learn_locks)(void *state, const struct lock_times *times);
    bool (*find)(void *state, const struct unit_query *query, struct memory_unit *found);
    uint64_t (*role)(void *state, const struct unit_query *query);
    bool (*variable)(void *state, const struct unit_query *query, struct variable_key *found);
    bool (*is_constant)(void *state, const struct unit_query *query);
    bool (*field)(void *state, const struct unit_query *query, struct unit_field *found);
    const struct type *(*type)(void *state, struct memory_unit unit);
};

extern const struct unit_provider hotspot_units, cpython_units, dotnet_units, heap_units, declared_units,
    mutex_units;
