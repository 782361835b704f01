/* Names for a JVM's data, from the objects that the recorder saw (target/jit.h).
 *
 * It sees few objects, and only between collections. But an instruction of a compiled method always uses the
 * same field. So the accesses to known objects teach which field that is, which then names the instruction's
 * accesses to all other objects. Teach first, and then ask; from one thread at a time. */
#pragma once

#include "symbols/dwarf/types.h"
#include "target/jit.h"

/* Where in which kind of object an access falls. */
struct java_place {
    const struct java_class *class; /* NULL if unknown */
    uint64_t offset;
    uint64_t size; /* of the object; 0 if only the class is known, as of an array that was not seen */
};

struct java_access {
    const struct jvm *jvm;
    struct place code;
    uint64_t address, time;
};

struct java_names;

struct java_names *java_names_new(void);
void java_names_free(struct java_names *names);

void java_names_learn(struct java_names *names, const struct java_access *access);
struct java_place java_names_find(const struct java_names *names, const struct java_access *access);
/* What an instruction uses, whichever object it is aimed at. */
struct java_place java_names_of_code(const struct java_names *names, struct place code);

/* The field that holds a place; for an array's elements, the first. NULL for padding. */
const struct java_field *java_field_at(struct java_place place);
/* An object's layout, as for C. It lasts until the names are freed. */
const struct type *java_names_type(struct java_names *names, struct java_place place);

/* Without its package and outer classes. */
const char *java_simple_name(const char *class);
