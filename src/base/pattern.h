/* Names and paths against the shell's extended patterns, such as "*@(Lock|Unlock)". */
#pragma once

#include <stdbool.h>

/* `pattern` must be a constant. False if either is NULL. */
bool pattern_matches(const char *pattern, const char *text);
/* The same for the beginning of a name, since a template's arguments can run to kilobytes. */
bool pattern_matches_name(const char *pattern, const char *name);
