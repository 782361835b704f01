/* Asks all that c2c started to end. Nothing is ever killed: a database that is slow to shut down is saving
 * its data. */
#pragma once

#include "record/command/child.h"

/* Sends SIGTERM to the command and to every process that came from it, and waits some seconds for them, or
 * until another signal comes. `announce` gets the names of those that still run. */
void shutdown_command(struct child *child, const struct signals *signals,
                      void (*announce)(const char *message));
