/* Keeps a command's standard streams out of the way of `c2c top`. */
#pragma once

#include "base/error.h"

struct top_streams {
    int fds[3];          /* for record_options.streams */
    int nothing, output; /* /dev/null, and a file in memory; or -1 */
};

/* The command has c2c's streams, but under a screen none that is the terminal: it reads nothing, and the end
 * of what it writes is kept. With `spares_output`, it writes to standard error in place of standard output.
 */
bool top_streams_open(struct top_streams *streams, bool has_screen, bool spares_output, struct error *error);
/* Drops all but the end. */
void top_streams_trim(const struct top_streams *streams);
/* Prints the end to stderr. */
void top_streams_close(struct top_streams *streams);
