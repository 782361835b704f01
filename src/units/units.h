/* What an address means at a time. A *unit* is an object, its generation, and a field that cannot be split.
 *
 * An address alone misleads: an allocator or a collector gives it to one object after another, and the words
 * of a mutex are one thing. Providers (provider.h) know that of one kind of memory each, and are asked in
 * turn. Use a `struct units` from one thread at a time. */
#pragma once

#include "decode/locks/locks.h"

/* One access. */
struct unit_query {
    struct place code;
    const struct place *callers; /* return addresses, innermost first */
    uint32_t caller_count;
    uint32_t line; /* equal for the accesses of one cache line */
    uint64_t address, time;
    int32_t pid, tid;
    uint8_t size, op;
};

/* Memory that is being moved, and is no object's. */
#define GENERATION_NONE UINT32_MAX

enum subject_kind {
    SUBJECT_COUNT, /* of references */
    SUBJECT_LOCK,
    SUBJECT_DATA,
    SUBJECT_GIL,
    SUBJECT_NEIGHBOUR, /* one thread uses it, and others use the objects beside it */
    SUBJECT_KIND_COUNT,
};

/* An interpreter's object, and the part of it, to which all the accesses of a line come down. Only its object
 * is known before units_learn_locks. */
struct unit_subject {
    const struct script_object *object;
    enum subject_kind kind;
    uint64_t finding;     /* the same for those that make one; never 0 */
    uint8_t offset, size; /* of that part */
};

/* A zeroed one says nothing: the memory is one object's for the whole run. */
struct memory_unit {
    uint32_t generation; /* accesses of one line in two generations are to different objects */
    bool is_passing;     /* a runtime's own bookkeeping while it warms up, which no program can change */
    bool begins_update;  /* it reads what its thread is about to write, as the first step of counting a
                            reference */
    bool is_fleeting; /* an allocator may hand it from thread to thread at any time, and nothing shows when */
    /* Of an object that may move. `class` is its provider's; `size` is 0 if only that is known. */
    const void *class;
    uint64_t offset, size;
    const struct unit_subject *subject; /* or NULL */
};

/* A global; or without an image, a subject's finding. Zeroed for other memory. */
struct variable_key {
    const struct image *image;
    uint64_t address;
};

/* The bytes around an access that the user cannot take apart, such as a library's type. */
struct unit_field {
    uint64_t before, size; /* how many lie before the access, and in all; `size` is 0 if unknown */
    bool is_lock;
    bool is_whole; /* else nothing is known around it, so it may be a part of a larger one */
};

struct units;

struct units *units_open(const struct trace *trace);
void units_close(struct units *units);

/* Whether any of the recording's memory is known to change its object. If not, all units are zeroed. */
bool units_have_generations(const struct units *units);
/* For the pass that gathers the accesses. */
struct listener units_listen(struct units *units);
/* Then fills zeroed units for all the accesses of the run, which come line by line and in order of time. */
void units_learn(struct units *units, const struct unit_query *queries, size_t count,
                 struct memory_unit *found);
/* And takes what the waiters showed of their locks. */
void units_learn_locks(struct units *units, const struct lock_times *times);

/* The rest are for one access each, after that. */

/* Without its generation. */
struct memory_unit units_locate(struct units *units, const struct unit_query *query);
/* The same number for instructions that are one piece of source, compiled several times; else 0. */
uint64_t units_role(struct units *units, const struct unit_query *query);
struct variable_key units_variable(struct units *units, const struct unit_query *query,
                                   const struct memory_unit *unit);
/* Whether nothing can write the memory, though its mapping does not say so. */
bool units_is_constant(struct units *units, const struct unit_query *query);
/* May open debug information, so ask only about what matters. */
struct unit_field units_field(struct units *units, const struct unit_query *query);

/* The layout of a unit that has a class. It lasts until the units are closed. */
const struct type *units_type(struct units *units, struct memory_unit unit);

/* Whether two accesses, at these offsets in a line, are to one field. */
bool unit_fields_are_one(struct unit_field a, unsigned a_offset, struct unit_field b, unsigned b_offset);
