#include "base/bounds.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "decode/spe/machine.h"
#include "view/dump/accesses.h"
#include "view/dump/packets.h"

#include <errno.h>
#include <unistd.h>

enum {
    OPTION_HITS,
    OPTION_STATS,
    OPTION_PACKETS,
    OPTION_RAW_SPE,
    OPTION_FORMAT,
};

struct dump {
    struct input input;
    enum access_format format;
    bool hits, stats, packets, raw_spe;
    const struct trace *trace;
    uint64_t printed;
};

static const struct option_spec specs[] = {
    { OPTION_FORMAT, 0, "format", "FORMAT", "text (the default), csv or jsonl" },
    { OPTION_HITS, 0, "hits", NULL, "print what the watchpoints saw instead, burst by burst" },
    { OPTION_STATS, 0, "stats", NULL, "count the records of any perf.data by type, instead" },
    { OPTION_PACKETS, 0, "packets", NULL, "print the Arm SPE packets instead, as `perf report -D` does" },
    { OPTION_RAW_SPE, 0, "raw-spe", NULL, "the same, from a file of bare SPE packets" },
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
    if (id == OPTION_HITS)
        return dump->hits = true;
    if (id == OPTION_STATS)
        return dump->stats = true;
    if (id == OPTION_PACKETS)
        return dump->packets = true;
    if (id == OPTION_RAW_SPE)
        return dump->packets = dump->raw_spe = true;
    for (dump->format = 0; dump->format < ARRAY_SIZE(formats); dump->format++)
        if (strcmp(value, formats[dump->format]) == 0)
            return true;
    return error_set(error, "choose text, csv or jsonl");
}

static bool print_bare_packets(const char *path, struct error *error)
{
    AUTO_CLOSE int fd = input_open_bytes(path);
    size_t size;
    AUTO_FREE char *bytes = fd < 0 ? NULL : file_read_rest(fd, MAX_BARE_SPE_BYTES, &size);
    if (!bytes || !size) {
        error_set(error, "%s: %s", path, bytes ? "the file is empty" : strerror(errno));
        return error_hint(error, "name a file of SPE packets, of at most %d MiB", MAX_BARE_SPE_BYTES >> 20);
    }
    if (recording_has_magic(bytes, size)) {
        error_set(error, "%s: this is a perf.data recording, not a bare SPE buffer", path);
        return error_hint(error, "leave out --raw-spe, and use --packets");
    }
    packets_print(stdout, cursor_over(bytes, size, false), 0, 0);
    return true;
}

static bool print_packets(const struct recording *recording, struct error *error)
{
    if (!recording_spe_info(recording)) {
        error_set(error, "%s: it holds no Arm SPE data", recording->name);
        return error_hint(error, "leave out --packets to see its samples");
    }
    CLEANUP(spe_machine_free) struct spe_machine machine;
    struct read_buffer buffer = { 0 };
    bool ok = spe_machine_read(&machine, recording, error);
    VEC_EACH(aux, &recording->aux_buffers) {
        struct cursor bytes;
        ok = ok && recording_read(recording, aux->bytes, &buffer, &bytes, error);
        if (!ok || ferror(stdout))
            break;
        packets_print_heading(stdout, aux, aux == recording->aux_buffers.items);
        packets_print(stdout, bytes, aux->stream_offset, spe_machine_core(&machine, aux->cpu)->midr);
    }
    free(buffer.bytes);
    return ok;
}

static bool print_undecoded(struct dump *dump, struct error *error)
{
    struct input *input = &dump->input;
    if (dump->raw_spe)
        return print_bare_packets(input_path(input), error);
    struct recording *recording = recording_open(
        input_path(input), input_path(input), trace_jobs(&input->options), &input->notes, NULL, NULL, error);
    if (!recording)
        return false;
    input_flush(input);
    if (dump->stats)
        accesses_print_record_counts(stdout, recording);
    bool done = dump->stats || print_packets(recording, error);
    recording_close(recording);
    return done;
}

