#include "cli/record.h"

#include "base/bounds.h"
#include "cli/commands.h"
#include "record/events/describe.h"
#include "record/recorder.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_ZSTD_LEVEL = 22,
    DWARF_STACK_BYTES = 8192,
    MAX_STACK_BYTES = 65528,
    MAX_RING_BYTES = 1 << 30,
    MAX_SECONDS = 1000000000,
};

enum {
    OPTION_OUTPUT,
    OPTION_PID,
    OPTION_NO_CHILDREN,
    OPTION_TID,
    OPTION_ALL_CPUS,
    OPTION_CPU,
    OPTION_DELAY,
    OPTION_DURATION,
    OPTION_SAMPLER,
    OPTION_EVENT,
    OPTION_FREQUENCY,
    OPTION_PERIOD,
    OPTION_LDLAT,
    OPTION_USER,
    OPTION_KERNEL,
    OPTION_CHAINS,
    OPTION_CALL_GRAPH,
    OPTION_HEAP,
    OPTION_NO_WATCH,
    OPTION_COMPRESS,
    OPTION_ONE_FILE,
    OPTION_PAGES,
    OPTION_NO_CACHE,
    OPTION_DRY_RUN,
    OPTION_QUIET,
    OPTION_VERBOSE,
    OPTION_ALWAYS_ON,
};

static const struct option_spec specs[] = {
    { OPTION_OUTPUT, 'o', "output", "FILE", "the recording (perf.data); an earlier one becomes FILE.old" },
    { OPTION_TID, 't', "tid", "TID,...", "record running threads" },
    { OPTION_CPU, 'C', "cpu", "CPUS", "record all that runs on these CPUs, such as 0-3,8" },
    { OPTION_DELAY, 'D', "delay", "MS", "begin to sample after so many milliseconds" },
    { OPTION_CALL_GRAPH, 0, "call-graph", "MODE", NULL },
    { OPTION_HEAP, 0, "heap", NULL, "log the command's heap blocks and their callers, in FILE.heap" },
    { OPTION_COMPRESS, 'z', "compression-level", "[N]",
      "compress with zstd, at a level from 1 to 22, as in -z3 (1)" },
    { OPTION_ONE_FILE, 0, "one-file", NULL, "keep generated code inside the recording, not in FILE.jit" },
    { OPTION_NO_CACHE, 'N', "no-buildid-cache", NULL, "keep no copies of the binaries in ~/.debug" },
    { OPTION_DRY_RUN, 0, "dry-run", NULL, "print the events' attributes, and record nothing" },
    /* From here on, they apply without a file too. */
    { OPTION_PID, 'p', "pid", "PID,...", "record running processes, with their descendants" },
    { OPTION_NO_CHILDREN, 0, "no-children", NULL, "with -p, leave out the descendants that run already" },
    { OPTION_ALL_CPUS, 'a', "all-cpus", NULL, "record every process" },
    { OPTION_DURATION, 0, "duration", "SECONDS", "sample for so long, then stop, and end the command" },
    { OPTION_SAMPLER, 0, "sampler", "NAME", "pmu, timer, or auto: the PMU if there is one (auto)" },
    { OPTION_EVENT, 'e', "event", "EVENT,...", "sample these events instead; `-e list` shows them" },
    { OPTION_FREQUENCY, 'F', "freq", "HZ",
      "samples a second on each CPU, or max (4000; 3000 for the timer)" },
    { OPTION_PERIOD, 'c', "count", "N", "a sample every N events instead; for the timer, nanoseconds" },
    { OPTION_LDLAT, 'l', "ldlat", "CYCLES", "sample only loads this slow or slower (30; off on AMD)" },
    { OPTION_USER, 'u', "all-user", NULL, "sample only user code" },
    { OPTION_KERNEL, 'k', "all-kernel", NULL, "sample only the kernel" },
    { OPTION_CHAINS, 'g', "call-chains", NULL, "record callers, by frame pointers" },
    { OPTION_NO_WATCH, 0, "no-watch", NULL, "set no watchpoints, so that sharing is only inferred" },
    { OPTION_PAGES, 'm', "mmap-pages", "N[,AUX]",
      "each CPU's buffers, in pages or with K, M or G (up to 8M,4M)" },
    { OPTION_QUIET, 'q', "quiet", NULL, "print only warnings and errors" },
    { OPTION_VERBOSE, 'v', "verbose", NULL, "print more, such as the attributes that were opened" },
    { 0 },
};

