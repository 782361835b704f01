#include "cli/gain.h"

#include "base/file.h"
#include "cli/commands.h"
#include "compare/same_work.h"
#include "record/recorder.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEFAULT_PAIRS = 3,
    ANY_CPU = -1,
    STATUS_INTERRUPTED = 128 + SIGINT,
};

static const struct option_spec specs[] = {
    { 0, 0, "gain", "[PAIRS]",
      "measure what each fix would save. This runs the command again and again: PAIRS times as it is, and as "
      "often on one CPU (default: 3)" },
    { 0 },
};

static bool set_option(void *context, int id, const char *value, struct error *error)
{
    struct gain_request *request = context;
    uint64_t pairs = DEFAULT_PAIRS;
    if (value && !text_to_u64(value, 1, MAX_GAIN_PAIRS, &pairs))
        return error_set(error, "expected a number of pairs from 1 to %d", MAX_GAIN_PAIRS);
    request->pairs = (unsigned)pairs;
    request->pairs_left_out = !value;
    return true;
}

struct option_group gain_options(struct gain_request *request)
{
    return (struct option_group){ "Gain", specs, set_option, request };
}

int gain_check(const struct gain_request *request)
{
    const struct record_options *options = &request->record->options;
    uint64_t number;
    if (!request->pairs)
        return STATUS_CONTINUE;
    if (!options->command || record_attaches(options) || options->all_cpus || bitset_count(&options->cpus))
        return command_misuse(&run_command,
                              "--gain runs the program itself: give a command, without -p, -t, -a or -C");
    if (options->duration_ms || options->delay_ms || !filter_is_empty(&request->input->options.filter))
        return command_misuse(&run_command,
                              "--gain compares whole runs, so it does not go with --duration, -D or filters");
    if (request->pairs_left_out && text_to_u64(options->command[0], 0, UINT64_MAX, &number))
        return command_misuse(&run_command, "--gain takes its number without a space: write --gain=%s",
                              options->command[0]);
    return STATUS_CONTINUE;
}

static bool check_ending(bool interrupted, int status, const char *when, struct error *reason)
{
    if (interrupted)
        return error_set(reason, "the command was interrupted");
    if (!status)
        return true;
    error_set(reason, "the command failed%s, with status %d", when, status);
    return error_hint(reason, "give one that succeeds each time");
}

/* The runs of one measurement. */
struct repeats {
    const struct gain_request *request;
    const struct explanation *explanation;
    bool interrupted;
    bool cut_short; /* the latest did not reach its usual end, so what it writes may be incomplete */
};

/* The samples go to a nameless file, so they may keep the registers whole, which shows who spins. */
static bool record_repeat(struct repeats *all, struct repeat *repeat, struct destination *destination,
                          struct record_result *result, struct error *reason)
{
    const struct gain_request *request = all->request;
    const struct record_options *first = &request->record->options;
    struct record_options options = { first->command,
                                      .sampler = SAMPLER_TIMER,
                                      .stack_bytes = sizeof(uint64_t),
                                      .data_pages = first->data_pages,
                                      .output = "the recording of a repeat",
                                      .no_cache = true,
                                      .no_watch = true,
                                      .repeat = repeat };
    AUTO_CLOSE int input = standard_input_again(&request->standard_input);
    AUTO_CLOSE int output = open("/dev/null", O_WRONLY | O_CLOEXEC);
    repeat->input = input;
    repeat->output = output;
    CLEANUP(notes_free) struct notes notes = { 0 };
    struct recorder *recorder = recorder_open(&options, destination, &notes, reason);
    if (!recorder)
        return false;
    bool recorded = recorder_run(recorder, record_announce, result, reason);
    recorder_close(recorder);
    all->interrupted |= result->interrupted || result->command_status == STATUS_INTERRUPTED;
    all->cut_short =
        all->interrupted || result->over_limit || (result->command_status && repeat->cpu != ANY_CPU);
    return recorded && check_ending(all->interrupted, result->over_limit ? 0 : result->command_status,
                                    repeat->cpu == ANY_CPU ? " when it ran again" : " on one CPU", reason);
}

