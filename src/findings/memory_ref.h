/* The memory that one of a finding's accesses refers to: its variable or heap block, type and field. */
#pragma once

#include "findings/describe.h"
#include "findings/libraries.h"
#include "names/names.h"

struct memory_ref {
    const struct finding_access *access;
    const struct line *line;
    uint64_t address, time;
    unsigned size; /* of one use; an access that is a loop covers several */
    int32_t pid;
    double share;       /* of the finding's weight */
    double false_share; /* how much of that is false sharing; 1 if the model cannot tell */
    enum object_kind kind;
    enum language language;
    bool rivalled;   /* as in struct access_support */
    bool is_futex;   /* threads were in the slow path of a lock there */
    bool is_aligned; /* as in struct group */
    bool has_code;   /* the binary of the instruction was found */

    struct place code;
    struct memory_unit unit; /* without a class, unless it is known to be in an object of a runtime's */

    bool is_thread_local; /* which glibc keeps above a thread's stack, in one mapping with it */
    bool is_variable;
    struct variable variable;
    const struct image *binary; /* whose static data it is, if no variable is known */
    uint64_t linked_address;

    /* The heap block, under --heap. */
    uint64_t block_start, block_size;
    struct location allocated_at;

    /* The outermost type that is known around the bytes, or NULL. */
    const struct type *type;
    struct type_path path; /* it stops at a library's type, which is one unit */
    bool in_lock;
    bool by_allocator;    /* whose view of a block says nothing about the program's bytes */
    bool typed_by_system; /* by the debug information of a system library */
    bool has_start;       /* the object of that type begins at `start`; not known under a computed index */
    uint64_t start;
    bool is_element;     /* of an array that the type does not show */
    const char *pointer; /* the expression through which the code reaches it */
    struct source_position pointer_declared;
};

/* Looks up all but the heap block. */
void memory_ref_find(struct memory_ref *ref, const struct evidence *evidence, struct resolver *resolver,
                     const struct finding_access *access, struct access_support support);
/* Adds the heap block that a query for the reference found. */
void memory_ref_take_block(struct memory_ref *ref, const struct heap_block *block, struct symbols *symbols,
                           struct resolver *resolver, struct arena *arena);
/* Gives a reference without a type that of a neighbour, if it lies in the neighbour's object. A library's
 * type is never given to the user's code. */
void memory_ref_borrow_type(struct memory_ref *ref, const struct memory_ref *neighbour);
/* Whether two references on one line are known to be in different variables, blocks or objects. */
bool memory_ref_apart(const struct memory_ref *a, const struct memory_ref *b);
/* Whether the user declared a struct that lies on a reference's path. */
bool memory_ref_owns(const struct memory_ref *ref, const struct type *type);
/* Whether they declared its variable, or some struct around its bytes. */
bool memory_ref_is_own(const struct memory_ref *ref);
/* What is known of the library or the idiom that it belongs to, or NULL. */
const struct library_use *memory_ref_library_use(const struct memory_ref *ref);
/* The user's code that makes the access, or calls the library that does; NULL if none was seen. */
const struct location *memory_ref_own_code(const struct memory_ref *ref);
bool memory_ref_is_lock(const struct memory_ref *ref);
/* Whether two references are parts of one thing that the user cannot take apart, such as a mutex. */
bool memory_ref_inseparable(const struct memory_ref *a, const struct memory_ref *b);
