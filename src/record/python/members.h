/* What one Python object refers to. Of a dictionary that is no namespace, the keys are never read. */
#pragma once

#include "record/python/runtime.h"

enum python_link {
    PY_BY_NAME, /* an attribute, a global or a local */
    PY_BY_ITEM, /* of a list, a tuple or a dictionary */
    PY_WITHIN,  /* a word of an object that is written in C; it may be no reference at all */
};

struct python_member {
    enum python_link link;
    uint64_t name; /* a `str` */
    uint64_t value;
};

typedef void python_visitor(void *context, struct python_member member);

/* Each visits the first few hundred. */
void python_members_of(struct python_runtime *runtime, const struct python_object *object,
                       python_visitor *visit, void *context);
void python_members_of_namespace(struct python_runtime *runtime, uint64_t dict, python_visitor *visit,
                                 void *context);
void python_members_of_frame(struct python_runtime *runtime, uint64_t frame, python_visitor *visit,
                             void *context);

/* An attribute that the object holds itself, or 0. */
uint64_t python_attribute(struct python_runtime *runtime, uint64_t object, const char *name);
