/* The options of every command that records, and recording with them. */
#pragma once

#include "cli/command.h"
#include "record/files/destination.h"
#include "record/options.h"

/* A zeroed one has the defaults. */
struct record_request {
    struct record_options options;
    bool verbose, quiet, dry_run, list_events;
    bool level_left_out; /* -z came without a number */
};

struct record_outcome {
    /* To exit with: a failing command's own, 127 if it could not start, else 0 or c2c's failure. */
    int status;
    bool recorded; /* the destination was written and can be read; not after --dry-run or `-e list` */
    bool interrupted;
    uint64_t cpu_time; /* the command's, in ns */
};

struct option_group record_options(struct record_request *request);
/* Those that apply without a file. */
struct option_group record_live_options(struct record_request *request);

/* Like command_parse, for `groups` that begin with record_options. As with perf, more options may follow a
 * "--". Then takes the command, and checks that the options fit together. */
int record_parse(const struct command *command, const struct option_group *groups, size_t group_count,
                 int argc, char **argv, struct record_request *request);

/* Does what was asked. Notes, errors and one line of summary go to stderr; stdout is the command's. The
 * caller frees `destination`. */
struct record_outcome record_perform(const struct record_request *request, struct destination *destination);
/* For recorder_run. */
void record_announce(const char *message);
void record_request_free(struct record_request *request);
