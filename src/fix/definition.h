/* Where a struct of Rust or Go is defined. Their debug information does not say, so it is sought in the
 * program's files, and taken only if exactly one definition has its name and all its fields. */
#pragma once

#include "fix/edits.h"

struct struct_definition {
    struct source_set files; /* the program's and those beside them, with their tokens */
    struct editable *source;
    const struct token *name, *body;
};

/* Fills a zeroed one. False, with a fault or a doubt, unless it is found and all the files could be read. */
bool definition_find(struct struct_definition *definition, struct editor *editor, const struct type *type);
void definition_free(struct struct_definition *definition);
/* The token that names a field, or NULL. */
const struct token *definition_field(const struct token *body, const char *name);
