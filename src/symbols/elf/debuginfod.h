/* Files from the servers in DEBUGINFOD_URLS. Internal to symbols/.
 *
 * The client library brings curl and TLS with it, which take longer to load than a report takes to run. So it
 * is loaded at run time, and only if the variable is set. */
#pragma once

#include "base/notes.h"
#include "perfdata/features.h"

struct debuginfod *debuginfod_new(struct notes *notes);
void debuginfod_free(struct debuginfod *debuginfod);

/* The path of the binary, or of its debug file, in the client's cache; or NULL. The caller frees it. */
char *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id, bool debug_file);
