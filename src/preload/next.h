/* The definitions that the program would have used without this library, from the loader's symbol tables.
 *
 * dlsym cannot serve: it allocates, frees and clears the program's dlerror. Nothing here calls a library, so
 * it also works while a sanitizer is starting. Use it before the program loads libraries of its own, since it
 * takes every loaded object to be in the global scope. */
#pragma once

#include <stdbool.h>

/* The first definition in an object after this one, or NULL. */
void *next_definition(const char *name);
/* Whether any object exports it, the executable included. */
bool next_is_defined(const char *name);
/* Takes this library's definition out of its symbol table, so that what is bound later does not find it. */
void next_withdraw(const char *name);
