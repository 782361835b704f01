/* Findings in a JVM's heap, in Java's words: "TwoVolatiles$Counters (Java heap, 32 bytes)". */
#pragma once

#include "findings/naming.h"
#include "units/hotspot/hotspot.h"

/* Each is NULL if it is unknown. */
static inline const struct java_class *java_class_of(const struct memory_ref *ref)
{
    return hotspot_place(ref->unit).class;
}

static inline const struct java_field *java_field_of(const struct memory_ref *ref)
{
    return java_field_at(hotspot_place(ref->unit));
}

/* Of the finding's process; NULL if that is no JVM. */
const struct jvm *java_machine(const struct naming *naming);

/* Whether it is what `synchronized` uses: a monitor, or the header that a thread writes to lock an object. */
bool java_is_lock(const struct memory_ref *ref);
