#include "cli/input.h"

#include "base/bounds.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "record/files/destination.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PID_LIMIT = 1 << 23, /* twice the kernel's */
    PROGRESS_DELAY_MS = 1000,
    PROGRESS_STEP_MS = 100,
    PROGRESS_WIDTH = 30,
};

enum option_id {
    INPUT,
    FORCE,
    PID,
    TID,
    CPU,
    COMM,
    TIME,
    VMLINUX,
    KALLSYMS,
    SYMFS,
    SOURCE_DIR,
    LINE_SIZE,
    JOBS,
    VERBOSE,
};

static const struct option_spec selection_specs[] = {
    { INPUT, 'i', "input", "FILE", "the recording; - is standard input (default: perf.data)" },
    { FORCE, 'f', "force", NULL, "accepted as in perf; c2c reads a recording whoever owns it" },
    { PID, 0, "pid", "LIST", "only these processes, such as 1200,1300-1305" },
    { TID, 0, "tid", "LIST", "only these threads" },
    { CPU, 'C', "cpu", "LIST", "only these CPUs" },
    { COMM, 0, "comm", "NAMES", "only threads with these names, with commas between" },
    { COMM, 0, "comms", "NAMES", NULL },
    { TIME, 0, "time", "RANGE",
      "only this time: 3s,5s since the first sample, START,END by perf's clock, or a share such as 0%-10%" },
    { 0 },
};

static const struct option_spec reading_specs[] = {
    { VMLINUX, 'k', "vmlinux", "FILE", "the kernel with its symbols" },
    { KALLSYMS, 0, "kallsyms", "FILE", "a copy of the recorded machine's /proc/kallsyms" },
    { SYMFS, 0, "symfs", "PATH", "look for binaries under this directory, or in a `perf archive` bundle" },
    { SOURCE_DIR, 0, "source-dir", "DIR",
      "the source files are here: for a page to quote, and as the root of a patch" },
    { LINE_SIZE, 0, "line-size", "BYTES", "the size of a cache line (default: as recorded)" },
    { JOBS, 'j', "jobs", "N", "read with N threads (default: one a CPU, at most 16)" },
    { VERBOSE, 'v', "verbose", NULL, "say more on stderr" },
    { 0 },
};

static bool add_numbers(struct bitset *numbers, const char *list, size_t limit, struct error *error)
{
    return (*list && bitset_parse(numbers, list, limit)) ||
           error_set(error, "expected numbers below %zu, such as 1,4-7", limit);
}

static bool add_names(struct filter *filter, const char *list, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(list);
    char *rest = copy;
    for (const char *name; (name = strsep(&rest, ","));) {
        if (!*name)
            return error_set(error, "expected names with commas between");
        VEC_PUSH(&filter->names, text_printable(name));
    }
    return true;
}

static bool set_option(void *context, int id, const char *value, struct error *error)
{
    struct input *input = context;
    struct trace_options *options = &input->options;
    uint64_t number;
    struct stat status;
    switch ((enum option_id)id) {
    case INPUT:
        VEC_PUSH(&input->paths, value);
        break;
    case FORCE:
        break;
    case PID:
        return add_numbers(&options->filter.pids, value, PID_LIMIT, error);
    case TID:
        return add_numbers(&options->filter.tids, value, PID_LIMIT, error);
    case CPU:
        return add_numbers(&options->filter.cpus, value, MAX_CPUS, error);
    case COMM:
        return add_names(&options->filter, value, error);
    case TIME:
        return filter_add_times(&options->filter, value) ||
               error_set(
                   error,
                   "expected START,END in seconds, such as 3s,5s, or a share such as 0%%-10%% or 10%%/2");
    case VMLINUX:
        options->symbols.vmlinux = value;
        break;
    case KALLSYMS:
        options->symbols.kallsyms = value;
        break;
    case SYMFS:
        input->sources.symfs = options->symbols.symfs = value;
        break;
    case SOURCE_DIR:
        input->sources.directory = options->symbols.source_directory = value;
        return (stat(value, &status) == 0 && S_ISDIR(status.st_mode)) ||
               error_set(error, "expected a directory");
    case LINE_SIZE:
        if (!text_to_u64(value, 16, MAX_LINE_SIZE, &number) || number & (number - 1))
            return error_set(error, "expected a power of two from 16 to %d", MAX_LINE_SIZE);
        options->line_size = (unsigned)number;
        break;
    case JOBS:
        if (!text_to_u64(value, 1, MAX_JOBS, &number))
            return error_set(error, "expected a number from 1 to %d", MAX_JOBS);
        options->jobs = (unsigned)number;
        break;
    case VERBOSE:
        input->verbose = true;
        break;
    }
    return true;
}

struct option_group input_selection_options(struct input *input)
{
    return (struct option_group){ "Input", selection_specs, set_option, input };
}

struct option_group input_filter_options(struct input *input)
{
    const struct option_spec *filters = selection_specs;
    while (filters->id != PID)
        filters++;
    return (struct option_group){ "Filters", filters, set_option, input };
}

struct option_group input_reading_options(struct input *input)
{
    return (struct option_group){ "Reading", reading_specs, set_option, input };
}

const char *input_path(const struct input *input)
{
    return input->paths.count ? input->paths.items[input->paths.count - 1] : "perf.data";
}

void input_note_unread(struct input *input)
{
    if (input->paths.count > 1)
        notes_add(&input->notes, NOTE_WARNING, "only the last -i is read; `c2c explain` merges several");
}

int input_open_bytes(const char *path)
{
    return strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                  : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
}

void input_hold(struct trace_options *options, const struct destination *destination)
{
    options->held_recording = file_descriptor_path(destination->recording.fd);
    for (size_t side = 0; side < SIDE_FILE_COUNT; side++)
        if (destination->sides[side].is_open)
            options->held_sides[side] = file_descriptor_path(destination->sides[side].fd);
}

void input_release(struct trace_options *options)
{
    free(options->held_recording);
    for (size_t side = 0; side < SIDE_FILE_COUNT; side++)
        free(options->held_sides[side]);
}

static void draw_progress(void *context, const char *phase, uint64_t done, uint64_t total)
{
    struct input *input = context;
    uint64_t now = clock_now_ms();
    if (now - input->started < PROGRESS_DELAY_MS || now - input->drawn < PROGRESS_STEP_MS)
        return;
    input->drawn = now;
    if (!total) {
        fprintf(stderr, "\r%-12s %.0f MB\033[K", phase, (double)done / 1e6);
        return;
    }
    double share = (double)done / (double)total;
    char bar[PROGRESS_WIDTH + 1] = { 0 };
    memset(bar, '#', (size_t)(MIN(share, 1) * PROGRESS_WIDTH));
    fprintf(stderr, "\r%-12s [%-*s] %3.0f%%\033[K", phase, PROGRESS_WIDTH, bar, 100 * share);
}

struct trace *input_open(struct input *input, const char *path, struct error *error)
{
    if (isatty(STDERR_FILENO))
        input->options.progress = (struct progress){ draw_progress, input };
    if (!input->started)
        input->started = clock_now_ms();
    input->options.path = path;
    input->options.verbose = input->verbose;
    return trace_open(&input->options, &input->notes, error);
}

void input_flush(struct input *input)
{
    if (input->drawn)
        fputs("\r\033[K", stderr);
    input->drawn = 0;
    input->options.progress.update = NULL;
    command_print_notes(&input->notes, input->verbose, input->quiet);
}

void input_free(struct input *input)
{
    VEC_FREE(&input->paths);
    source_access_free(&input->sources);
    filter_free(&input->options.filter);
    notes_free(&input->notes);
}
