/* Samples of a clock, with the user registers: the instructions around each one give the addresses. */
#include "base/text.h"
#include "decode/timer/chain.h"
#include "decode/timer/profile.h"

enum {
    PROFILE_SAMPLES = 1 << 17, /* of a longer recording, the profile reads about this many, evenly spread */
    NS_PER_SECOND = 1000000000,
    MAX_SKID = 3,
    SHARD_COUNT = 8,
    SHARD_BITS = 18, /* of a stretch of code that belongs to one shard */
};

struct plan_key {
    uint64_t image, offset, version;
    uint64_t to_caller; /* the return address less the program counter, or 0 for any caller */
};

struct known_plan {
    struct plan_key key;
    const struct timer_plan *plan; /* NULL if the caller adds nothing */
};

/* Where an event's samples hold each register: the offset in their block. For the flags, -1 is none. */
struct register_layout {
    int16_t registers[ISA_REGISTER_LIMIT], flags;
    bool recorded[ISA_REGISTER_LIMIT];
};

struct timer_worker {
    struct table plans; /* those of the timer's that this worker has used */
    struct address_profile profile;
    struct unwinder unwinder;
    struct cells cells;
    char apart[128]; /* from the next worker */
};

/* The plans for a part of the code, so that workers can make plans at once. */
struct shard {
    pthread_mutex_t lock;
    struct planner planner;
    struct table plans;
};

