/* HotSpot's symbols and packed numbers, which both its code and its classes use. Private to this folder.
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
