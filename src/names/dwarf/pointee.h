/* What a pointer is known to point into, and how two pieces of such knowledge combine. Internal to names/.
 */
#pragma once

#include "names/dwarf/variables.h"

/* The pointer is `offset`, plus some multiple of `stride`, past the start of an object of `type`. */
struct pointee {
    const struct type *type; /* NULL if nothing is known */
    int64_t offset;
    uint64_t stride;
    const struct pointer_origin *origin; /* may be NULL */
    uint64_t spread; /* the most that the stride adds, as in `flag ? &p->a : &p->b`; 0 if there is no limit */
};

/* How the program would name the pointer, or the object. */
struct pointer_origin {
    enum {
        ORIGIN_VARIABLE, /* `die` */
        ORIGIN_RESULT,   /* of the function `die` */
        ORIGIN_GLOBAL,   /* `name` */
        ORIGIN_LOAD,     /* the pointer that lay at `from` */
    } kind;
    enum reach reach;
    unsigned depth; /* of inlining */
    Dwarf_Die die;
    const char *name;
    struct source_position declared; /* of a global */
    struct pointee from;
    const struct pointer_origin *as_pointer; /* for a variable in memory: its twin for what it points to */
};

/* Nothing is farther than this from a pointer, which keeps sums from overflowing. */
#define MAX_POINTER_DISTANCE (INT64_C(1) << 48)

uint64_t common_divisor(uint64_t a, uint64_t b);

bool pointee_equal(const struct pointee *a, const struct pointee *b);
struct pointee pointee_moved(struct pointee pointee, int64_t distance, uint64_t stride);
/* Whether `inner`'s object is `outer`'s, or a part of it. */
bool pointee_encloses(const struct pointee *outer, const struct pointee *inner);
/* Whether they give two structs for the same bytes, neither a part of the other. */
bool pointee_contradicts(const struct pointee *a, const struct pointee *b);

/* Both are true of one pointer, `stated` by a declaration. Keeps the outermost object. */
void pointee_learn(struct pointee *known, struct pointee stated);
/* One or the other is true. Keeps what they share. */
struct pointee pointee_join(struct pointee a, struct pointee b);

/* Finds the part that an access of `size` bytes reaches. False if the bytes are not certainly the object's.
 * Fills all of `access` from `type` to `path`. */
bool pointee_settle(const struct pointee *pointee, uint64_t size, struct typed_access *access);
/* Fills `reach`, `variable` and `declared`. */
void pointee_name(const struct pointee *pointee, struct binary *binary, struct typed_access *access);