struct timer {
    const struct isa *isa;
    struct register_layout *layouts; /* by event */
    struct timer_worker *workers;
    struct address_profile profile;
    size_t profile_stride; /* in pieces; 0 once the profile is over */
    struct shard shards[SHARD_COUNT];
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

static int16_t register_offset(uint64_t mask, unsigned bit)
{
    return bit < 64 && mask >> bit & 1 ? 8 * __builtin_popcountll(mask & ((UINT64_C(1) << bit) - 1)) : -1;
}

static struct register_layout layout_of(const struct isa *isa, const struct event *event)
{
    uint64_t mask = event->attr.sample_regs_user;
    struct register_layout layout = { .flags = register_offset(mask, isa->perf_flags) };
    for (unsigned i = 0; i < isa->register_count; i++) {
        int16_t offset = register_offset(mask, isa->perf_registers[i]);
        layout.recorded[i] = offset >= 0;
        layout.registers[i] = MAX(offset, 0);
    }
    return layout;
}

static void load_cells(const struct isa *isa, const struct register_layout *layout,
                       const struct sample *sample, struct cells *cells)
{
    const uint8_t *block = sample->user_regs;
    for (unsigned i = 0, count = isa->register_count; i < count; i++) {
        cells->values[i] = isa_load(block + layout->registers[i], 8);
        cells->valid[i] = layout->recorded[i] && cells->values[i] != REDACTED_WORD;
    }
    cells->conditions = layout->flags < 0 ? UINT32_MAX : isa->read_flags(isa_load(block + layout->flags, 8));
    cells->stack = sample->user_stack;
    cells->stack_pointer = cells->values[isa->stack_pointer];
    cells->stack_size = cells->valid[isa->stack_pointer] && sample->user_stack ? sample->user_stack_size : 0;
}

static const struct timer_plan *shared_plan(struct timer *timer, struct place place,
                                            const struct plan_key *key)
{
    struct shard *shard = &timer->shards[(key->image + (key->offset >> SHARD_BITS)) % SHARD_COUNT];
    pthread_mutex_lock(&shard->lock);
    struct known_plan *known = TABLE_FIND(&shard->plans, struct known_plan, key);
    if (!known) {
        shard->planner.program.reader.time = key->version;
        struct place return_place = { place.image, place.offset + key->to_caller };
        known = TABLE_GET(&shard->plans, struct known_plan, key);
        known->plan = key->to_caller ? timer_plan_make_called(&shard->planner, place, return_place)
                                     : timer_plan_make(&shard->planner, place);
    }
    const struct timer_plan *plan = known->plan;
    pthread_mutex_unlock(&shard->lock);
    return plan;
}

static const struct timer_plan *find_plan(struct timer *timer, struct timer_worker *own, struct place place,
                                          uint64_t version, uint64_t to_caller)
{
    struct plan_key key = { place.image->index, place.offset, version, to_caller };
    struct known_plan *known = TABLE_FIND(&own->plans, struct known_plan, &key);
    if (!known) {
        known = TABLE_GET(&own->plans, struct known_plan, &key);
        known->plan = shared_plan(timer, place, &key);
    }
    return known->plan;
}

/* ORIGIN_REGISTERS if there is something to read. */
static enum access_origin obstacle(const struct event *event, const struct access *access,
                                   const struct sample *sample, const struct mapping *mapping)
{
    if (access->cpumode != PERF_RECORD_MISC_USER)
        return ORIGIN_KERNEL;
    if (!mapping)
        return ORIGIN_NO_BINARY;
    if ((mapping->image->kind == IMAGE_GENERATED && !mapping->image->copy) ||
        mapping->image->kind == IMAGE_ANONYMOUS)
        return ORIGIN_GENERATED_CODE;
    if (!sample->user_regs || !event->attr.sample_regs_user)
        return ORIGIN_LOST_REGISTER;
    return sample->user_regs_abi == PERF_SAMPLE_REGS_ABI_64 ? ORIGIN_REGISTERS : ORIGIN_UNKNOWN_INSTRUCTION;
}

static void read_sample(struct decode_worker *worker, const struct access *access,
                        const struct sample *sample, struct timer_reading *reading)
{
    struct timer *timer = worker->trace->decoder_state;
    struct timer_worker *own = &timer->workers[worker->index];
    const struct mapping *mapping = resolver_mapping(worker->resolver, access->pid, access->ip, access->time);
    reading->origin =
        obstacle(&worker->trace->recording->events.items[access->event], access, sample, mapping);
    reading->ip = access->ip;
    reading->count = 0;
    if (!mapping || reading->origin != ORIGIN_REGISTERS)
        return;
    load_cells(timer->isa, &timer->layouts[access->event], sample, &own->cells);
    struct place place = mapping_place(mapping, access->ip);
    uint64_t version = code_version(&worker->trace->code, place, access->time);
    const struct timer_plan *plan = find_plan(timer, own, place, version, 0), *called = NULL;
    uint64_t caller;
    if (timer_plan_return_address(plan, access->ip, &own->cells, &caller) && caller >= mapping->start &&
        caller < mapping->end)
        called = find_plan(timer, own, place, version, caller - access->ip);
    timer_plan_read(called ? called : plan, access->ip, &own->cells, reading);
    for (unsigned i = 0; i < reading->count; i++)
        reading->uses[i].addr &= timer->isa->data_address_mask;
}

static void describe(const struct use *use, bool has_address, struct access *access)
{
    access->ip = use->ip;
    access->addr = has_address ? use->addr : 0;
    access->size = use->size;
    access->op = use->op;
    access->distance = use->distance;
    access->origin = use->certainty == ADDRESS_CERTAIN ? ORIGIN_REGISTERS
                     : has_address                     ? ORIGIN_INFERRED
                                                       : ORIGIN_LOST_REGISTER;
    if (use->in_other_function)
        access->chain_length = 0;
}

/* The sampled instruction's use: the certain one, or else the only possible one that is believed. */
static const struct use *own_use(const struct timer_reading *reading, const bool *believed)
{
    if (reading->origin != ORIGIN_UNKNOWN_INSTRUCTION)
        return reading->origin == ORIGIN_REGISTERS ? reading->uses : NULL;
    const struct use *own = NULL;
    for (unsigned i = 0; i < reading->count; i++) {
        if (!believed[i] || reading->uses[i].distance)
            continue;
        if (own)
            return NULL;
        own = &reading->uses[i];
    }
    return own;
}

/* The interrupt comes once the stalled instruction has retired, and a few others can retire with it. Stores
 * leave the core in order, so one that waits for its line holds up all after it. */
static bool may_stall(const struct access *sample, const struct access *access)
{
    if (sample->origin == ORIGIN_NO_ACCESS)
        return access->distance < 0 && access->distance >= -MAX_SKID;
    return access_has_address(sample) && sample->op == ACCESS_WRITE && access->op & ACCESS_WRITE;
}

/* Turns the sample in accesses[0] into all its accesses, and returns their number. */
static size_t spread(const struct timer *timer, struct timer_reading *reading, struct access *accesses)
{
    bool believed[MAX_USES];
    for (unsigned i = 0; i < reading->count; i++)
        believed[i] = reading->uses[i].certainty == ADDRESS_CERTAIN ||
                      profile_infer(&timer->profile, accesses, &reading->uses[i]);
    const struct use *own = own_use(reading, believed);
    size_t count = 1;
    for (unsigned i = 0; i < reading->count; i++) {
        const struct use *use = &reading->uses[i];
        if (!believed[i] || use == own || use->on_stack)
            continue;
        struct access *nearby = &accesses[count++];
        *nearby = accesses[0];
        nearby->nearby = true;
        nearby->cost = nearby->period = 0;
        describe(use, true, nearby);
    }
    accesses[0].ip = reading->ip;
    accesses[0].origin = reading->origin;
    if (own)
        describe(own, believed[own - reading->uses], accesses);
    accesses[0].may_stall = access_has_address(accesses);
    for (size_t i = 1; i < count; i++)
        accesses[i].may_stall = may_stall(accesses, &accesses[i]);
    return count;
}

static uint64_t nanoseconds(const struct perf_event_attr *attr, const struct access *access)
{
    bool is_frequency = attr->freq && !(attr->sample_type & PERF_SAMPLE_PERIOD);
    return is_frequency ? NS_PER_SECOND / MAX(attr->sample_freq, 1) : access->period;
}

/* Only a stack that the program allocated can go from thread to thread. */
static uint32_t stack_of(struct resolver *resolver, const struct access *access, uint64_t stack_pointer)
{
    const struct mapping *mapping = resolver_mapping(resolver, access->pid, stack_pointer, access->time);
    bool allocated = mapping && !text_starts_with(mapping->image->path, "[stack");
    return allocated ? access_stack(access->pid, stack_pointer) : 0;
}

static void add_sample(struct decode_worker *worker, const struct sample *sample, struct access *access)
{
    struct timer *timer = worker->trace->decoder_state;
    struct timer_worker *own = &timer->workers[worker->index];
    const struct event *event = &worker->trace->recording->events.items[access->event];
    struct timer_reading reading;
    access->addr = access->phys = access->data_src = access->cost = 0;
    if (event_is_clock(event)) {
        read_sample(worker, access, sample, &reading);
        if (reading.count && own->cells.valid[timer->isa->stack_pointer])
            access->stack = stack_of(worker->resolver, access, own->cells.stack_pointer);
        access->cost = access->period = nanoseconds(&event->attr, access);
    } else {
        reading = (struct timer_reading){ ORIGIN_NO_ACCESS, access->ip };
    }
    if (timer->profile_stride) {
        for (unsigned i = 0; i < reading.count; i++)
            profile_add(&own->profile, access, &reading.uses[i]);
        return;
    }
    if (worker->scan->chains && reading.count)
        unwinder_complete(&own->unwinder, worker, timer->isa, &own->cells, access);
    worker->batch_count += spread(timer, &reading, access);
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
    for (struct access *access; (access = samples_next(worker, &chunk, MAX_USES + 1, &sample));)
        if (!worker->scan->wants || worker->scan->wants(worker->scan->context, worker->index, access))
            add_sample(worker, &sample, access);
    return true;
}

static bool build_profile(struct trace *trace, struct timer *timer, struct error *error)
{
    /* An odd stride, since the pieces of a few CPUs may take turns. */
    timer->profile_stride = trace->recording->record_counts[PERF_RECORD_SAMPLE] / PROFILE_SAMPLES | 1;
    if (!trace_scan_unfiltered(trace, &(struct scan){ .phase = "decoding" }, error))
        return false;
    timer->profile_stride = 0;
    for (unsigned i = 0; i < trace->jobs; i++) {
        profile_merge(&timer->profile, &timer->workers[i].profile);
        profile_free(&timer->workers[i].profile);
    }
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
    for (struct shard *shard = timer->shards; shard < timer->shards + SHARD_COUNT; shard++) {
        shard->planner.program = (struct program){ { isa, &trace->code } };
        pthread_mutex_init(&shard->lock, NULL);
    }
    timer->layouts = xcalloc(recording->events.count, sizeof *timer->layouts);
    VEC_EACH(event, &recording->events)
        timer->layouts[event->index] = layout_of(isa, event);
    timer->workers = xcalloc(trace->jobs, sizeof *timer->workers);
    for (unsigned i = 0; i < trace->jobs; i++)
        timer->workers[i].cells.valid[CELL_ZERO] = timer->workers[i].cells.valid[CELL_BIAS] = true;
    trace->sampler = describe_sampler(recording);
    return build_profile(trace, timer, error);
}

static void timer_close(struct trace *trace)
{
    struct timer *timer = trace->decoder_state;
    if (!timer)
        return;
    for (unsigned i = 0; i < trace->jobs; i++) {
        table_free(&timer->workers[i].plans);
        profile_free(&timer->workers[i].profile);
        unwinder_free(&timer->workers[i].unwinder);
    }
    free(timer->workers);
    free(timer->layouts);
    profile_free(&timer->profile);
    for (struct shard *shard = timer->shards; shard < timer->shards + SHARD_COUNT; shard++) {
        planner_free(&shard->planner);
        table_free(&shard->plans);
        pthread_mutex_destroy(&shard->lock);
    }
    free(timer);
}

const struct decoder timer_decoder = {
    .accepts = timer_accepts,
    .open = timer_open,
    .piece_count = samples_piece_count,
    .decode = timer_decode,
    .close = timer_close,
};
