#include "compare/code_map.h"

struct function_loops {
    uint64_t key;
    struct loops loops;
};

struct code_map code_map_new(const struct trace *trace)
{
    return (struct code_map){ trace, { { isa_for(target_arch(trace->target)), &trace->code } } };
}

void code_map_free(struct code_map *map)
{
    program_free(&map->program);
    table_free(&map->loops);
}

struct code_position code_map_named(const char *name)
{
    return (struct code_position){ { hash_text(1, name), NO_BLOCK } };
}

static struct code_position find_by_name(struct code_map *map, struct place place)
{
    struct symbol symbol;
    if (!place.image)
        return code_map_named(NULL);
    if (symbols_function(map->trace->symbols, place, &symbol))
        return code_map_named(symbol.name);
    return code_map_named(place.image->kind == IMAGE_GENERATED ? NULL : place.image->name);
}

struct code_position code_map_find(struct code_map *map, struct place place)
{
    struct code_position position = { 0 };
    if (place.image && place.image->kind == IMAGE_FILE)
        position.function = program_function(&map->program, place, &position.index);
    if (!position.function)
        return find_by_name(map, place);
    uint64_t key = hash_mix(hash_text(0, place.image->name), position.function->place.offset);
    struct function_loops *known =
        TABLE_GET(&map->loops, struct function_loops, &(uint64_t){ (uintptr_t)position.function });
    if (!known->loops.innermost)
        known->loops = loops_find(position.function);
    position.loops = known->loops;
    position.region =
        (struct code_region){ key, position.loops.innermost[position.function->block_of[position.index]] };
    return position;
}

bool code_position_widen(struct code_position *position)
{
    if (position->region.loop == NO_BLOCK)
        return false;
    position->region.loop = position->loops.outer[position->region.loop];
    return true;
}
