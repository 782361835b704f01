/* Any bytes as a recording and its code log, decoded and explained. They begin with the recording's length.
 */
#include "fuzz.h"

#include "diagnose/diagnose.h"
#include "target/jit_format.h"
#include "view/findings/text.h"

enum {
    TOKEN = 7 /* as in tests/support/code_log.py */
};

static void explain(struct trace *trace)
{
    CLEANUP(explanation_free) struct explanation explanation = { 0 };
    if (!diagnose(&explanation, trace, &(struct explain_options){ 0 }, &(struct error){ 0 }))
        return;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    findings_print(out, &explanation, (struct text_style){ .layout = true });
    fclose(out);
    REQUIRE(!memchr(text, '\033', size));
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size, false);
    uint64_t length = cursor_u64(&input);
    const uint8_t *records = cursor_take(&input, length, 1);
    if (input.overrun)
        return 0;
    struct memory_file recording = memory_file_new(), log = memory_file_new();
    memory_file_append(&recording, records, length);
    memory_file_append(&log, &(struct jit_header){ JIT_MAGIC, JIT_VERSION, TOKEN },
                       sizeof(struct jit_header));
    memory_file_append(&log, input.at, cursor_left(&input));

    struct trace_options options = {
        .path = recording.path, .held_sides[SIDE_FILE_JIT] = log.path, .jobs = 1, .symbols.symfs = "."
    };
    CLEANUP(notes_free) struct notes notes = { 0 };
    struct trace *trace = trace_open(&options, &notes, &(struct error){ 0 });
    if (trace)
        explain(trace);
    trace_close(trace);
    file_close(&recording.fd);
    file_close(&log.fd);
    return 0;
}
