/* One recording, from opening the events to the command's end. */
#pragma once

#include "record/files/destination.h"
#include "record/intake.h"

struct record_result {
    bool recorded;      /* the output was made, and can be read, even if something failed later */
    int command_status; /* its own, 128 plus a signal's number, or 127 if it could not start; 0 without one */
    bool interrupted;   /* by a signal to c2c */
    bool over_limit;    /* a repeat was stopped at its sample_limit */
    uint64_t cpu_time;  /* the command's, in ns */
    struct intake_counts counts;
    uint64_t bytes;
};

struct recorder;

/* Gets ready: nothing runs yet, and no file has changed. Until recorder_close, the signals that would end c2c
 * end the recording instead. It opens `destination`, which the caller frees, and which is NULL with
 * options->windows. The arguments must outlive the recorder. */
struct recorder *recorder_open(const struct record_options *options, struct destination *destination,
                               struct notes *notes, struct error *error);
void recorder_close(struct recorder *recorder);

/* The events as they were opened. */
const struct plan *recorder_plan(const struct recorder *recorder);

/* Records to the end, and waits for the command. `announce` gets what the user must hear during that wait.
 * `result` is filled on failure too. */
bool recorder_run(struct recorder *recorder, void (*announce)(const char *message),
                  struct record_result *result, struct error *error);