static bool print_batch(void *context, unsigned worker, struct resolver *resolver,
                        const struct access *accesses, size_t count)
{
    struct dump *dump = context;
    dump->printed += count;
    for (size_t i = 0; i < count; i++)
        accesses_print_one(stdout, dump->format, dump->trace, resolver, &accesses[i]);
    return !ferror(stdout);
}

static bool print_burst(void *context, struct resolver *resolver, const struct burst *burst)
{
    struct dump *dump = context;
    dump->printed++;
    accesses_print_burst(stdout, dump->format, dump->trace, resolver, burst);
    return !ferror(stdout);
}

static bool print_accesses(struct dump *dump, struct error *error)
{
    AUTO_TRACE struct trace *trace = input_open(&dump->input, input_path(&dump->input), error);
    if (!trace)
        return false;
    struct progress progress = dump->input.options.progress;
    input_flush(&dump->input);
    if (!isatty(STDOUT_FILENO))
        dump->input.options.progress = progress;
    if (!trace_require_addresses(trace, error))
        return false;
    dump->trace = trace;
    accesses_print_heading(stdout, dump->format);
    if (dump->hits
            ? !bursts_scan(trace, &(struct burst_scan){ print_burst, dump }, error)
            : !trace_scan(trace, &(struct scan){ "decoding", print_batch, dump, .in_order = true }, error))
        return false;
    if (!dump->printed)
        notes_add(&dump->input.notes, NOTE_WARNING, "%s: no %s %s", trace->recording->name,
                  dump->hits ? "bursts" : "samples",
                  filter_is_empty(&dump->input.options.filter) ? "were recorded" : "pass the filters");
    return true;
}

static int run(struct dump *dump)
{
    const char *undecoded = dump->stats ? "--stats" : dump->packets ? "--packets" : NULL;
    if (dump->stats && dump->packets)
        return command_misuse(&dump_command, "choose either --stats or the packets");
    if (undecoded && dump->hits)
        return command_misuse(&dump_command, "choose either --hits or %s", undecoded);
    if (undecoded && dump->format != ACCESS_FORMAT_TEXT)
        return command_misuse(&dump_command, "%s prints only text", undecoded);
    if (undecoded && !filter_is_empty(&dump->input.options.filter))
        return command_misuse(&dump_command, "%s covers the whole file, so it takes no filter", undecoded);
    struct error error;
    input_note_unread(&dump->input);
    bool done = undecoded ? print_undecoded(dump, &error) : print_accesses(dump, &error);
    input_flush(&dump->input);
    return done ? STATUS_DONE : command_fail(&error);
}

static int dump_main(int argc, char **argv)
{
    struct dump dump = { .input.options.keeps_distorted = true };
    const struct option_group groups[] = {
        { "Output", specs, set_option, &dump },
        input_selection_options(&dump.input),
        input_reading_options(&dump.input),
    };
    int word = argc;
    int status = command_parse(&dump_command, groups, ARRAY_SIZE(groups), argc, argv, &word);
    if (dump.raw_spe && word < argc)
        VEC_PUSH(&dump.input.paths, argv[word++]);
    if (status == STATUS_CONTINUE)
        status = word < argc ? command_reject_word(&dump_command, argv[word]) : run(&dump);
    input_free(&dump.input);
    return status;
}

const struct command dump_command = {
    .name = "dump",
    .summary = "print every decoded access or SPE packet, or count a recording's records",
    .arguments = "[options]",
    .description =
        "Prints one access a line, in the file's order: time, thread name, pid/tid, CPU, operation, "
        "address,\n"
        "size, physical address, data source, cost, how the address is known, code address, symbol and\n"
        "object. What the sampler does not tell is `-`. The cost is a latency in cycles, or for the timer\n"
        "CPU time in ns.\n",
    .examples = "  c2c dump --tid 4711 | sort -n          one thread's accesses, in order of time\n"
                "  c2c dump --format csv > accesses.csv   for a database\n"
                "  c2c dump --stats -i other.data         what any perf.data holds\n"
                "  c2c dump --packets | less              the packets of an Arm SPE recording\n"
                "  c2c dump --raw-spe buffer.bin          those of a bare SPE buffer\n",
    .main = dump_main,
};
