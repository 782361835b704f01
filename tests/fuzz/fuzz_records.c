/* Any bytes as the records of a pipe, through every decoder, threads and mappings, to a printed report and
 * findings. */
#include "fuzz.h"

#include "base/bounds.h"
#include "diagnose/diagnose.h"
#include "findings/json.h"
#include "view/dump/accesses.h"
#include "view/findings/text.h"
#include "view/report/tables.h"

static void check_access(const struct trace *trace, struct resolver *resolver, const struct access *access)
{
    REQUIRE(access->event < trace->recording->events.count);
    REQUIRE(access->cpu >= -1 && access->cpu < MAX_CPUS && access->chain_length <= MAX_CHAIN_DEPTH);
    struct memory_key key;
    const struct mapping *mapping = resolver_memory(resolver, access->pid, access->addr, access->time, &key);
    REQUIRE(!mapping || (access->addr >= mapping->start && access->addr < mapping->end));
    for (uint32_t i = 0; i < access->chain_length; i++)
        resolver_place(resolver, access->pid, access->chain[i], access->time);
    const char *name = target_thread_name(trace->target, access->tid, access->time);
    REQUIRE(!name || !strchr(name, '\033'));
    int position = target_cpu_node(trace->target, access->cpu);
    REQUIRE(position < 0 || target_node_id(trace->target, position) < MAX_NODES);
    REQUIRE(target_memory_node(trace->target, access->phys) < MAX_NODES);
}

static bool check_accesses(void *context, unsigned worker, struct resolver *resolver,
                           const struct access *accesses, size_t count)
{
    FILE *out = fopen("/dev/null", "w");
    REQUIRE(out);
    for (size_t i = 0; i < count; i++) {
        check_access(context, resolver, &accesses[i]);
        accesses_print_one(out, ACCESS_FORMAT_TEXT, context, resolver, &accesses[i]);
    }
    fclose(out);
    return true;
}

static bool check_burst(void *context, struct resolver *resolver, const struct burst *burst)
{
    REQUIRE(burst->begin < burst->end && burst->word_count && burst->thread_count);
    for (size_t i = 0; i < burst->hit_count; i++)
        REQUIRE(burst->hits[i].size && burst->hits[i].time <= burst->end &&
                burst->hits[i].time >= (i ? burst->hits[i - 1].time : burst->begin));
    return check_accesses(context, 0, resolver, burst->hits, burst->hit_count);
}

static void print_all(struct trace *trace, size_t variant)
{
    struct error error;
    struct report_options options = { .display = variant % DISPLAY_COUNT,
                                      .coalesce = variant >> 3 & 15,
                                      .show_all = variant >> 7 & 1,
                                      .by_phys = variant % 7 == 0 };
    FILE *out = fopen("/dev/null", "w");
    REQUIRE(out);
    struct report *report = report_build(trace, &options, &error);
    if (report) {
        tables_print(out, report, &(struct table_style){ .nodes = variant % 3 }, "iaddr");
        report_free(report);
    }
    CLEANUP(explanation_free) struct explanation explanation = { 0 };
    if (diagnose(&explanation, trace, &(struct explain_options){ .double_lines = variant % 5 == 0 },
                 &error)) {
        findings_print(out, &explanation, (struct text_style){ .layout = true });
        findings_print_json(out, &explanation);
    }
    fclose(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint64_t header[] = { PERFDATA_MAGIC, PERFDATA_PIPE_HEADER_SIZE };
    struct memory_file file = memory_file_new();
    memory_file_append(&file, header, sizeof header);
    memory_file_append(&file, data, size);

    /* scripts/fuzz runs this in an empty directory, so the paths of an input lead nowhere. */
    struct trace_options options = { .path = file.path, .jobs = 1, .symbols.symfs = "." };
    CLEANUP(notes_free) struct notes notes = { 0 };
    struct error error;
    struct trace *trace = trace_open(&options, &notes, &error);
    if (trace) {
        REQUIRE(trace_scan(trace, &(struct scan){ "", check_accesses, trace, .chains = true }, &error));
        REQUIRE(bursts_scan(trace, &(struct burst_scan){ check_burst, trace, .chains = true }, &error));
        print_all(trace, size);
    }
    trace_close(trace);
    file_close(&file.fd);
    return 0;
}