/* What people add to `perf record`, and c2c does anyway. */
static const struct option_spec perf_specs[] = {
    { OPTION_ALWAYS_ON, 'd', "data" },      { OPTION_ALWAYS_ON, 'W', "weight" },
    { OPTION_ALWAYS_ON, 'T', "timestamp" }, { OPTION_ALWAYS_ON, 0, "sample-cpu" },
    { OPTION_ALWAYS_ON, 0, "phys-data" },   { 0 },
};

static bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *value,
                         struct error *error)
{
    return text_to_u64(text, least, most, value) ||
           error_set(error, "expected a whole number from %" PRIu64 " to %" PRIu64, least, most);
}

static bool add_tasks(struct record_options *options, bool are_processes, const char *list,
                      struct error *error)
{
    AUTO_FREE char *copy = xstrdup(list);
    for (char *rest = copy; rest;) {
        uint64_t id;
        if (!text_to_u64(strsep(&rest, ","), 1, INT32_MAX, &id))
            return error_set(error, "expected ids with commas between them");
        if (are_processes)
            VEC_PUSH(&options->pids, (int32_t)id);
        else
            VEC_PUSH(&options->tids, (int32_t)id);
    }
    return true;
}

/* Empty text keeps the default. Rounds up to a power of two. */
static bool parse_pages(char *text, uint64_t *pages)
{
    static const char units[] = "BKMG";
    if (!text || !*text)
        return true;
    uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE), unit = page_size, count;
    const char *letter = strchr(units, text[strlen(text) - 1]);
    if (letter) {
        unit = UINT64_C(1) << 10 * (letter - units);
        text[strlen(text) - 1] = '\0';
    }
    if (!text_to_u64(text, 1, MAX_RING_BYTES / unit, &count))
        return false;
    for (*pages = 1; *pages * page_size < count * unit;)
        *pages *= 2;
    return true;
}

static bool set_pages(struct record_options *options, const char *value, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(value);
    char *aux = copy;
    return (*value && parse_pages(strsep(&aux, ","), &options->data_pages) &&
            parse_pages(aux, &options->aux_pages)) ||
           error_set(error, "expected a number of pages, or a size such as 512K, of at most 1G");
}

static bool set_sampler(struct record_options *options, const char *value, struct error *error)
{
    static const char *const names[] = {
        [SAMPLER_AUTO] = "auto", [SAMPLER_PMU] = "pmu", [SAMPLER_TIMER] = "timer"
    };
    for (options->sampler = 0; options->sampler < ARRAY_SIZE(names); options->sampler++)
        if (strcmp(value, names[options->sampler]) == 0)
            return true;
    return error_set(error, "expected auto, pmu or timer");
}

static bool set_call_graph(struct record_options *options, const char *value, struct error *error)
{
    uint64_t bytes = DWARF_STACK_BYTES;
    options->call_chains = true;
    if (strcmp(value, "fp") == 0)
        return true;
    if (strcmp(value, "dwarf") != 0 && !(text_starts_with(value, "dwarf,") &&
                                         text_to_u64(value + strlen("dwarf,"), 1, MAX_STACK_BYTES, &bytes)))
        return error_set(error, "expected fp, dwarf, or dwarf,BYTES up to %d", MAX_STACK_BYTES);
    options->stack_bytes = (uint32_t)(bytes + 7) / 8 * 8;
    return true;
}

static bool set_value(struct record_options *options, int id, const char *value, struct error *error)
{
    double seconds;
    switch (id) {
    case OPTION_OUTPUT:
        options->output = value;
        return (*value && strcmp(value, "-") != 0) || error_set(error, "expected the name of a file");
    case OPTION_PID:
    case OPTION_TID:
        return add_tasks(options, id == OPTION_PID, value, error);
    case OPTION_CPU:
        return (*value && bitset_parse(&options->cpus, value, MAX_CPUS)) ||
               error_set(error, "expected a list such as 0-3,8, below %d", MAX_CPUS);
    case OPTION_DELAY:
        return parse_number(value, 0, INT32_MAX, &options->delay_ms, error);
    case OPTION_DURATION:
        if (!text_to_double(value, 0.001, MAX_SECONDS, &seconds))
            return error_set(error, "expected seconds, such as 10 or 0.5");
        options->duration_ms = (uint64_t)(seconds * 1000);
        return true;
    case OPTION_SAMPLER:
        return set_sampler(options, value, error);
    case OPTION_FREQUENCY:
        options->frequency = FREQUENCY_HIGHEST;
        return strcmp(value, "max") == 0 || parse_number(value, 1, INT32_MAX, &options->frequency, error);
    case OPTION_PERIOD:
        return parse_number(value, 1, INT64_MAX, &options->period, error);
    case OPTION_LDLAT:
        options->has_ldlat = true;
        return parse_number(value, 0, UINT16_MAX, &options->ldlat, error);
    case OPTION_CALL_GRAPH:
        return set_call_graph(options, value, error);
    case OPTION_PAGES:
        return set_pages(options, value, error);
    default:
        return true;
    }
}

