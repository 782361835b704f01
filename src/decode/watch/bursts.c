#include "decode/watch/bursts.h"

#include "decode/unwinder.h"

enum {
    CHAIN_HEAD = 2, /* the user context's marker and the instruction */
    MAX_CALLERS = 8,
};

struct burst_reader {
    struct trace *trace;
    const struct burst_scan *scan;
    struct resolver *resolver;
    struct unwinder unwinder;
    struct read_buffer buffer;
    struct thread_hits thread;
    VEC(int32_t) tids;
    VEC(struct access) hits;
    struct arena chains;
};

/* The filter's CPUs say nothing about a thread, only about its hits. */
static bool thread_passes(const struct burst_reader *reader, const struct burst_head *head)
{
    const struct trace *trace = reader->trace;
    struct filter filter = trace->options->filter;
    filter.cpus = (struct bitset){ 0 };
    struct access ends[] = { { .time = head->begin, .pid = reader->thread.pid, .tid = reader->thread.tid },
                             { .time = head->end, .pid = reader->thread.pid, .tid = reader->thread.tid } };
    return filter_apply(&filter, trace->target, trace->span, ends, ARRAY_SIZE(ends)) == ARRAY_SIZE(ends);
}

static void add_chain(struct burst_reader *reader, const struct hit_frame *frame, struct access *hit)
{
    struct unwinding walk = {
        &reader->unwinder,
        reader->trace->symbols,
        reader->resolver,
        isa_for(target_arch(reader->trace->target)),
        hit->pid,
        hit->time,
        (const uint8_t *)frame->stack,
        frame->stack_pointer,
        sizeof frame->stack,
        .state = { frame->pc, frame->stack_pointer, frame->frame_pointer, frame->link },
    };
    uint64_t *chain = ARENA_NEW(&reader->chains, uint64_t, CHAIN_HEAD + MAX_CALLERS);
    chain[0] = PERF_CONTEXT_USER;
    chain[1] = hit->ip;
    hit->chain = chain;
    hit->chain_length = CHAIN_HEAD;
    while (walk.isa && hit->chain_length < CHAIN_HEAD + MAX_CALLERS && unwinding_step(&walk))
        chain[hit->chain_length++] = walk.state.pc;
}

static void add_thread(struct burst_reader *reader, const struct burst_head *head)
{
    const struct thread_hits *thread = &reader->thread;
    VEC_PUSH(&reader->tids, thread->tid);
    VEC_EACH(stored, &thread->hits) {
        if (stored->time < head->begin || stored->time > head->end)
            continue;
        const struct hit_frame *frame = &thread->frames.items[stored->frame];
        struct access hit = {
            .time = stored->time,
            .ip = stored->ip,
            .addr = stored->addr,
            .pid = thread->pid,
            .tid = thread->tid,
            .cpu = stored->cpu,
            .size = stored->size,
            .op = stored->op & (ACCESS_READ | ACCESS_WRITE | ACCESS_ATOMIC),
            .cpumode = PERF_RECORD_MISC_USER,
            .origin = stored->is_exact ? ORIGIN_REGISTERS : ORIGIN_INFERRED,
        };
        hit.stack = unwinder_stack_of(reader->resolver, &hit, frame->stack_pointer);
        if (reader->scan->chains)
            add_chain(reader, frame, &hit);
        VEC_PUSH(&reader->hits, hit);
    }
}

static int compare_hits(const void *left, const void *right)
{
    const struct access *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->tid, b->tid) ?: COMPARE(a->addr, b->addr);
}

/* False to end the pass. */
static bool visit_burst(struct burst_reader *reader, struct cursor records)
{
    const struct trace *trace = reader->trace;
    struct record record;
    struct burst_head head;
    if (!record_next(&records, &record) || !burst_head_read(record, &head))
        return true;
    reader->tids.count = reader->hits.count = 0;
    arena_free(&reader->chains);
    while (record_next(&records, &record))
        if (thread_hits_read(record, &reader->thread) && thread_passes(reader, &head))
            add_thread(reader, &head);
    if (!reader->tids.count)
        return true;
    VEC_SORT(&reader->hits, compare_hits);
    struct burst burst = { head.begin,
                           head.end,
                           head.hit_cost,
                           head.pid,
                           head.tid,
                           head.ip,
                           .tids = reader->tids.items,
                           .thread_count = reader->tids.count,
                           .hits = reader->hits.items };
    if (reader->hits.count)
        burst.hit_count = filter_apply(&trace->options->filter, trace->target, trace->span,
                                       reader->hits.items, reader->hits.count);
    for (; burst.word_count < BURST_WORDS && head.words[burst.word_count]; burst.word_count++)
        burst.words[burst.word_count] = head.words[burst.word_count];
    return reader->scan->visit(reader->scan->context, reader->resolver, &burst);
}

bool bursts_scan(struct trace *trace, const struct burst_scan *scan, struct error *error)
{
    struct burst_reader reader = { trace, scan, resolver_new(trace->target) };
    bool is_read = true;
    VEC_EACH(extent, &trace->recording->bursts) {
        struct cursor records;
        is_read = recording_read(trace->recording, *extent, &reader.buffer, &records, error);
        if (!is_read || !visit_burst(&reader, records))
            break;
    }
    resolver_free(reader.resolver);
    unwinder_free(&reader.unwinder);
    free(reader.buffer.bytes);
    thread_hits_free(&reader.thread);
    VEC_FREE(&reader.tids);
    VEC_FREE(&reader.hits);
    arena_free(&reader.chains);
    return is_read;
}
