/* The names under which a C or C++ type occurs in a program's source: its tag, its typedefs, and those of the
 * types that contain it. All of them grow and become aligned with it. */
#pragma once

#include "fix/edits.h"

struct family_name {
    const struct token *token;
    bool is_tag;    /* of C, and so meant only after `struct` or `union` */
    unsigned stars; /* of a typedef for a pointer */
};

struct family {
    struct editor *editor;
    struct source_set sources; /* those that mention a name, with their tokens */
    VEC(struct family_name) names;
    VEC(const struct token *) bodies;
};

/* Fills a zeroed one. False, with a fault, if the type's definition is not found. */
bool family_gather(struct family *family, struct editor *editor, const struct type *type);
void family_free(struct family *family);

/* Whether a word names one of the types itself. */
bool family_has(const struct family *family, const struct token *word);
/* Whether a `sizeof` measures one of them. */
bool family_is_measured(const struct family *family, const struct editable *source,
                        const struct token *size_of);
/* Whether the expression that ends with `last`, such as `pool->slots[i]`, is a pointer to one of them. */
bool family_is_pointed_to(const struct family *family, const struct editable *source,
                          const struct token *last);

/* False, with a fault, if anything fixes their layout: they are packed, written as bytes, or asserted on. */
bool family_may_change(const struct family *family);
