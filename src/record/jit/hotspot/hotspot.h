/* What the recorder reads from a running HotSpot JVM: where its compiled methods lie and what they are
 * called, and which class an object has. Of the heap it reads headers, and keeps no contents. */
#pragma once

#include "record/jit/hotspot/tables.h"
#include "record/jit/log.h"

struct hotspot {
    struct vm_tables tables;
    struct jit_log *log;
    struct jit_jvm facts; /* without pid and time */

    /* How a header gives the class. */
    bool compresses_classes, has_compact_headers;
    uint64_t class_base;
    unsigned class_shift;
    bool colours_pointers; /* in their low bits, as ZGC does from JDK 21 */

    struct table methods, classes; /* those read so far */
    struct table method_classes;   /* a set: the classes of those methods */
};

/* NULL unless the process is a JVM that has started. `memory` and `log` must outlive the result. */
struct hotspot *hotspot_open(struct process_memory *memory, struct jit_log *log, vm_symbol_finder *find,
                             void *context);
void hotspot_close(struct hotspot *hotspot);

/* Where an array has its length. */
static inline unsigned hotspot_header_size(const struct hotspot *hotspot)
{
    return hotspot->has_compact_headers ? 8 : hotspot->compresses_classes ? 12 : 16;
}

/* How many collections have begun. */
uint32_t hotspot_collections(const struct hotspot *hotspot);

/* code.c */

/* A piece of the code cache: a compiled method, the interpreter, or some stubs. */
struct code_blob {
    uint64_t address;    /* of its header */
    uint64_t start, end; /* of its instructions */
    uint32_t compile_id; /* tells the methods at one address apart; 0 for what is no method */
};

bool hotspot_find_blob(const struct hotspot *hotspot, uint64_t pc, struct code_blob *blob);
/* Whether the method is still there. */
bool hotspot_has_blob(const struct hotspot *hotspot, const struct code_blob *blob);
/* Sets the draft's name; for a method also its file, frame, scopes and positions. */
void hotspot_describe_blob(struct hotspot *hotspot, const struct code_blob *blob, struct code_draft *draft);
/* The Method that a blob was compiled from, or 0. */
uint64_t hotspot_blob_method(const struct hotspot *hotspot, const struct code_blob *blob);
/* Logs a method's bytecode at `index`, to which the interpreter returns at `pc`. Returns its number. */
uint32_t hotspot_log_bytecode(struct hotspot *hotspot, uint64_t method, uint32_t index, uint64_t pc,
                              uint64_t time);

/* objects.c. Classes go into the log as they are met. */

struct seen_object {
    struct jit_object object;
    uint64_t size;
    struct jit_object monitor; /* zeroed unless threads have competed for its lock */
};

/* The Klass that the header at `address` names, if it is one; or 0. */
uint64_t hotspot_class_of(const struct hotspot *hotspot, uint64_t address);
/* False unless an object begins at `address`. */
bool hotspot_object_at(struct hotspot *hotspot, uint64_t address, struct seen_object *seen);
/* Searches backwards for the object that holds `address`. Far slower. */
bool hotspot_object_around(struct hotspot *hotspot, uint64_t address, struct seen_object *seen);
/* The object whose monitor is at that address, which a compact header does not tell. */
bool hotspot_object_locked_by(struct hotspot *hotspot, uint64_t monitor, struct seen_object *seen);
