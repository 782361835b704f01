/* The working copy that `c2c fix` edits. No other code writes source.
 *
 * A change is written down before it is made, in a directory among git's own files. So if c2c is killed, its
 * next run can take the change back. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "trial/change.h"

/* A zeroed one may be closed. */
struct workplace {
    char *top;       /* of the working copy */
    char *directory; /* c2c's own, which is removed at the end */
    int lock;
    struct table kept; /* hashes of the paths and texts that this run has left behind */
};

/* Fails if another c2c has it open. */
bool workplace_open(struct workplace *workplace, const char *directory, struct error *error);
/* Removes c2c's directory, unless a change is pending. */
void workplace_close(struct workplace *workplace);

/* A file in c2c's directory. The caller frees it. */
char *workplace_path(const struct workplace *workplace, const char *name);
/* A source file's path from the top. */
const char *workplace_name(const struct workplace *workplace, const char *path);

/* Why a change may not be made, as a clause for the caller to free; or NULL. */
char *workplace_objection(const struct workplace *workplace, const struct source_change *change);

/* Makes a change, which is then pending, even after a failure. */
bool workplace_apply(struct workplace *workplace, const struct source_change *change, const char *summary,
                     struct error *error);
/* The summary of the pending change, perhaps that of an earlier run, for the caller to free; or NULL. */
char *workplace_pending(const struct workplace *workplace);
/* Puts its files back. It stays pending, since the build is still that of the change. Fails, and leaves a
 * file alone, if someone else has written to that. */
bool workplace_revert(struct workplace *workplace, struct error *error);
/* Ends the pending change. `kept` is that change if it stays, and else NULL. */
void workplace_settle(struct workplace *workplace, const struct source_change *kept);
