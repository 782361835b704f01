/* What runtimes.c asks of each runtime. A namer is shown a `struct managed` without a kind. If the finding is
 * its runtime's, it gives it one, rewrites the finding's object and the names of its accesses, and returns
 * true. */
#pragma once

#include "findings/runtimes/runtimes.h"

typedef bool runtime_namer(const struct naming *naming, struct managed *managed);

runtime_namer java_name, javascript_name, dotnet_name, python_name;

static inline void runtimes_set_object(const struct naming *naming, const char *title)
{
    struct finding_object *object = &naming->finding->object;
    *object = (struct finding_object){ .kind = OBJECT_HEAP, .mapping = object->mapping, .title = title };
}
