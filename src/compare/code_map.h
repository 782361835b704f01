/* Which function and loop an instruction is in, by keys that are the same in every run of a program. */
#pragma once

#include "code/loops.h"
#include "code/program.h"
#include "decode/trace.h"

struct code_map {
    const struct trace *trace;
    struct program program;
    struct table loops; /* by function */
};

/* A loop of a function, or with NO_BLOCK the whole of it. */
struct code_region {
    uint64_t function, loop;
};

struct code_position {
    struct code_region region; /* the innermost */
    struct function *function; /* NULL if the code was not read */
    struct loops loops;
    uint32_t index; /* of the instruction */
};

struct code_map code_map_new(const struct trace *trace);
void code_map_free(struct code_map *map);

struct code_position code_map_find(struct code_map *map, struct place place);
/* For code whose place differs from run to run, such as generated code. `name` may be NULL. */
struct code_position code_map_named(const char *name);
/* Goes to the next larger region. False if it was the whole function. */
bool code_position_widen(struct code_position *position);
