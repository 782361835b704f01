#include "base/parallel.h"
#include "base/text.h"
#include "decode/decoder.h"
#include "target/jit.h"

#include <inttypes.h>
#include <stdatomic.h>

/* The first that accepts a recording decodes it. */
static const struct decoder *const decoders[] = {
    &spe_decoder,
    &timer_decoder,
    &pmu_decoder,
};

struct pass {
    struct trace *trace;
    const struct scan *scan;
    bool filtered;
    size_t piece_count;
    bool pieces_are_chunks, may_skip;
    struct audience audience;
    atomic_size_t next_piece;
    atomic_uint_fast64_t bad_samples, overhead_cost;
    atomic_bool stopped, failed;
    struct error *error; /* of the first worker that fails */
};

static void prefetch_mappings(const struct decode_worker *worker, size_t count)
{
    struct resolver_query queries[BATCH_SIZE];
    size_t used = 0;
    for (const struct access *access = worker->batch; access < worker->batch + count; access++)
        if (!used || (access->addr ^ queries[used - 1].addr) >> 12)
            queries[used++] = (struct resolver_query){ access->pid, access->addr, access->time };
    resolver_prefetch(worker->resolver, queries, used);
}

static void widen_times(struct time_range *times, const struct access *accesses, size_t count)
{
    struct time_range wide = *times;
    for (size_t i = 0; i < count; i++) {
        wide.first = MIN(wide.first, accesses[i].time);
        wide.last = MAX(wide.last, accesses[i].time);
    }
    *times = wide;
}

void decode_flush(struct decode_worker *worker)
{
    struct pass *pass = worker->pass;
    const struct trace *trace = pass->trace;
    size_t count = worker->batch_count;
    if (worker->times)
        widen_times(worker->times, worker->batch, count);
    if (pass->filtered)
        count = filter_apply(&trace->options->filter, trace->target, trace->span, worker->batch, count);
    if (trace->overhead.exists || trace->overhead.has_distorted) {
        uint64_t cost = 0;
        count = overhead_remove(&trace->overhead, worker->resolver, worker->batch, count, &cost);
        pass->overhead_cost += cost;
    }
    if (count && worker->resolver->has_large_space)
        prefetch_mappings(worker, count);
    if (count && !atomic_load_explicit(&pass->stopped, memory_order_relaxed) &&
        !pass->scan->visit(pass->scan->context, worker->index, worker->resolver, worker->batch, count))
        pass->stopped = true;
    worker->batch_count = worker->chain_used = 0;
}

static bool decode_piece(struct decode_worker *worker, size_t piece)
{
    const struct trace *trace = worker->trace;
    const struct scan *scan = worker->scan;
    if (worker->pass->may_skip && !scan->wants_times(scan->context, trace->piece_times[piece]))
        return true;
    if (!scan->learns_times)
        return trace->decoder->decode(worker, piece);
    struct time_range times = { UINT64_MAX, 0 };
    worker->times = &times;
    bool is_read = trace->decoder->decode(worker, piece);
    decode_flush(worker);
    worker->times = NULL;
    trace->piece_times[piece] = times;
    return is_read;
}

static void work(void *context, unsigned index)
{
    struct pass *pass = context;
    const struct trace *trace = pass->trace;
    AUTO_FREE struct decode_worker *worker = xcalloc(1, sizeof *worker);
    AUTO_FREE uint64_t *chain_words = xreallocarray(NULL, CHAIN_WORDS, sizeof *chain_words);
    worker->trace = trace;
    worker->scan = pass->scan;
    worker->index = index;
    worker->resolver = resolver_new(trace->target);
    worker->chain_words = chain_words;
    worker->pass = pass;

    for (size_t piece; !pass->stopped && (piece = pass->next_piece++) < pass->piece_count;) {
        if (index == 0)
            progress_update(&trace->options->progress, pass->scan->phase, piece, pass->piece_count);
        worker->chunk = (struct cursor){ 0 };
        if (!decode_piece(worker, piece)) {
            if (!atomic_exchange(&pass->failed, true))
                *pass->error = worker->error;
            pass->stopped = true;
        }
        if (pass->pieces_are_chunks)
            audience_tell(&pass->audience, trace->recording, piece, worker->chunk);
    }
    decode_flush(worker);
    pass->bad_samples += worker->bad_samples;
    resolver_free(worker->resolver);
    free(worker->buffer.bytes);
}

static bool run_pass(struct pass *pass)
{
    struct trace *trace = pass->trace;
    pass->piece_count = trace->decoder->piece_count(trace);
    pass->pieces_are_chunks = trace->decoder->piece_count == samples_piece_count;
    pass->audience = AUDIENCE_OF(pass->scan->listeners);
    pass->may_skip = pass->scan->wants_times && trace->piece_times &&
                     !(pass->pieces_are_chunks && audience_listens(&pass->audience));
    if (pass->scan->learns_times)
        trace->piece_times = xreallocarray(trace->piece_times, pass->piece_count, sizeof *trace->piece_times);
    parallel_run(pass->scan->in_order ? 1 : (unsigned)MIN(trace->jobs, pass->piece_count), work, pass);
    for (size_t i = 0; pass->scan->listeners && !pass->pieces_are_chunks && i < MOST_LISTENERS; i++)
        pass->failed =
            pass->failed || !listener_read(pass->scan->listeners[i], trace->recording, pass->error);
    return !pass->failed;
}

