/* Names for data: the variable at an address, and the type that an instruction reaches into.
 *
 * What is not certain is not given. As in symbols.h, any thread may call these, and results are valid until
 * the symbols are freed. */
#pragma once

#include "names/hotspot/hotspot.h"
#include "symbols/dwarf/types.h"
#include "symbols/symbols.h"
#include "target/resolver.h"

/* A global or static variable. */
struct variable {
    const char *name;     /* with its namespaces and classes, and without a compiler's suffix */
    const char *function; /* that a static is local to, or NULL */
    uint64_t start, size; /* in the process that was asked about */
    bool size_is_guessed; /* as with kallsyms: it reaches to the next symbol */
    bool is_linkers;      /* a slot of the GOT, which no source declares */
    const struct image *image;
    uint64_t
        linked_address; /* of `start`. With the image, it identifies the variable in any process and run */
    /* The rest needs debug information, and is otherwise NULL or 0. */
    const struct type *type;
    struct source_position declared;
    enum language language;
    uint64_t alignment; /* its type's, or more where the declaration asks for it */
};

/* The variable that holds `addr`, in process `pid` or in the kernel. False if there is none. */
bool names_variable(struct symbols *symbols, struct resolver *resolver, int32_t pid, uint64_t addr,
                    uint64_t time, struct variable *variable);

/* Whether `addr` is known to lie in the kernel's read-only data, which its mapping does not say. */
bool names_is_kernel_constant(struct symbols *symbols, struct resolver *resolver, uint64_t addr);

/* The binary whose static data holds `addr`, and the address as linked; or NULL. It needs no symbol. */
const struct image *names_static_data(struct symbols *symbols, struct resolver *resolver, int32_t pid,
                                      uint64_t addr, uint64_t time, uint64_t *linked_address);

enum reach {
    REACH_POINTER, /* `variable` points to the object, or refers to it */
    REACH_LOCAL,   /* `variable` is the object, on the stack */
    REACH_GLOBAL,  /* `variable` is the object; names_variable knows more, from the address */
};

/* The object that an instruction reads or writes. */
struct typed_access {
    const struct type *type; /* the outermost that is certain: `struct queue`, not its atomic_long */
    uint64_t offset;         /* of the access in `type`, with each computed index taken as 0 */
    uint64_t size;           /* of the access; 0 if it is not fixed */
    /* If not 0, the code adds an unknown multiple of this to `offset`: a step of `path` has any_index, or
     * `path` ends above the members that the code chooses between. Otherwise the object begins at the sampled
     * address less `offset`. */
    uint64_t stride;
    bool is_element; /* the code indexes or steps the pointer, so the object is one of an array of `type` */
    struct type_path path;

    enum reach reach;
    const char *variable; /* "queue", "this", "pool->queues[]", "make_queue()"; or NULL */
    struct source_position
        declared;        /* of the variable that `variable` begins with, or of the member it ends in */
    size_t callers_used; /* how many of the callers it took to find `type` */
};

/* `code` is the place of the instruction; `is_write` chooses between the operands of one that has two.
 *
 * `callers` are the return addresses of a sample's call chain, innermost first, and may be none. Where the
 * address comes from an argument, as in pthread_mutex_lock or an unoptimised std::atomic, the question goes
 * on to the caller, which may know the type around it. A caller that does not call this very function, as in
 * a chain that skips a frame, is not used. The first function need not have debug information. */
bool names_typed_access(struct symbols *symbols, struct place code, bool is_write,
                        const struct place *callers, size_t caller_count, struct typed_access *access);

/* The lock that the kernel works on, if `callers` are those of one of its lock functions. */
bool names_kernel_lock(struct symbols *symbols, const struct place *callers, size_t caller_count,
                       struct typed_access *access);

/* The language of the code at a place. */
enum language names_language(struct symbols *symbols, struct place code);

/* Whether a frame at a place is in a thin wrapper around a lock or an atomic: a short function that takes
 * nothing else, or is named as one. `depth` is its index in symbols_frames. */
bool names_is_wrapper(struct symbols *symbols, struct place code, size_t depth);

/* One of the two is set. */
struct callee {
    const char *imported; /* the name of a function in another binary */
    struct place entry;   /* of one in the same */
};

/* What the call before a return address calls. False if it is not fixed. */
bool names_callee(struct symbols *symbols, struct place return_address, struct callee *callee);
