#include "cli/commands.h"
#include "cli/input.h"
#include "view/accesses.h"

#include <unistd.h>

enum {
    OPTION_STATS,
    OPTION_FORMAT,
};

struct dump {
    struct input input;
    enum access_format format;
    bool stats;
};

static const struct option_spec specs[] = {
    { OPTION_FORMAT, 0, "format", "FORMAT", "text (the default), csv or jsonl" },
    { OPTION_STATS, 0, "stats", NULL, "count the records of any perf.data by type, instead" },
    { 0 },
};

static bool set_option(void *context, int id, const char *value, struct error *error)
{
    static const char *const formats[] = {
        [ACCESS_FORMAT_TEXT] = "text",
        [ACCESS_FORMAT_CSV] = "csv",
        [ACCESS_FORMAT_JSONL] = "jsonl",
    };
    struct dump *dump = context;
    if (id == OPTION_STATS)
        return dump->stats = true;
    for (dump->format = 0; dump->format < ARRAY_SIZE(formats); dump->format++)
        if (strcmp(value, formats[dump->format]) == 0)
            return true;
    return error_set(error, "choose text, csv or jsonl");
}

static bool print_stats(struct input *input, struct error *error)
{
    struct recording *recording = recording_open(input_path(input), &input->notes, NULL, error);
    if (!recording)
        return false;
    input_flush(input);
    accesses_print_record_counts(stdout, recording);
    recording_close(recording);
    return true;
}

static bool print_accesses(struct dump *dump, struct error *error)
{
    struct trace *trace = input_open(&dump->input, input_path(&dump->input), error);
    if (!trace)
        return false;
    input_flush(&dump->input);
    if (isatty(STDOUT_FILENO))
        dump->input.options.progress.update = NULL;
    bool done = trace_require_addresses(trace, error) && accesses_print(stdout, trace, dump->format, error);
    trace_close(trace);
    return done;
}

static int run(struct dump *dump)
{
    if (dump->stats && dump->format != ACCESS_FORMAT_TEXT)
        return command_misuse(&dump_command, "--stats prints only text");
    if (dump->stats && !filter_is_empty(&dump->input.options.filter))
        return command_misuse(&dump_command, "--stats counts all records, so it takes no filter");
    struct error error;
    bool done = dump->stats ? print_stats(&dump->input, &error) : print_accesses(dump, &error);
    input_flush(&dump->input);
    return done ? STATUS_DONE : command_fail(&error);
}

static int dump_main(int argc, char **argv)
{
    struct dump dump = { 0 };
    const struct option_group groups[] = {
        { "Output", specs, set_option, &dump },
        input_selection_options(&dump.input),
        input_reading_options(&dump.input),
    };
    int status = command_parse(&dump_command, groups, ARRAY_SIZE(groups), argc, argv, NULL);
    if (status == STATUS_CONTINUE)
        status = run(&dump);
    input_free(&dump.input);
    return status;
}

const struct command dump_command = {
    .name = "dump",
    .summary = "print every decoded access, or count a recording's records",
    .arguments = "[options]",
    .description =
        "Prints one access a line, in the file's order: time, thread name, pid/tid, CPU, operation, "
        "address,\n"
        "size, physical address, data source, cost, how the address is known, code address, symbol and\n"
        "object. What the sampler does not tell is `-`. The cost is a latency in cycles, or for the timer\n"
        "CPU time in ns.\n",
    .examples = "  c2c dump --tid 4711 | sort -n          one thread's accesses, in order of time\n"
                "  c2c dump --format csv > accesses.csv   for a database\n"
                "  c2c dump --stats -i other.data         what any perf.data holds\n",
    .main = dump_main,
};
