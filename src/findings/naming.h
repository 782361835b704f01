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
    /* With the slight ones too, which still tell who uses what. */
    const struct memory_ref *all_refs;
    size_t all_count;
    /* If the data is all a library's own: what it is, where that is known. */
    bool is_foreign;
    const struct library_use *library;
    const char *library_name; /* of its binary, unless that is the language's own */
};

/* A reference's access, to be given names. */
static inline struct finding_access *naming_access(const struct naming *naming, const struct memory_ref *ref)
{
    return &naming->finding->accesses[ref->access - naming->finding->accesses];
}

/* For what else is made from the references, which last only until it returns. */
typedef void naming_visitor(const struct naming *naming, void *context);

/* Names each finding's object and fields, and visits it. `supports` has a list for each. */
void naming_run(const struct evidence *evidence, struct explanation *explanation,
                struct access_support *const *supports, naming_visitor *visit, void *context);
