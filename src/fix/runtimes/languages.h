/* What runtimes.c asks of each language. The functions add sentences, and return the pattern of the fix. */
#pragma once

#include "fix/runtimes/runtimes.h"

typedef enum pattern language_adviser(struct advice *advice, const struct managed *managed);

struct language_advice {
    language_adviser *whatever;       /* the verdict; or else: */
    language_adviser *apart, *shared; /* for false sharing, and for true */
    /* How to learn what this recording could not tell. */
    void (*more)(struct advice *advice, const struct managed *managed);
};

extern const struct language_advice java_advice, java_card_advice, beside_java_advice, dotnet_advice,
    javascript_advice, python_advice, generated_advice;

/* For a language that has nothing more particular to say. */
language_adviser plain_apart, plain_shared;
/* `user` is its word for a thread, and `batch` says how it applies a batch of changes, or is empty. */
enum pattern plain_advise_shared(struct advice *advice, const char *name, const char *user,
                                 const char *batch);
const char *plain_second_name(const struct advice *advice);
/* Says `how` to get names, if the finding's generated code has none. */
void plain_suggest_names(struct advice *advice, const char *how);
