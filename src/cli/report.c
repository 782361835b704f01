#include "cli/commands.h"
#include "cli/input.h"
#include "cli/load.h"
#include "diagnose/diagnose.h"
#include "target/jit.h"
#include "view/browser/browser.h"
#include "view/findings/text.h"
#include "view/report/tables.h"

#include <unistd.h>

enum option_id {
    DISPLAY,
    COALESCE,
    SHOW_ALL,
    DOUBLE_LINES,
    PHYS,
    STDIO,
    STATS,
    FUNCTION,
    NODE_INFO,
    FIELDS,
    SORT,
    FULL_SYMBOLS,
    NO_SOURCE,
    CALL_GRAPH,
    NO_CALL_GRAPH,
    STITCH_LBR,
    DISASSEMBLER_STYLE,
    OBJDUMP,
};

struct request {
    struct input input;
    struct report_options options;
    struct table_style style;
    const char *grouping;
    bool stdio, list_keys;
    bool bare_call_graph; /* its value may be the next word, as perf allows */
};

struct word {
    const char *name;
    int value;
};

static const struct option_spec line_specs[] = {
    { DISPLAY, 'd', "display", "SNOOPS",
      "choose and order lines by tot, lcl or rmt HITMs, or by peer snoops (default: tot; peer for AArch64)" },
    { COALESCE, 'c', "coalesce", "KEYS",
      "tell a line's rows apart by pid, tid, iaddr, dso (default: iaddr)" },
    { SHOW_ALL, 0, "show-all", NULL, "every sampled line, not only those with 0.1% of the snoops" },
    { DOUBLE_LINES, 0, "double-cl", NULL, "take each aligned pair of lines as one, as prefetchers do" },
    { PHYS, 0, "phys", NULL, "tell lines apart by physical address" },
    { 0 },
};

static const struct option_spec output_specs[] = {
    { STDIO, 0, "stdio", NULL, "print the tables even on a terminal" },
    { STATS, 0, "stats", NULL, "print only the totals" },
    { FUNCTION, 0, "function", NULL, "print the lines by the functions that read and write them" },
    { NODE_INFO, 'N', "node-info", NULL, "each node's share of a row; twice for its CPUs" },
    { FIELDS, 0, "fields", "KEYS", "the columns of the line table; `list` prints the keys" },
    { SORT, 0, "sort", "KEY", "order the lines that are shown by a column" },
    { FULL_SYMBOLS, 0, "full-symbols", NULL, "do not cut symbols and source lines at 30 columns" },
    { NO_SOURCE, 0, "no-source", NULL, "leave out source lines" },
    { CALL_GRAPH, 'g', "call-graph", "[ORDER]", "callee (as without -g), caller (as with -g alone) or none" },
    { NO_CALL_GRAPH, 0, "no-call-graph", NULL, NULL },
    { STITCH_LBR, 0, "stitch-lbr", NULL, "accepted as in perf, with no effect" },
    { DISASSEMBLER_STYLE, 'M', "disassembler-style", "STYLE", "the same" },
    { OBJDUMP, 0, "objdump", "PATH", "the same" },
    { 0 },
};

static const struct word displays[] = {
    { "tot", DISPLAY_TOTAL },
    { "lcl", DISPLAY_LOCAL },
    { "rmt", DISPLAY_REMOTE },
    { "peer", DISPLAY_PEER },
    { 0 },
};

static const struct word coalesce_keys[] = {
    { "pid", COALESCE_PID },    { "tid", COALESCE_TID }, { "iaddr", COALESCE_CODE },
    { "dso", COALESCE_OBJECT }, { "offset", 0 },         { 0 },
};

enum {
    CALLS_AS_EVER = -1,
    CALLS_OTHER_STYLE = -2,
};

static const struct word call_graph_words[] = {
    { "callee", CALLS_CALLEE_FIRST }, { "caller", CALLS_CALLER_FIRST }, { "none", CALLS_NONE },
    { "graph", CALLS_AS_EVER },       { "function", CALLS_AS_EVER },    { "percent", CALLS_AS_EVER },
    { "flat", CALLS_OTHER_STYLE },    { "fractal", CALLS_OTHER_STYLE }, { "folded", CALLS_OTHER_STYLE },
    { "address", CALLS_OTHER_STYLE }, { "srcline", CALLS_OTHER_STYLE }, { "branch", CALLS_OTHER_STYLE },
    { "period", CALLS_OTHER_STYLE },  { "count", CALLS_OTHER_STYLE },   { 0 },
};

static const struct word *find_word(const struct word *words, const char *name)
{
    while (words->name && strcmp(words->name, name) != 0)
        words++;
    return words->name ? words : NULL;
}

