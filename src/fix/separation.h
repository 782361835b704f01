/* The fix for false sharing, in words. */
#pragma once

#include "fix/phrases.h"
#include "fix/splits.h"

/* Adds how to part the bytes that are not shared, in the program's language. Returns the main pattern. */
enum pattern separation_advise(struct advice *advice);
/* The same for a lock and the data beside it alone, after other advice. False if there are none. */
bool separation_advise_locks(struct advice *advice);
