/* The schedule of an OpenMP loop. */
#pragma once

#include "fix/edits.h"

/* The user's code that OpenMP runs on the way to an access, or NULL. */
const struct location *openmp_region(const struct memory_ref *ref);
/* Whether the program runs under OpenMP. */
bool openmp_is_used(const struct naming *naming);
/* Replaces the `schedule` clause of the loop around that code, if no result depends on which thread runs
 * what. */
bool openmp_set_schedule(struct editor *editor, const struct location *region, const char *clause);
