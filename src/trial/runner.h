/* Runs the user's build, check and command, one at a time, with their output out of the way.
 *
 * While a runner is open, a signal that would end c2c ends what runs instead, and sets `interrupted`. */
#pragma once

#include "record/command/child.h"
#include "record/command/standard_input.h"
#include "record/recorder.h"

struct runner {
    struct signals signals;
    struct standard_input input;
    int output; /* of the last that ran; -1 if that goes to stderr */
    bool interrupted;
    void (*announce)(const char *message);
};

struct finished_run {
    int status; /* its own, or 128 plus a signal's number */
    double seconds;
    bool was_stopped; /* at its limit */
};

/* Close it even after a failure. */
bool runner_open(struct runner *runner, bool shows_output, void (*announce)(const char *message),
                 struct error *error);
void runner_close(struct runner *runner);

/* These fail if the command cannot start or does not end, and if c2c is or gets interrupted. `limit` is in
 * seconds, or 0. A command gets c2c's input from its start if that is a file, and a shell's line gets none.
 */
bool runner_run(struct runner *runner, char *const *command, double limit, struct finished_run *run,
                struct error *error);
bool runner_run_line(struct runner *runner, const char *line, double limit, struct finished_run *run,
                     struct error *error);
bool runner_record(struct runner *runner, const struct record_options *options,
                   struct destination *destination, struct notes *notes, struct error *error);

/* The last lines of that output, printable, for the caller to free. */
char *runner_last_output(const struct runner *runner);
