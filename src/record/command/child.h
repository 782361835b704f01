/* The command that is recorded, and the signals that end a recording. */
#pragma once

#include "base/error.h"
#include "record/command/confinement.h"
#include "record/options.h"

#include <signal.h>
#include <sys/types.h>

enum {
    STATUS_CANNOT_START = 127
};

/* While these are held, the signals that would end c2c are read from `fd` instead. */
struct signals {
    int fd;
    sigset_t mask_before;
    struct sigaction child_action_before, file_size_action_before;
};

struct child {
    pid_t pid;      /* 0 without a command */
    pid_t original; /* the process that was prepared, if the command runs in a copy of it; else 0 */
    int gate;       /* a socket: it waits there before exec, and reports a failure there */
    bool ended;
    int status;          /* once it has ended: its own, or 128 plus the signal's number */
    bool saw_interrupt;  /* some signal has asked c2c to stop */
    bool was_terminated; /* by c2c */
    bool adopts_orphans; /* all that descends from c2c came from the command, even if its parent has ended */
    uint64_t cpu_time;   /* once it has ended, in ns; with that of the descendants that it waited for */
    struct confinement *confinement;
};

bool signals_hold(struct signals *signals, struct error *error);
void signals_release(struct signals *signals);

/* Forks. The child waits, and has the signal settings from before they were held. `environment` is a list of
 * NAME=VALUE to add, which ends in NULL. */
bool child_prepare(struct child *child, const struct record_options *options, char *const *environment,
                   const struct signals *signals, struct error *error);
/* Lets it exec, and returns when it has. With `in_copy`, a copy of it does, and becomes the child. The first
 * then sleeps until child_free, so that the events that were opened on it belong to no thread of the
 * command. */
bool child_start(struct child *child, const char *name, bool in_copy, struct error *error);
/* Reads the pending signals, notices the child's end, and passes on to it what it cannot have got from the
 * terminal. True if one of them asks c2c to stop. */
bool child_check_signals(struct child *child, const struct signals *signals);
/* Waits for the child's end, for at most `timeout_ms` unless that is negative. False if a signal came first.
 */
bool child_wait(struct child *child, const struct signals *signals, int timeout_ms);
bool child_runs(const struct child *child);
/* Notices the child's end, and that of its orphans. */
void child_reap(struct child *child);
/* Also ends a child that was never started, or that stayed behind. */
void child_free(struct child *child);
