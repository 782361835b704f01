/* Samples of a clock, with the user registers: the instructions around each one give the addresses. */
#include "decode/timer/timer.h"

#include "code/copied.h"
#include "decode/kernel_calls.h"
#include "decode/timer/cells.h"
#include "decode/timer/chain.h"
#include "decode/timer/conclude.h"
#include "decode/timer/plans.h"

enum {
    PROFILE_SAMPLES = 1 << 17, /* of a longer recording, the profile reads about this many, evenly spread */
};

struct timer_worker {
    struct plan_reader plans;
    struct timer_history history;
    struct unwinder unwinder;
    struct cells cells;
    char apart[128]; /* from the next worker */
};

struct timer {
    const struct isa *isa;
    struct register_layout *layouts; /* by event */
    struct timer_worker *workers;
    struct timer_history history;
    size_t profile_stride; /* in pieces; 0 once the profile is over */
    struct plans *plans;
};

/* Beside a hardware event that has addresses, a clock is the lesser sampler. */
static bool timer_accepts(const struct recording *recording)
{
    bool has_timer = false;
    VEC_EACH(event, &recording->events) {
        if (event->attr.type != PERF_TYPE_SOFTWARE && event->attr.sample_type & PERF_SAMPLE_DATA_SRC)
            return false;
        has_timer |= event_is_clock(event) && event->attr.sample_type & PERF_SAMPLE_REGS_USER;
    }
    return has_timer;
}

/* ORIGIN_REGISTERS if there is something to read. */
static enum access_origin obstacle(const struct trace *trace, const struct access *access,
                                   const struct sample *sample, const struct mapping *mapping)
{
    const struct event *event = &trace->recording->events.items[access->event];
    if (access->cpumode != PERF_RECORD_MISC_USER)
        return access->cpumode == PERF_RECORD_MISC_KERNEL && mapping && sample->interrupted_regs &&
                       event->attr.sample_regs_intr == event->attr.sample_regs_user &&
                       (target_kernel_copy(trace->target)->functions.count ||
                        trace->options->symbols.vmlinux) &&
                       !kernel_chain_hides_cause(target_kernel_copy(trace->target), kernel_chain_of(sample))
                   ? ORIGIN_REGISTERS
                   : ORIGIN_KERNEL;
    if (!mapping)
        return ORIGIN_NO_BINARY;
    if ((mapping->image->kind == IMAGE_GENERATED && !mapping->image->copy) ||
        mapping->image->kind == IMAGE_ANONYMOUS)
        return ORIGIN_GENERATED_CODE;
    if (!sample->user_regs || !event->attr.sample_regs_user)
        return ORIGIN_LOST_REGISTER;
    return sample->user_regs_abi == PERF_SAMPLE_REGS_ABI_64 ? ORIGIN_REGISTERS : ORIGIN_UNKNOWN_INSTRUCTION;
}

/* The kernel's stack is not copied, but its chain has the callers. */
static bool find_caller(const struct timer_plan *plan, const struct access *access,
                        const struct sample *sample, struct cells *cells, uint64_t *caller)
{
    if (access->cpumode == PERF_RECORD_MISC_USER)
        return timer_plan_return_address(plan, access->ip, cells, caller);
    struct kernel_chain chain = kernel_chain_of(sample);
    *caller = chain.count > 1 ? kernel_chain_at(chain, 1) : 0;
    return *caller && timer_plan_wants_caller(plan);
}

static void read_sample(const struct trace *trace, struct timer_worker *own, struct resolver *resolver,
                        const struct access *access, const struct sample *sample,
                        struct timer_reading *reading)
{
    struct timer *timer = trace->decoder_state;
    const struct mapping *mapping = resolver_mapping(resolver, access->pid, access->ip, access->time);
    reading->origin = obstacle(trace, access, sample, mapping);
    reading->ip = access->ip;
    reading->count = 0;
    if (!mapping || reading->origin != ORIGIN_REGISTERS)
        return;
    bool in_kernel = access->cpumode == PERF_RECORD_MISC_KERNEL;
    cells_load(&own->cells, timer->isa, &timer->layouts[access->event],
               in_kernel ? &(struct sample){ .user_regs = sample->interrupted_regs } : sample);
    struct plan_key key = { mapping_place(mapping, access->ip) };
    const struct timer_plan *plan = plans_find(timer->plans, &own->plans, &key, NULL), *called = NULL;
    uint64_t caller;
    if (find_caller(plan, access, sample, &own->cells, &caller) &&
        (mapping = resolver_mapping(resolver, access->pid, caller, access->time)) && mapping->executable) {
        key.caller = mapping_place(mapping, caller);
        key.to_caller = caller - access->ip;
        called = plans_find(timer->plans, &own->plans, &key, plan);
    }
    timer_plan_read(plan, called, access->ip, &own->cells, reading);
    if (reading->origin == ORIGIN_UNKNOWN_INSTRUCTION && copied_is_method_entry(key.place))
        reading->origin = ORIGIN_NO_ACCESS;
    for (unsigned i = 0; i < reading->count; i++)
        reading->uses[i].addr = isa_untagged(timer->isa, reading->uses[i].addr);
}

