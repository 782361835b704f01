/* Java objects, by the names of their fields. Of a field's contents, only references are followed, and
 * nothing is kept. An object is its address, and whatever cannot be read is 0. */
#pragma once

#include "base/arena.h"
#include "record/jit/hotspot/hotspot.h"

struct heap_field {
    const char *name; /* "" for one that the JVM has added for itself */
    uint32_t offset, size;
    bool is_reference, is_static;
};

struct heap_class {
    uint64_t klass;
    const char *name; /* "java.util.HashMap$Node"; "" for what is no class */
    const struct heap_class *super;
    const struct heap_field *fields; /* its own */
    size_t field_count;
};

/* Set `hotspot`, and zero the rest. */
struct java_heap {
    struct hotspot *hotspot;
    struct table classes;
    struct arena arena;
};

void java_heap_free(struct java_heap *heap);

static inline struct process_memory *java_heap_memory(const struct java_heap *heap)
{
    return heap->hotspot->tables.memory;
}

/* Never NULL. */
const struct heap_class *java_heap_class(struct java_heap *heap, uint64_t klass);
const struct heap_class *java_heap_class_of(struct java_heap *heap, uint64_t object);
bool heap_class_extends(const struct heap_class *class, const char *name);
/* Its own or an inherited one, or NULL. */
const struct heap_field *heap_class_field(const struct heap_class *class, const char *name);

/* The object that the JVM's own code holds by the OopHandle at `address`. */
uint64_t java_heap_handle(const struct java_heap *heap, uint64_t address);
/* The Class object, which has the static fields. */
uint64_t java_heap_mirror(const struct java_heap *heap, const struct heap_class *class);
/* The reference that is stored at an address in the heap. */
uint64_t java_heap_reference(const struct java_heap *heap, uint64_t address);
/* A field's number, or the object that it refers to. */
uint64_t java_heap_get(struct java_heap *heap, uint64_t object, const char *field);
uint64_t java_heap_static(struct java_heap *heap, const struct heap_class *class, const char *field);

/* Of an array of references. */
uint32_t java_heap_length(const struct java_heap *heap, uint64_t array);
uint64_t java_heap_element(struct java_heap *heap, uint64_t array, uint32_t index);