static bool has_no_effect(struct request *request, const char *option, const char *value)
{
    notes_add(&request->input.notes, NOTE_WARNING, "%s%s has no effect", option, value);
    return true;
}

static bool take_coalesce_key(struct request *request, const char *key, struct error *error)
{
    const struct word *word = find_word(coalesce_keys, key);
    if (!word)
        return error_set(error, "'%s' is none of pid, tid, iaddr and dso", key);
    request->options.coalesce |= word->value;
    return true;
}

static bool take_field(struct request *request, const char *key, struct error *error)
{
    const struct column *column = column_named(key);
    return (column && column->help) ||
           error_set(error, "'%s' is no column; `--fields list` prints them", key);
}

static bool take_call_graph_word(struct request *request, const char *name, struct error *error)
{
    const struct word *word = find_word(call_graph_words, name);
    double limit;
    if (!word && !text_to_double(name, 0, UINT32_MAX, &limit))
        return error_set(error, "'%s' is none of callee, caller and none", name);
    if (word ? word->value == CALLS_OTHER_STYLE : limit > 0)
        return has_no_effect(request, "the call graph's setting ", name);
    if (word && word->value != CALLS_AS_EVER && request->options.call_order != CALLS_NONE)
        request->options.call_order = word->value;
    return true;
}

static bool take_list(struct request *request, const char *list,
                      bool (*take)(struct request *, const char *, struct error *), struct error *error)
{
    AUTO_FREE char *copy = xstrdup(list);
    char *rest = copy;
    for (const char *item; (item = strsep(&rest, ","));)
        if (!take(request, item, error))
            return false;
    return true;
}

static bool set_call_graph(struct request *request, const char *value, struct error *error)
{
    request->bare_call_graph = !value;
    request->options.call_order = value ? CALLS_CALLEE_FIRST : CALLS_CALLER_FIRST;
    return !value || take_list(request, value, take_call_graph_word, error);
}

static bool set_option(void *context, int id, const char *value, struct error *error)
{
    struct request *request = context;
    struct report_options *options = &request->options;
    const struct word *word;
    switch ((enum option_id)id) {
    case DISPLAY:
        if (!(word = find_word(displays, value)))
            return error_set(error, "choose tot, lcl, rmt or peer");
        options->display = word->value;
        break;
    case COALESCE:
        request->grouping = value;
        options->coalesce = 0;
        return take_list(request, value, take_coalesce_key, error);
    case SHOW_ALL:
        return options->show_all = true;
    case DOUBLE_LINES:
        return options->double_lines = true;
    case PHYS:
        return options->by_phys = true;
    case STDIO:
        return request->stdio = true;
    case STATS:
        return request->stdio = options->totals_only = true;
    case FUNCTION:
        return request->stdio = request->style.by_function = true;
    case NODE_INFO:
        request->style.nodes = MIN(request->style.nodes + 1, NODES_WITH_CPUS);
        break;
    case FIELDS:
        request->style.fields = value;
        request->list_keys = strcmp(value, "list") == 0;
        return request->list_keys || take_list(request, value, take_field, error);
    case SORT:
        request->style.sort_by = column_named(value);
        return take_field(request, value, error);
    case FULL_SYMBOLS:
        return request->style.full_symbols = true;
    case NO_SOURCE:
        options->source_lines = false;
        break;
    case CALL_GRAPH:
        return set_call_graph(request, value, error);
    case NO_CALL_GRAPH:
        return set_call_graph(request, "none", error);
    case STITCH_LBR:
        return has_no_effect(request, "--stitch-lbr", "");
    case DISASSEMBLER_STYLE:
        return has_no_effect(request, "--disassembler-style", "");
    case OBJDUMP:
        return has_no_effect(request, "--objdump", "");
    }
    return true;
}

static bool explain(struct explanation *explanation, struct trace *trace, const struct report *report,
                    struct error *error)
{
    struct explain_options options = EXPLAIN_DEFAULTS;
    options.double_lines = report && report->options.double_lines;
    return diagnose(explanation, trace, &options, error);
}

static bool print_findings(struct request *request, struct trace *trace, const struct report *report,
                           struct error *error)
{
    CLEANUP(explanation_free) struct explanation explanation = { 0 };
    if (!explain(&explanation, trace, report, error))
        return false;
    input_flush(&request->input);
    if (report)
        putchar('\n');
    findings_print(stdout, &explanation, (struct text_style){ .colour = request->style.colour });
    return true;
}

