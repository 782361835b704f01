/* Findings in the memory of a language's runtime: whose the line is, and its names in that language. */
#pragma once

#include "findings/naming.h"

enum managed_kind {
    MANAGED_NOT,
    MANAGED_JAVA,        /* objects, or their monitors */
    MANAGED_CARD_TABLE,  /* a JVM's record of the references that were stored */
    MANAGED_BESIDE_JAVA, /* other memory that a JVM's compiled code uses */
    MANAGED_DOTNET,
    MANAGED_JAVASCRIPT,
    MANAGED_PYTHON,
    MANAGED_GENERATED, /* the code of some other compiler that runs in the process */
    MANAGED_RUNTIME,   /* the own data of an interpreter or a virtual machine */
};

struct managed {
    enum managed_kind kind;
    /* Of the finding's heaviest code: the runtime that it is part of, or the kind of the one that generated
     * it. */
    const struct runtime *runtime;
    enum managed_kind generator;
    /* For MANAGED_JAVASCRIPT: where two of the references lie in their typed array, in bytes. */
    uint64_t offsets[2];
    size_t offset_count;
    /* For MANAGED_PYTHON: the heaviest of its objects, or NULL; and how many there are. */
    const struct script_object *object;
    size_t object_count;
    bool is_gil;
    bool names_locks; /* if the finding is a lock, that has its name and gets its advice from the runtime */
};

struct runtime {
    const char *binary;     /* how its name begins */
    const char *name;       /* "the Python interpreter" */
    enum managed_kind kind; /* of the code that it generates */
};

/* Where the finding is a runtime's, rewrites its object and the names of its accesses. */
struct managed managed_name(const struct naming *naming);
