/* The types of a program, in its own words, and the way to a byte within one.
 *
 * Types come from names/names.h, never change, and are valid until the symbols are freed. Strings are
 * printable. Each unit of a program has its own copy of a type, so compare them with type_equal. */
#pragma once

#include "base/bounds.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum language {
    LANGUAGE_UNKNOWN,
    LANGUAGE_C,
    LANGUAGE_CPP,
    LANGUAGE_RUST,
    LANGUAGE_GO,
};

struct source_position {
    const char *file; /* the whole path, as compiled; NULL if unknown */
    unsigned line;
};

enum type_kind {
    /* A number or a pointer, or a library's type whose inside means nothing to its user: std::atomic<long>,
     * AtomicU64, atomic.Int64, pthread_mutex_t, std::vector<int>. */
    TYPE_LEAF,
    TYPE_STRUCT, /* a class too */
    TYPE_UNION,  /* a Rust enum too, without members */
    TYPE_ARRAY,  /* std::array too */
};

enum type_class {
    CLASS_PLAIN,
    CLASS_ATOMIC,
    CLASS_LOCK, /* a mutex, spin lock, semaphore, condition variable or barrier */
};

struct member {
    const char *name; /* NULL for an anonymous struct or union, and for a base class */
    const struct type *type;
    uint64_t offset, size; /* of a bit-field: the bytes that hold its bits. A flexible array has size 0 */
    uint8_t bit_offset, bit_size; /* of a bit-field, from the start of byte `offset`; else both 0 */
    bool is_base;
    uint64_t alignment;              /* its type's, or more where the declaration asks for it */
    struct source_position declared; /* rustc and Go do not give it */
};

struct type {
    /* As it would be declared, without const or volatile: "struct queue", "queue_t", "app::Queue<int>",
     * "long int[4]", "[u64; 4]", "main.queue". Never NULL. */
    const char *name;
    enum type_kind kind;
    enum type_class class; /* of a leaf */
    enum language language;
    uint64_t size;
    uint64_t alignment;              /* as declared, or else as its members imply; at least 1 */
    struct source_position declared; /* of the struct itself, also where `name` is a typedef's */

    const struct member *members; /* by offset. Static members and virtual bases are left out */
    size_t member_count;

    const struct type *element;
    uint64_t count; /* 0 for a flexible array */

    uint64_t identity; /* equal for types that type_equal takes as one */
    bool is_empty;     /* a struct without data, which shares its byte with its neighbours */
};

/* Whether they are one type of the program, perhaps from two units or under two typedefs. NULL equals NULL.
 */
bool type_equal(const struct type *a, const struct type *b);

/* Whether it is, or ends in, an array that may run past its stated size: a flexible one, or one of length 1.
 */
bool type_is_open_ended(const struct type *type);
/* Whether it is a plain byte or an array of them, which may hold anything. */
bool type_is_bytes(const struct type *type);

struct type_step {
    const struct type *from;
    const struct member *member; /* NULL for an element of an array */
    uint64_t index;
    bool any_index; /* the code computes the index, so `index` means nothing */
};

enum path_end {
    PATH_LEAF,
    PATH_SEVERAL, /* the bytes belong to more than one part: of a union, bit-fields, or under a wide access */
    PATH_HOLE,    /* to none: padding, or past the end */
};

/* The way from a type to the smallest part that certainly holds some bytes. Base classes and anonymous
 * members are steps too. */
struct type_path {
    struct type_step steps[MAX_TYPE_DEPTH];
    size_t count;
    const struct type *type; /* of that part */
    uint64_t offset, size;   /* of the bytes in it */
    enum path_end end;
};

/* A `size` of 0 counts as 1. */
void type_path_find(const struct type *type, uint64_t offset, uint64_t size, struct type_path *path);

/* The depth at which two paths into one type take different members, or SIZE_MAX. */
size_t type_path_fork(const struct type_path *a, const struct type_path *b);

/* The path as the program would write it after `root`: "pool.workers[3].stats.hits"; with a NULL root,
 * "workers[3].stats.hits", or "" without steps. A computed index is "[]", and so are all with `hide_indexes`.
 * The caller frees it. */
char *type_path_text(const char *root, const struct type_path *path, bool hide_indexes);
/* The same, but where the bytes belong to several members of a struct, with those: "totals[].{sum,squares}".
 */
char *type_path_label(const char *root, const struct type_path *path, bool hide_indexes);