/* The use that lacks an address which is `kept`, or NULL. */
static struct use *lost_use(struct timer_reading *reading, const struct kept_address *kept)
{
    for (struct use *use = reading->uses; use < reading->uses + reading->count; use++)
        if (use->certainty == ADDRESS_LOST && use->ip == kept->ip && use->operand == kept->operand &&
            use->distance == kept->distance)
            return use;
    return NULL;
}

bool timer_find_blanked_address(const struct trace *trace, struct resolver *resolver,
                                const struct event *event, const struct sample *original,
                                const struct sample *blanked, struct kept_address *found)
{
    if (trace->decoder != &timer_decoder)
        return false;
    struct timer *timer = trace->decoder_state;
    const struct access access = { .time = original->time,
                                   .ip = original->ip,
                                   .pid = original->pid,
                                   .event = event->index,
                                   .cpumode = PERF_RECORD_MISC_USER };
    struct timer_reading before, after;
    read_sample(trace, timer->workers, resolver, &access, original, &before);
    read_sample(trace, timer->workers, resolver, &access, blanked, &after);
    for (const struct use *use = before.uses; use < before.uses + before.count; use++) {
        *found = (struct kept_address){
            { original->time, (uint32_t)original->tid }, use->ip, use->addr, use->operand, use->distance
        };
        if (use->certainty == ADDRESS_CERTAIN && !use->on_stack && !use->thread_relative &&
            lost_use(&after, found))
            return true;
    }
    return false;
}

static void take_kept_address(const struct recording *recording, const struct access *access,
                              struct timer_reading *reading)
{
    const struct kept_address wanted = { { access->time, (uint32_t)access->tid } };
    const struct kept_address *kept =
        TABLE_FIND(&recording->kept_addresses, struct kept_address, &wanted.key);
    struct use *use = kept ? lost_use(reading, kept) : NULL;
    if (!use)
        return;
    use->addr = kept->addr;
    use->certainty = ADDRESS_CERTAIN;
}

static void add_sample(struct decode_worker *worker, const struct sample *sample, struct access *access)
{
    struct timer *timer = worker->trace->decoder_state;
    struct timer_worker *own = &timer->workers[worker->index];
    const struct event *event = &worker->trace->recording->events.items[access->event];
    struct timer_reading reading;
    access->addr = access->phys = access->data_src = access->cost = 0;
    if (event_is_clock(event)) {
        read_sample(worker->trace, own, worker->resolver, access, sample, &reading);
        take_kept_address(worker->trace->recording, access, &reading);
        if (reading.count && own->cells.valid[timer->isa->stack_pointer])
            access->stack = unwinder_stack_of(worker->resolver, access, own->cells.stack_pointer);
        access->cost = access->period = event_sample_time(event, access->period);
    } else {
        reading = (struct timer_reading){ ORIGIN_NO_ACCESS, access->ip };
    }
    if (timer->profile_stride) {
        for (unsigned i = 0; i < reading.count; i++)
            profile_add(&own->history.profile, access, &reading.uses[i]);
        if (reading.count)
            thread_pointers_add(&own->history.thread_pointers, worker->resolver, access, &reading,
                                own->cells.stack_pointer);
        return;
    }
    bool in_kernel = access->cpumode != PERF_RECORD_MISC_USER;
    if (worker->scan->chains && reading.count && sample->user_regs) {
        if (in_kernel)
            cells_load(&own->cells, timer->isa, &timer->layouts[access->event], sample);
        unwinder_complete(&own->unwinder, worker, timer->isa, &own->cells, access,
                          in_kernel ? event_user_register(event, sample, timer->isa->perf_pc) : access->ip);
    }
    worker->batch_count += timer_conclude(&timer->history, &reading, access);
    if (in_kernel && origin_is_undecoded(access->origin))
        access->origin = ORIGIN_KERNEL;
}

