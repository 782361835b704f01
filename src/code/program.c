#include "code/program.h"

#include "code/copied.h"

enum {
    MAX_CALLEE_BYTES = 256,
    LARGEST_KEPT = 8,
    MAX_UNBOUNDED_BYTES = 4 << 20, /* which take about a second to read */
};

struct function_entry {
    struct {
        uint64_t image, offset;
    } key;
    struct function *function;
};

static struct function *function_of(struct program *program, struct place place, struct code code,
                                    uint32_t *index)
{
    struct place start = { place.image, place.offset - code.at };
    uint64_t key[] = { place.image->index, start.offset };
    struct function_entry *entry = TABLE_GET(&program->functions, struct function_entry, key);
    if (!entry->function)
        entry->function = function_read(&program->reader, start, code.address, &code, 1);
    return function_find(entry->function, code.address + code.at, index) ? entry->function : NULL;
}

struct function *program_function(struct program *program, struct place place, uint32_t *index)
{
    struct code code;
    if (!code_at(program->reader.store, place, &code))
        return NULL;
    bool has_start = code.is_function || (code.is_between_functions && code.size <= MAX_UNBOUNDED_BYTES);
    struct function *function = has_start ? function_of(program, place, code, index) : NULL;
    /* A patch can leave part of an instruction behind, at which the sweep of the whole function ends. */
    if (!function && place.image->copy && copied_find_stretch(program->reader.isa, &code))
        function = function_of(program, place, code, index);
    return function;
}

struct function *program_callee(struct program *program, const struct function *caller,
                                const struct instruction *call)
{
    if (!call->has_target)
        return NULL;
    struct place place = function_place(caller, call->target);
    uint64_t key[] = { place.image->index, place.offset };
    struct function_entry *entry = TABLE_FIND(&program->callees, struct function_entry, key);
    if (!entry) {
        struct code code;
        uint32_t index;
        entry = TABLE_GET(&program->callees, struct function_entry, key);
        if (code_at(program->reader.store, place, &code) && code.is_function &&
            code.address == call->target && code.size <= MAX_CALLEE_BYTES)
            entry->function = program_function(program, place, &index);
    }
    return entry->function;
}

void program_limit(struct program *program, size_t bytes)
{
    size_t total = program->reader.arena.total;
    program->largest_step = MAX(program->largest_step, total - program->bytes_seen);
    program->bytes_seen = total;
    if (total > bytes + LARGEST_KEPT * program->largest_step)
        program_free(program);
}

void program_free(struct program *program)
{
    table_free(&program->functions);
    table_free(&program->callees);
    arena_free(&program->reader.arena);
    program->bytes_seen = 0;
}
