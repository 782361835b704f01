#include "units/mutexes.h"

#include "decode/locks/functions.h"
#include "units/provider.h"

enum {
    USED_BYTES = 24, /* the lock word, a count, the owner, the number of users, the kind, and spins */
    ALIGNMENT = 4,
};

struct known_mutex {
    struct memory_key key;
};

struct mutexes {
    struct symbols *symbols;
    struct resolver *resolver;
    struct table known;
};

static void *mutexes_open(const struct trace *trace)
{
    struct mutexes *state = xcalloc(1, sizeof *state);
    *state = (struct mutexes){ trace->symbols, resolver_new(trace->target) };
    return state;
}

static void mutexes_close(void *context)
{
    struct mutexes *state = context;
    resolver_free(state->resolver);
    table_free(&state->known);
    free(state);
}

static void mutexes_learn(void *context, const struct lock_times *times)
{
    struct mutexes *state = context;
    TABLE_EACH(const struct lock_use, use, &times->uses) {
        struct memory_key key;
        if (!use->names_owner)
            continue;
        resolver_memory(state->resolver, use->pid, use->key.word, use->time, &key);
        TABLE_GET(&state->known, struct known_mutex, &key);
    }
}

static bool mutexes_field(void *context, const struct unit_query *query, struct unit_field *found)
{
    const struct mutexes *state = context;
    for (uint64_t before = query->address % ALIGNMENT; state->known.count && before < USED_BYTES;
         before += ALIGNMENT) {
        struct memory_key key;
        resolver_memory(state->resolver, query->pid, query->address - before, query->time, &key);
        *found = (struct unit_field){ before, USED_BYTES, .is_lock = true };
        if (TABLE_FIND(&state->known, struct known_mutex, &key))
            return true;
    }
    const struct frame *frames;
    *found = (struct unit_field){ .is_lock = symbols_frames(state->symbols, query->code, &frames) &&
                                             frames->function &&
                                             function_role_is_lock(lock_function_role(frames->function)) };
    return found->is_lock;
}

bool mutex_may_span(unsigned a_offset, unsigned b_offset)
{
    return MAX(a_offset, b_offset) - MIN(a_offset, b_offset) < USED_BYTES;
}

const struct unit_provider mutex_units = { mutexes_open, mutexes_close, .learn_locks = mutexes_learn,
                                           .field = mutexes_field };
