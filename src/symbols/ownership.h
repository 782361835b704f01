/* Whose code a file, a name or a binary is. The user can change only their own.
 *
 * All is theirs unless it belongs to the system, the compiler, the language's standard library or a package
 * manager's cache. */
#pragma once

#include "symbols/symbols.h"

bool ownership_is_library_file(const char *path);
/* Whether a path is as a packager's build leaves it. That tells nothing by itself, but in one of the system's
 * shared libraries it is the distribution's. */
bool ownership_is_packaged_file(const char *path);
/* By the namespace or the package in the name of a function, a type or a variable. */
bool ownership_is_library_name(const char *name);
/* A function or a variable of `image`. `name` and `file` may be NULL. */
bool ownership_is_library(const struct image *image, const char *name, const char *file);
/* Whether an image is one of the system's shared libraries. */
bool ownership_is_system_image(const struct image *image);
/* Whether a binary is one whose frames the program's own stand for: see target/scripts.h. */
bool ownership_is_interpreter(const char *path);
/* Whether a class or a method comes with the JDK, with another language on it, or with .NET. */
bool ownership_is_library_method(const char *name);
/* Whether a binary's short name is that of a compiler's own library, such as libc or libstdc++. */
bool ownership_is_language_library(const char *name);
