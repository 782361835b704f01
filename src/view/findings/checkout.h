/* The user's working copy, as a patch and SARIF refer to it. It is only ever read. */
#pragma once

#include "findings/findings.h"

struct checkout_file {
    const char *compiled; /* the path that the findings give */
    const char *path;     /* from the repository's top or --source-dir; NULL if it is under neither */
    bool is_in_repository;
    bool is_below; /* the current directory */
    char *text;    /* NULL if it was not found, or may not be read */
    size_t size;
};

/* Set `access`, and zero the rest. */
struct checkout {
    const struct source_access *access;
    VEC(struct checkout_file *) files;
    struct arena arena;
};

/* Never NULL. Two paths of one file give the same one. */
const struct checkout_file *checkout_find(struct checkout *checkout, const char *compiled);
/* Why a finding's edits cannot be made to the files as they are now, as a clause; NULL if they can. */
const char *checkout_check(struct checkout *checkout, const struct finding_advice *advice);
void checkout_free(struct checkout *checkout);