static bool set_option(void *context, int id, const char *value, struct error *error)
{
    struct record_request *request = context;
    struct record_options *options = &request->options;
    bool *const flags[OPTION_ALWAYS_ON + 1] = {
        [OPTION_ALL_CPUS] = &options->all_cpus,  [OPTION_USER] = &options->user_only,
        [OPTION_KERNEL] = &options->kernel_only, [OPTION_CHAINS] = &options->call_chains,
        [OPTION_NO_CACHE] = &options->no_cache,  [OPTION_DRY_RUN] = &request->dry_run,
        [OPTION_QUIET] = &request->quiet,        [OPTION_VERBOSE] = &request->verbose,
        [OPTION_HEAP] = &options->heap,          [OPTION_NO_CHILDREN] = &options->no_children,
        [OPTION_NO_WATCH] = &options->no_watch,  [OPTION_ONE_FILE] = &options->one_file,
    };
    uint64_t level = 1;
    if (flags[id]) {
        *flags[id] = true;
    } else if (id == OPTION_COMPRESS) {
        if (value && !parse_number(value, 0, MAX_ZSTD_LEVEL, &level, error))
            return false;
        options->zstd_level = (int)level;
        request->level_left_out = !value;
    } else if (id == OPTION_EVENT && strcmp(value, "list") == 0) {
        request->list_events = true;
    } else if (id == OPTION_EVENT) {
        VEC_PUSH(&options->events, value);
    } else {
        return set_value(options, id, value, error);
    }
    return true;
}

struct option_group record_options(struct record_request *request)
{
    return (struct option_group){ "Recording", specs, set_option, request };
}

struct option_group record_live_options(struct record_request *request)
{
    const struct option_spec *live = specs;
    while (live->id != OPTION_PID)
        live++;
    return (struct option_group){ "Sampling", live, set_option, request };
}

static const char *find_conflict(const struct record_request *request)
{
    const struct record_options *options = &request->options;
    bool has_target = record_attaches(options) || options->all_cpus || bitset_count(&options->cpus);
    if (!options->command && !has_target && !request->dry_run && !request->list_events)
        return options->windows ? "nothing to watch: give a command, -p or -a"
                                : "nothing to record: give a command, or -p, -t, -a or -C";
    if (options->all_cpus && record_attaches(options))
        return "-a records every process, so it does not go with -p or -t";
    if (options->heap && !request->dry_run && (!options->command || record_attaches(options)))
        return "--heap must start the program itself: give a command, without -p or -t";
    if (options->no_children && !options->pids.count)
        return "--no-children goes with -p";
    if (options->frequency && options->period)
        return "-F and -c both set the rate: give one";
    if (options->user_only && options->kernel_only)
        return "-u and -k together leave nothing to sample";
    if (options->events.count && options->sampler == SAMPLER_TIMER)
        return "-e and --sampler timer both choose the events: give one";
    return NULL;
}

static bool is_number(const char *word)
{
    uint64_t ignored;
    return text_to_u64(word, 0, UINT64_MAX, &ignored);
}

int record_parse(const struct command *command, const struct option_group *groups, size_t group_count,
                 int argc, char **argv, struct record_request *request)
{
    struct record_options *options = &request->options;
    options->command_line = argv;
    options->output = "perf.data";
    int first = 1;
    do {
        int more;
        int status = command_parse(command, groups, group_count, argc - first + 1, argv + first - 1, &more);
        if (status != STATUS_CONTINUE)
            return status;
        first += more - 1;
    } while (first < argc && argv[first][0] == '-' && argv[first][1]);
    options->command = first < argc ? argv + first : NULL;
    if (options->command && request->level_left_out && is_number(argv[first]) &&
        strcmp(argv[first - 1], "--") != 0)
        return command_misuse(command,
                              "-z takes its level without a space: write -z%s or --compression-level=%s",
                              argv[first], argv[first]);
    const char *conflict = find_conflict(request);
    return conflict ? command_misuse(command, "%s", conflict) : STATUS_CONTINUE;
}

