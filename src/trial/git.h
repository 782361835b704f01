/* What git says of the working copy. Nothing here changes it. */
#pragma once

#include "base/error.h"

/* The top of the working copy around a directory, and the directory in which git keeps its own files. The
 * caller frees both. */
bool git_find(const char *directory, char **top, char **own_directory, struct error *error);

/* Why git could not bring a file back as it is now, as the end of a sentence about it; or NULL if it could.
 */
const char *git_objection(const char *path);
