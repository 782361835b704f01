/* From the bytes of a finding to the program's own words. */
#pragma once

#include "findings/memory_ref.h"

/* One finding, with what its accesses refer to. */
struct naming {
    const struct evidence *evidence;
    struct arena *arena;
    struct finding *finding;
    /* For the accesses that have a real share of the finding, by offset. */
    struct memory_ref *refs;
    size_t count;
    const struct memory_ref *heaviest;
    unsigned line_size;
    const struct memory_ref *all_refs; /* with the light ones */
    size_t all_count;
};

/* For what else is made from the references, which last only until it returns. */
typedef void naming_visitor(const struct naming *naming);

/* Names each finding's object and fields, and visits it. `supports` has a list for each. */
void naming_run(const struct evidence *evidence, struct explanation *explanation,
                struct access_support *const *supports, naming_visitor *visit);
