/* HotSpot's symbols and packed numbers, which both its code and its classes use. For the recorder alone.
 * Strings come from malloc, and are NULL if they cannot be read. */
#pragma once

#include "base/cursor.h"
#include "record/jit/hotspot/hotspot.h"

/* The next number of a compressed stream. */
uint32_t metadata_number(const struct hotspot *hotspot, struct cursor *stream);

/* An entry of a constant pool, as text. */
char *metadata_pool_text(const struct hotspot *hotspot, uint64_t pool, uint64_t index);
/* As Java writes it: "java.util.HashMap$Node", "long[]". */
char *metadata_class_name(const struct hotspot *hotspot, uint64_t klass);
/* The same for a descriptor, such as "J" or "[Ljava/lang/String;". */
char *metadata_type_name(const char *descriptor);
/* Under its package's folder: "java/util/HashMap.java". */
char *metadata_source_file(const struct hotspot *hotspot, uint64_t klass);

/* The bytes that a field with this descriptor takes, or 0. */
unsigned metadata_type_size(const struct hotspot *hotspot, const char *descriptor);
/* A class's name as the JVM has it: "java/util/HashMap$Node", "[J". */
char *metadata_raw_class_name(const struct hotspot *hotspot, uint64_t klass);
/* "java.util.HashMap.get", and the method's class. */
char *metadata_method_name(const struct hotspot *hotspot, uint64_t const_method, uint64_t *klass);
bool metadata_is_class(const struct hotspot *hotspot, uint64_t klass);

enum {
    ACCESS_STATIC = 0x8,
    ACCESS_FINAL = 0x10,
    ACCESS_VOLATILE = 0x40,
};

/* A field as the JVM lists it. The name and the descriptor are entries of the class's constant pool. */
struct raw_field {
    uint32_t name, descriptor, offset, access;
    bool is_injected; /* the JVM has added it for itself, and it has no such entries */
};

typedef VEC(struct raw_field) raw_fields;

/* Those that the class itself declares. */
raw_fields metadata_fields(const struct hotspot *hotspot, uint64_t klass);