static bool show(struct request *request, struct trace *trace, struct error *error)
{
    bool browse = !request->stdio && browser_is_possible(), has_tables = trace->sampler.snoop_words;
    if (!trace_require_addresses(trace, error))
        return false;
    /* JMH runs `perf c2c report --stats`, and then deletes the recording. */
    bool adds_findings = !browse && request->options.totals_only && jit_has_jvm(trace->target);
    if (!has_tables && !browse && !adds_findings) {
        error_set(error, "%s: the %s sees no snoops, which these tables count", trace->recording->name,
                  trace->sampler.name);
        return error_hint(error, "`c2c explain -i %s` says which lines are contended",
                          input_path(&request->input));
    }
    request->options.node_shares = browse || request->style.nodes == NODES_WITH_SHARES;
    request->style.colour = command_wants_colour(STDOUT_FILENO);
    struct report *report = has_tables ? report_build(trace, &request->options, error) : NULL;
    if (has_tables && !report)
        return false;
    input_flush(&request->input);
    bool done = !browse || browser_run(trace, report, request->style, explain, error);
    if (!browse && report)
        tables_print(stdout, report, &request->style, request->grouping);
    if (adds_findings)
        done = print_findings(request, trace, report, error);
    report_free(report);
    return done;
}

static bool browse_saved(struct request *request, const char *path, struct error *error)
{
    CLEANUP(explanation_free) struct explanation explanation = { 0 };
    struct explain_options options = { .double_lines = request->options.double_lines };
    return load_findings(&explanation, &request->input, path, &options, error) &&
           browser_run_saved(&explanation, command_wants_colour(STDOUT_FILENO), error);
}

static bool show_input(struct request *request, struct error *error)
{
    const char *path = input_path(&request->input);
    if (!request->stdio && browser_is_possible() && load_is_saved(path))
        return browse_saved(request, path, error);
    AUTO_TRACE struct trace *trace = input_open(&request->input, path, error);
    return trace && show(request, trace, error);
}

static int parse(struct request *request, int argc, char **argv)
{
    const struct option_group groups[] = {
        { "Lines", line_specs, set_option, request },
        { "Output", output_specs, set_option, request },
        input_selection_options(&request->input),
        input_reading_options(&request->input),
    };
    int word;
    int status = command_parse(&report_command, groups, ARRAY_SIZE(groups), argc, argv, &word);
    if (status != STATUS_CONTINUE)
        return status;
    struct error error;
    if (word < argc && request->bare_call_graph && !set_call_graph(request, argv[word++], &error))
        return command_misuse(&report_command, "--call-graph: %s", error.cause);
    if (word < argc)
        return command_reject_word(&report_command, argv[word]);
    if (request->style.by_function && request->options.totals_only)
        return command_misuse(&report_command, "--stats and --function cannot be used together");
    if (request->style.by_function && !(request->options.coalesce & COALESCE_CODE))
        return command_misuse(&report_command, "--function requires iaddr in --coalesce");
    if (request->style.by_function) {
        request->options.source_lines = false;
        request->options.call_order = CALLS_NONE;
    }
    if (!request->list_keys)
        return STATUS_CONTINUE;
    tables_print_keys(stdout);
    return STATUS_DONE;
}

static int report_main(int argc, char **argv)
{
    struct request request = { .options = { .coalesce = COALESCE_CODE, .source_lines = true },
                               .grouping = "iaddr" };
    int status = parse(&request, argc, argv);
    if (status == STATUS_CONTINUE) {
        struct error error;
        request.input.options.keeps_distorted = true;
        request.input.options.tallies_snoops = !request.options.by_phys;
        input_note_unread(&request.input);
        bool done = show_input(&request, &error);
        input_flush(&request.input);
        status = done ? STATUS_DONE : command_fail(&error);
    }
    input_free(&request.input);
    return status;
}

const struct command report_command = {
    .name = "report",
    .summary = "the tables of `perf c2c report`, printed or in a terminal browser",
    .arguments = "[options]",
    .description =
        "Lists the cache lines whose loads most often came from another core's cache, and for each the\n"
        "offsets and code that use it, with the labels and numbers of `perf c2c report`. On a terminal it\n"
        "opens a browser, where ? lists the keys. The browser also opens findings that were saved as JSON.\n",
    .examples = "  c2c report                              browse perf.data\n"
                "  c2c report --stdio -c tid,iaddr -NN     print the tables, by thread and with CPU lists\n"
                "  c2c report --stdio --fields dcacheline,rmt_hitm,percent_ldmiss --sort percent_ldmiss\n"
                "  ssh host cat perf.data | c2c report -i - --stats\n",
    .main = report_main,
};