bool trace_scan_unfiltered(struct trace *trace, const struct scan *scan, struct error *error)
{
    return run_pass(&(struct pass){ .trace = trace, .scan = scan, .error = error });
}

bool trace_scan(struct trace *trace, const struct scan *scan, struct error *error)
{
    struct pass pass = { trace, scan, .filtered = trace->is_filtered, .error = error };
    if (!run_pass(&pass))
        return false;
    if (pass.stopped || pass.may_skip)
        return true;
    trace->overhead.cost = pass.overhead_cost;
    uint64_t bad = pass.bad_samples;
    if (bad)
        notes_add(trace->notes, NOTE_WARNING,
                  "%s: left out %" PRIu64 " sample%s that no event of the recording describes",
                  trace->recording->name, bad, text_plural(bad));
    if (trace->decoder->finish_pass)
        trace->decoder->finish_pass(trace);
    return true;
}

static bool widen_span(void *context, unsigned worker, struct resolver *resolver,
                       const struct access *accesses, size_t count)
{
    struct time_range *spans = context;
    widen_times(&spans[worker], accesses, count);
    return true;
}

static bool find_span(struct trace *trace, struct error *error)
{
    AUTO_FREE struct time_range *spans = xcalloc(trace->jobs, sizeof *spans);
    for (unsigned i = 0; i < trace->jobs; i++)
        spans[i].first = UINT64_MAX;
    if (!trace_scan_unfiltered(trace, &(struct scan){ "timing", widen_span, spans }, error))
        return false;
    trace->span = spans[0];
    for (unsigned i = 1; i < trace->jobs; i++) {
        trace->span.first = MIN(trace->span.first, spans[i].first);
        trace->span.last = MAX(trace->span.last, spans[i].last);
    }
    return true;
}

static unsigned choose_line_size(const struct trace *trace)
{
    if (trace->options->line_size)
        return trace->options->line_size;
    if (trace->recording->features.line_size)
        return trace->recording->features.line_size;
    return target_arch(trace->target) == ARCH_POWER ? 128 : 64;
}

static bool open_layers(struct trace *trace, struct error *error)
{
    const struct trace_options *options = trace->options;
    const char *source = options->held_recording ? options->held_recording : options->path;
    if (options->tallies_snoops && filter_is_empty(&options->filter))
        trace->snoops = snoops_new(trace->jobs);
    trace->recording = recording_open(source, options->path, trace->jobs, trace->notes, &options->progress,
                                      trace->snoops ? &trace->snoops->observer : NULL, error);
    if (!trace->recording)
        return false;
    trace->target = target_build(trace->recording, trace->notes);
    jit_load(trace->target, options->path, options->held_sides[SIDE_FILE_JIT], trace->recording,
             trace->notes);
    trace->heap = heap_open(options->path, options->held_sides[SIDE_FILE_HEAP], trace->recording,
                            trace->target, trace->notes);
    overhead_open(&trace->overhead, trace->target);
    trace->line_size = choose_line_size(trace);
    trace->symbols = symbols_new(trace->recording, trace->target, &options->symbols, trace->notes, error);
    trace->code.symbols = trace->symbols;
    if (!trace->symbols)
        return false;
    size_t chosen = 0;
    while (chosen + 1 < ARRAY_SIZE(decoders) && !decoders[chosen]->accepts(trace->recording))
        chosen++;
    trace->decoder = decoders[chosen];
    trace->overhead.has_distorted = trace->decoder == &timer_decoder && !options->keeps_distorted;
    if (trace->snoops &&
        (trace->snoops->observer.abandoned || trace->decoder != &pmu_decoder || trace->overhead.exists)) {
        snoops_free(trace->snoops);
        trace->snoops = NULL;
    }
    return trace->decoder->open(trace, error) &&
           (!filter_needs_span(&options->filter) || find_span(trace, error));
}

unsigned trace_jobs(const struct trace_options *options)
{
    return options->jobs ? options->jobs : MIN(parallel_cpu_count(), DEFAULT_JOB_LIMIT);
}

struct trace *trace_open(const struct trace_options *options, struct notes *notes, struct error *error)
{
    struct trace *trace = xcalloc(1, sizeof *trace);
    trace->options = options;
    trace->is_filtered = !filter_is_empty(&options->filter);
    trace->notes = notes;
    trace->jobs = trace_jobs(options);
    if (open_layers(trace, error))
        return trace;
    trace_close(trace);
    return NULL;
}

void trace_close(struct trace *trace)
{
    if (!trace)
        return;
    if (trace->decoder && trace->decoder->close)
        trace->decoder->close(trace);
    if (trace->symbols)
        symbols_free(trace->symbols);
    snoops_free(trace->snoops);
    heap_close(trace->heap);
    overhead_close(&trace->overhead);
    target_free(trace->target);
    recording_close(trace->recording);
    free(trace->piece_times);
    free(trace);
}

bool trace_admits(const struct trace *trace, const struct record_stamp *stamp)
{
    if (!trace->is_filtered)
        return true;
    struct access access = { .time = stamp->time, .pid = stamp->pid, .tid = stamp->tid, .cpu = stamp->cpu };
    return filter_apply(&trace->options->filter, trace->target, trace->span, &access, 1);
}

bool trace_require_addresses(const struct trace *trace, struct error *error)
{
    if (trace->sampler.has_addresses)
        return true;
    error_set(error, "%s: the samples have no data addresses", trace->recording->name);
    return error_hint(error,
                      "record with `c2c record`, or add -d to `perf record`, and --user-regs for cpu-clock");
}
