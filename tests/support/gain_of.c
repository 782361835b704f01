/* What --gain makes of recordings that a test wrote: `gain_of AT_ONCE ONE_CPU`. The first also stands for the
 * recorded run. Prints its findings as JSON, with their gain or the reason why there is none. */
#include "compare/same_work.h"
#include "decode/trace.h"
#include "diagnose/diagnose.h"
#include "findings/json.h"

int main(int argc, char **argv)
{
    CLEANUP(notes_free) struct notes notes = { 0 };
    CLEANUP(explanation_free) struct explanation explanation = { 0 };
    struct timing_pair pair = { 0 };
    struct error error;
    AUTO_TRACE struct trace *at_once = trace_open(&(struct trace_options){ argv[1] }, &notes, &error);
    AUTO_TRACE struct trace *one_cpu = trace_open(&(struct trace_options){ argv[2] }, &notes, &error);
    if (!at_once || !one_cpu || !diagnose(&explanation, at_once, &EXPLAIN_DEFAULTS, &error) ||
        !timing_read(&pair.at_once, at_once, 0, &explanation, &error) ||
        !timing_read(&pair.one_cpu, one_cpu, 0, &explanation, &error)) {
        fprintf(stderr, "%s\n", error.cause);
        return 1;
    }
    if (same_work_check_pair(&pair, false, &error) && same_work_check_all(&explanation, &pair, 1, &error))
        gain_work_out(&explanation, &pair, 1);
    else
        explanation.gain_reason = arena_strdup(&explanation.arena, error.cause);
    findings_print_json(stdout, &explanation);
    timing_free(&pair.at_once);
    timing_free(&pair.one_cpu);
}
