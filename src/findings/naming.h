/* From the bytes of a finding to the program's own words, and on to the fix. Private to analysis/. */
#pragma once

#include "contention/evidence.h"
#include "names/names.h"

/* What is known about the bytes of one access. */
struct datum {
    const struct finding_access *access;
    const struct suspect *line;
    uint64_t address, time;
    int32_t pid;
    double share; /* of the finding's weight */
    enum object_kind kind;
    enum language language;
    bool has_code; /* the binary of the instruction was found */

    bool is_variable;
    struct variable variable;

    /* The heap block, under --heap. */
    uint64_t block_start, block_size;
    struct location allocated_at;

    /* The outermost type that is known around the bytes, or NULL. */
    const struct type *type;
    struct type_path path;
    bool has_start; /* the object of that type begins at `start`; not known under a computed index */
    uint64_t start;
    bool is_element;     /* of an array that the type does not show */
    const char *pointer; /* the expression through which the code reaches it */
    struct source_position pointer_declared;
};

struct naming {
    const struct evidence *evidence;
    struct arena *arena;
    struct finding *finding;
    /* For the accesses that have a real share of the finding, by offset. */
    struct datum *data;
    size_t count;
    const struct datum *heaviest;
    unsigned line_size;
};

/* Names each finding's object and fields, and adds its advice and layout. `witnesses` has a list for each. */
void naming_run(const struct evidence *evidence, struct explanation *explanation,
                struct witness *const *witnesses);

/* advice.c */
void advice_give(const struct naming *naming);

/* findings/members.c */
void drawing_fill(const struct naming *naming);

/* findings/variable.c: looks up all but the heap block. */
void datum_find(struct datum *datum, const struct evidence *evidence, struct resolver *resolver,
                const struct finding_access *access, struct witness witness);
/* Adds the heap block that a query for the datum found. */
void datum_take_block(struct datum *datum, const struct heap_block *block, struct symbols *symbols,
                      struct resolver *resolver, struct arena *arena);
/* Gives a datum without a type that of a neighbour, if it lies in the neighbour's object. */
void datum_borrow_type(struct datum *datum, const struct datum *neighbour);
/* Whether two data on one line are known to be in different variables, blocks or objects. */
bool datum_apart(const struct datum *a, const struct datum *b);
bool datum_is_lock(const struct datum *datum);
/* Whether two data are parts of one thing that the user cannot take apart, such as a mutex. */
bool datum_inseparable(const struct datum *a, const struct datum *b);
