/* The options of every command that reads a recording, and opening it with them. */
#pragma once

#include "cli/command.h"
#include "decode/trace.h"

/* A zeroed one has the defaults. */
struct input {
    VEC(const char *) paths; /* from each -i */
    struct trace_options options;
    struct source_access sources;
    bool verbose, quiet;
    struct notes notes;

    uint64_t started, drawn; /* the progress bar's times, in ms */
};

/* -i, -f and the filters; `run` has its own meaning for these. */
struct option_group input_selection_options(struct input *input);
/* The filters alone. */
struct option_group input_filter_options(struct input *input);
/* Symbol files, the line size, -j and -v. */
struct option_group input_reading_options(struct input *input);

/* The last -i, or perf.data. */
const char *input_path(const struct input *input);
/* For a command that reads only that one: warns if there are others. */
void input_note_unread(struct input *input);

/* A descriptor of its own to read the file, or standard input for "-"; or -1 and errno. */
int input_open_bytes(const char *path);

struct destination;
/* Makes the options read a destination's open files, whatever has become of their names; and undoes that. */
void input_hold(struct trace_options *options, const struct destination *destination);
void input_release(struct trace_options *options);

/* Opens a recording, with a progress bar on a terminal once the work has taken a second. One at a time. */
struct trace *input_open(struct input *input, const char *path, struct error *error);

/* Removes the progress bar and prints new notes. Call it before any output, and again at the end. */
void input_flush(struct input *input);
void input_free(struct input *input);