static bool timer_decode(struct decode_worker *worker, size_t piece)
{
    const struct timer *timer = worker->trace->decoder_state;
    if (timer->profile_stride && piece % timer->profile_stride)
        return true;
    struct cursor chunk;
    if (!samples_read(worker, piece, &chunk))
        return false;
    struct sample sample;
    for (struct access *access; (access = samples_next(worker, &chunk, MAX_SAMPLE_ACCESSES, &sample));)
        if (!worker->scan->wants || worker->scan->wants(worker->scan->context, worker->index, access))
            add_sample(worker, &sample, access);
    return true;
}

static void history_free(struct timer_history *history)
{
    profile_free(&history->profile);
    thread_pointers_free(&history->thread_pointers);
}

static bool build_profile(struct trace *trace, struct timer *timer, struct error *error)
{
    /* An odd stride, since the pieces of a few CPUs may take turns. */
    timer->profile_stride = trace->recording->record_counts[PERF_RECORD_SAMPLE] / PROFILE_SAMPLES | 1;
    if (!trace_scan_unfiltered(trace, &(struct scan){ .phase = "decoding" }, error))
        return false;
    timer->profile_stride = 0;
    for (unsigned i = 0; i < trace->jobs; i++) {
        struct timer_history *part = &timer->workers[i].history;
        profile_merge(&timer->history.profile, &part->profile);
        thread_pointers_merge(&timer->history.thread_pointers, &part->thread_pointers);
        history_free(part);
        program_free(&timer->workers[i].plans.planner.program); /* most plans are made by now */
    }
    profile_finish(&timer->history.profile);
    thread_pointers_finish(&timer->history.thread_pointers, trace);
    return true;
}

static struct sampler describe_sampler(const struct recording *recording)
{
    uint64_t fields = 0;
    bool omits_kernel = false;
    VEC_EACH(event, &recording->events) {
        fields |= event_is_clock(event) ? event->attr.sample_type : 0;
        omits_kernel |= event_is_clock(event) && event->attr.exclude_kernel;
    }
    return (struct sampler){
        .name = "timer",
        .cost_unit = "ns",
        .cost_words = "CPU time",
        .has_addresses = true,
        .has_stores = true,
        .has_times = fields & PERF_SAMPLE_TIME,
        .cost_is_time = true,
        .decodes_code = true,
        .omits_kernel = omits_kernel,
    };
}

static bool timer_open(struct trace *trace, struct error *error)
{
    const struct recording *recording = trace->recording;
    const struct isa *isa = isa_for(target_arch(trace->target));
    if (!isa) {
        error_set(error, "%s: timer samples can be decoded only for x86-64 and AArch64", recording->name);
        return error_hint(error, "record with a hardware sampler, such as that of `perf c2c record`");
    }
    struct timer *timer = trace->decoder_state = xcalloc(1, sizeof *timer);
    timer->isa = isa;
    timer->plans = plans_new(isa, &trace->code, trace->jobs);
    timer->layouts = xcalloc(recording->events.count, sizeof *timer->layouts);
    VEC_EACH(event, &recording->events)
        timer->layouts[event->index] = register_layout_of(isa, event->attr.sample_regs_user);
    timer->workers = xcalloc(trace->jobs, sizeof *timer->workers);
    trace->sampler = describe_sampler(recording);
    return build_profile(trace, timer, error);
}

static void timer_close(struct trace *trace)
{
    struct timer *timer = trace->decoder_state;
    if (!timer)
        return;
    for (unsigned i = 0; i < trace->jobs; i++) {
        plan_reader_release(&timer->workers[i].plans);
        history_free(&timer->workers[i].history);
        unwinder_free(&timer->workers[i].unwinder);
    }
    free(timer->workers);
    free(timer->layouts);
    history_free(&timer->history);
    plans_free(timer->plans);
    free(timer);
}

const struct decoder timer_decoder = {
    .accepts = timer_accepts,
    .open = timer_open,
    .piece_count = samples_piece_count,
    .decode = timer_decode,
    .close = timer_close,
};