void record_request_free(struct record_request *request)
{
    VEC_FREE(&request->options.pids);
    VEC_FREE(&request->options.tids);
    VEC_FREE(&request->options.events);
    bitset_free(&request->options.cpus);
}

static void print_and_free(char *text, FILE *out)
{
    fputs(text, out);
    free(text);
}

static int dry_run(const struct record_request *request, struct notes *notes)
{
    struct error error = { 0 };
    CLEANUP(plan_free) struct plan plan;
    if (!plan_make(&plan, &request->options, &error))
        return command_fail(&error);
    plan_report(&plan, notes);
    command_print_notes(notes, request->verbose, request->quiet);
    print_and_free(describe_plan(&plan), stdout);
    return STATUS_DONE;
}

static void print_summary(const char *path, const struct record_result *result)
{
    AUTO_FREE char *name = text_printable(path);
    fprintf(stderr, "c2c: recorded %" PRIu64 " sample%s in %s (%.1f MB)\n", result->counts.samples,
            text_plural(result->counts.samples), name, (double)result->bytes / 1e6);
}

void record_announce(const char *message)
{
    fprintf(stderr, "c2c: warning: %s\n", message);
}

struct record_outcome record_perform(const struct record_request *request, struct destination *destination)
{
    struct record_outcome outcome = { 0 };
    CLEANUP(notes_free) struct notes notes = { 0 };
    if (request->list_events)
        print_and_free(describe_events(&request->options), stdout);
    else if (request->dry_run)
        outcome.status = dry_run(request, &notes);
    if (request->list_events || request->dry_run)
        return outcome;

    struct error error = { 0 };
    destination->holds_code_log = request->options.one_file;
    struct recorder *recorder = recorder_open(&request->options, destination, &notes, &error);
    if (!recorder) {
        outcome.status = command_fail(&error);
        return outcome;
    }
    command_print_notes(&notes, request->verbose, request->quiet);
    if (request->verbose)
        print_and_free(describe_plan(recorder_plan(recorder)), stderr);
    struct record_result result;
    bool succeeded = recorder_run(recorder, record_announce, &result, &error);
    command_print_notes(&notes, request->verbose, request->quiet);
    if (succeeded && result.command_status && !request->quiet)
        fprintf(stderr, "c2c: note: the command ended with status %d\n", result.command_status);
    if (!succeeded)
        outcome.status = command_fail(&error);
    else if (!request->quiet)
        print_summary(destination->name, &result);
    recorder_close(recorder);
    outcome.recorded = result.recorded;
    outcome.interrupted = result.interrupted;
    outcome.cpu_time = result.cpu_time;
    if (result.command_status)
        outcome.status = result.command_status;
    return outcome;
}

static int record_main(int argc, char **argv)
{
    CLEANUP(record_request_free) struct record_request request = { 0 };
    const struct option_group groups[] = { record_options(&request),
                                           { "", perf_specs, set_option, &request } };
    int status = record_parse(&record_command, groups, ARRAY_SIZE(groups), argc, argv, &request);
    CLEANUP(destination_free) struct destination destination = { 0 };
    return status != STATUS_CONTINUE ? status : record_perform(&request, &destination).status;
}

const struct command record_command = {
    .name = "record",
    .summary = "sample a program's memory accesses into a perf.data",
    .arguments = "[options] [--] [COMMAND...]",
    .description =
        "Samples memory accesses with the best sampler this machine has: Intel PEBS, AMD IBS, POWER,\n"
        "Arm SPE, or else a timer. New threads and child processes are followed. With -p, -t, -a or -C,\n"
        "a command only says for how long; without one, Ctrl-C ends the recording.\n",
    .examples = "  c2c record -- ./app --threads 8     record a program\n"
                "  c2c record -p 1234 --duration 10    ten seconds of a running process\n"
                "  c2c record -ag sleep 3              the whole machine, with callers\n"
                "  c2c record -e list                  the samplers here, and how to get the others\n",
    .runs_program = true,
    .main = record_main,
};