static bool time_repeat(struct repeats *all, struct repeat repeat, struct timing *timing, bool *was_stopped,
                        struct error *reason)
{
    CLEANUP(destination_free) struct destination destination = { 0 };
    struct record_result result;
    if (!record_repeat(all, &repeat, &destination, &result, reason))
        return false;
    *was_stopped = result.over_limit;
    const struct trace_options *first = &all->request->input->options;
    CLEANUP(input_release)
    struct trace_options options = { destination.name, .symbols = first->symbols, .jobs = first->jobs };
    input_hold(&options, &destination);
    CLEANUP(notes_free) struct notes notes = { 0 };
    AUTO_TRACE struct trace *trace = trace_open(&options, &notes, reason);
    return trace && timing_read(timing, trace, result.cpu_time, all->explanation, reason);
}

/* A run that was crowded is made again, while there are `spare_runs`. */
static bool time_at_once(struct repeats *all, struct timing *timing, unsigned *spare_runs,
                         struct error *reason)
{
    for (bool stopped;; --*spare_runs) {
        if (!time_repeat(all, (struct repeat){ ANY_CPU }, timing, &stopped, reason) ||
            !same_work_check_at_once(timing, (double)all->request->first.cpu_time, reason))
            return false;
        if (!same_work_was_crowded(timing))
            return true;
        if (!*spare_runs)
            return error_set(reason, "%s", blindness_labels[BLIND_BUSY_MACHINE].words);
        timing_free(timing);
        *timing = (struct timing){ 0 };
    }
}

/* The one CPU is that which the command used most, so it is allowed, and of the kind that it runs on. */
static bool time_on_one_cpu(struct repeats *all, struct timing_pair *pair, struct error *reason)
{
    bool stopped;
    struct repeat confined = { pair->at_once.busiest_cpu, same_work_sample_limit(&pair->at_once) };
    return time_repeat(all, confined, &pair->one_cpu, &stopped, reason) &&
           same_work_check_pair(pair, stopped, reason);
}

static bool time_pairs(struct repeats *all, struct timing_pair *pairs, struct error *reason)
{
    const struct gain_request *request = all->request;
    if (!check_ending(request->first.interrupted, request->first.status, "", reason))
        return false;
    if (standard_input_is_spent(&request->standard_input)) {
        error_set(reason, "the command read its standard input, which can be read only once");
        return error_hint(reason, "redirect it from a file");
    }
    if (!same_work_check_first(all->explanation, reason))
        return false;
    unsigned spare_runs = request->pairs;
    for (unsigned i = 0; i < request->pairs; i++) {
        if (!request->record->quiet)
            fprintf(stderr, "c2c: measuring the gain: pair %u of %u\n", i + 1, request->pairs);
        if (!time_at_once(all, &pairs[i].at_once, &spare_runs, reason) ||
            !time_on_one_cpu(all, &pairs[i], reason))
            return false;
    }
    return same_work_check_all(all->explanation, pairs, request->pairs, reason);
}

static bool any_child_runs(void)
{
    siginfo_t info = { 0 };
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && !info.si_pid;
}

/* The command's files are left as a whole run leaves them: unless the user wants it to stop, or the run that
 * was cut short may still be writing them. */
static void end_with_whole_run(struct repeats *all)
{
    if (all->cut_short && !all->interrupted && !any_child_runs()) {
        if (!all->request->record->quiet)
            fprintf(stderr, "c2c: that run was cut short, so the command runs once more, as it is\n");
        CLEANUP(destination_free) struct destination destination = { 0 };
        struct record_result result;
        all->cut_short =
            !record_repeat(all, &(struct repeat){ ANY_CPU }, &destination, &result, &(struct error){ 0 });
    }
    if (all->cut_short)
        record_announce(
            "the command's last run was cut short, so the files that it writes may be incomplete");
}

int gain_measure(const struct gain_request *request, struct explanation *explanation)
{
    struct repeats all = { request, explanation };
    AUTO_FREE struct timing_pair *pairs = xcalloc(request->pairs, sizeof *pairs);
    struct error reason = { 0 };
    if (time_pairs(&all, pairs, &reason)) {
        gain_work_out(explanation, pairs, request->pairs);
    } else {
        AUTO_FREE char *words =
            xasprintf("%s%s%s", reason.cause, *reason.next_step ? "; " : "", reason.next_step);
        AUTO_FREE char *printable = text_printable(words);
        explanation->gain_reason = arena_strdup(&explanation->arena, printable);
    }
    for (unsigned i = 0; i < request->pairs; i++) {
        timing_free(&pairs[i].at_once);
        timing_free(&pairs[i].one_cpu);
    }
    end_with_whole_run(&all);
    return all.interrupted ? STATUS_INTERRUPTED : STATUS_DONE;
}
