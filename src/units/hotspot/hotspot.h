/* A JVM's heap, where an address says little: collections move objects, and hand their places to others. And
 * its code, which is compiled several times. So there a unit goes by epoch, class and field. */
#pragma once

#include "names/hotspot/hotspot.h"
#include "units/units.h"

/* Without a class, unless the unit is in a Java object. */
static inline struct java_place hotspot_place(struct memory_unit unit)
{
    return (struct java_place){ unit.class, unit.offset, unit.size };
}
