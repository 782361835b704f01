/* Accesses from Arm SPE. A piece is one AUX buffer, or several small ones that are read at once. */
#include "decode/decoder.h"
#include "decode/spe/buffer.h"
#include "decode/spe/machine.h"
#include "decode/spe/meanings.h"
#include "decode/spe/schedule.h"

#include <inttypes.h>

/* Bits of the event's config. */
#define CONFIG_PHYSICAL (UINT64_C(1) << 1)
#define CONFIG_FILTERS (UINT64_C(7) << 32)
#define CONFIG_STORES (UINT64_C(1) << 34)

enum {
    SURVEYED_RECORDS = 256,
    PIECE_BYTES = 128 << 10,
};

struct spe_tally {
    struct spe_losses losses;
    uint64_t threadless; /* accesses of no known thread */
    uint64_t assumed;    /* and those given to the thread that a CPU's buffer was opened for */
};

struct spe_piece {
    size_t first, count; /* buffers */
    struct extent bytes; /* all of theirs, and the records between */
};

struct spe_worker {
    struct spe_shapes shapes;
    struct spe_meanings meanings;
};

struct spe {
    struct spe_machine machine;
    struct spe_schedule schedule;
    struct spe_buffer *buffers;
    VEC(struct spe_piece) pieces;
    struct spe_tally *tallies; /* by buffer */
    struct spe_worker *workers;
    uint16_t event;
    uint64_t last_time; /* stands in for a missing timestamp, so that the final mappings apply */
    /* A context packet holds the tid of the host, while all other records have that of the recorder's pid
     * namespace. If those differ, a packet that names a known thread does so by chance. */
    bool foreign_contexts;
};

/* What the records of one buffer have in common. */
struct buffer_context {
    const struct spe *spe;
    const struct target *target;
    struct spe_clock clock;
    struct spe_turns turns;
    struct access common;          /* with the time and thread that hold unless a record tells better */
    struct thread_process process; /* the last that was looked up */
    bool trusts_process;           /* it is known, and a context packet that names it is right */
    uint64_t threadless, assumed;
};

static bool spe_accepts(const struct recording *recording)
{
    return recording_spe_info(recording) &&
           (recording->aux_buffers.count || !recording->record_counts[PERF_RECORD_SAMPLE]);
}

static void note_unknown_cores(const struct trace *trace, const struct spe *spe)
{
    const uint64_t none = UINT64_MAX;
    uint64_t midr = none;
    VEC_EACH(aux, &trace->recording->aux_buffers) {
        const struct spe_core *core = spe_machine_core(&spe->machine, aux->cpu);
        if (!core->family && midr == none)
            midr = core->midr;
    }
    if (midr == none)
        return;
    AUTO_FREE char *cause =
        midr ? xasprintf("the SPE data sources of the core with MIDR %#" PRIx64 " are unknown", midr)
             : xstrdup("the recording does not say which kind of core made its SPE records");
    notes_add(trace->notes, NOTE_WARNING,
              "%s: levels come from the event bits alone, and peer snoops may be invisible there", cause);
}

static void note_side_records(const struct trace *trace)
{
    uint64_t truncated = 0, collided = 0;
    VEC_EACH(side, &trace->recording->side_records) {
        struct cursor body = side->record.body;
        if (side->record.type != PERF_RECORD_AUX || !cursor_take(&body, 2, 8))
            continue;
        uint64_t flags = cursor_u64(&body);
        truncated += !!(flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL));
        collided += !!(flags & PERF_AUX_FLAG_COLLISION);
    }
    if (truncated)
        notes_add(trace->notes, NOTE_WARNING,
                  "%" PRIu64 " truncated SPE buffer%s: records were lost; use a larger AUX area or period",
                  truncated, text_plural(truncated));
    if (collided)
        notes_add(trace->notes, NOTE_WARNING,
                  "%" PRIu64 " SPE buffer%s with collisions: the core dropped samples while it followed slow "
                  "ones; use a larger period",
                  collided, text_plural(collided));
    uint64_t samples = trace->recording->record_counts[PERF_RECORD_SAMPLE];
    if (samples)
        notes_add(trace->notes, NOTE_INFO, "left out %" PRIu64 " sample%s of events other than SPE", samples,
                  text_plural(samples));
}

/* The tid in a record's context packet, or -1. With two packets, the kernel that recorded is that at EL2. */
static ALWAYS_INLINE int32_t context_tid(const struct spe_record *record)
{
    enum spe_field context =
        spe_record_has(record, SPE_FIELD_CONTEXT_EL2) ? SPE_FIELD_CONTEXT_EL2 : SPE_FIELD_CONTEXT_EL1;
    return spe_record_has(record, context) ? (int32_t)spe_record_get(record, context) : -1;
}

/* Which fields the first records have, since a core may leave out what the event asked for; and whether their
 * threads are the recording's. */
static bool survey(const struct trace *trace, struct spe *spe, unsigned *present, struct error *error)
{
    struct read_buffer window = { 0 };
    size_t seen = 0, strangers = 0;
    bool failed = false;
    for (size_t i = 0; i < trace->recording->aux_buffers.count && seen < SURVEYED_RECORDS && !failed; i++) {
        struct spe_reader reader = { trace->recording, &spe->buffers[i], &window, error };
        for (struct spe_record record; seen < SURVEYED_RECORDS && spe_reader_next(&reader, &record); seen++) {
            int32_t tid = context_tid(&record);
            *present |= record.fields->present;
            strangers += tid != -1 && target_thread_pid(trace->target, tid, spe->last_time) == -1;
        }
        failed = reader.failed;
    }
    spe->foreign_contexts = strangers > seen / 2;
    free(window.bytes);
    return !failed;
}

static bool describe_sampler(struct trace *trace, struct spe *spe, struct error *error)
{
    uint64_t config = 0;
    VEC_EACH(event, &trace->recording->events) {
        if (event->attr.type == spe->machine.pmu_type) {
            spe->event = event->index;
            config = event->attr.config;
            break;
        }
    }
    unsigned present = 0;
    if (!survey(trace, spe, &present, error))
        return false;
    bool has_timestamps = present >> SPE_FIELD_TIMESTAMP & 1;
    if (has_timestamps && !spe->machine.clock.known)
        notes_add(trace->notes, NOTE_INFO, "the SPE timestamps are not used: the recording lacks their rate");
    trace->sampler = (struct sampler){
        .name = "spe",
        .extra_event = "memory",
        .cost_unit = "cycles",
        .cost_words = "load latency",
        .snoop_words = "peer snoop",
        .has_addresses = true,
        .has_data_sources = true,
        .has_stores = !(config & CONFIG_FILTERS) || config & CONFIG_STORES,
        .stores_are_free = true,
        .has_times = has_timestamps && spe->machine.clock.known,
        .has_phys = config & CONFIG_PHYSICAL || present >> SPE_FIELD_PHYSICAL & 1,
    };
    return true;
}

static void cut_pieces(struct spe *spe, size_t buffer_count)
{
    for (size_t i = 0; i < buffer_count; i++) {
        struct extent bytes = spe->buffers[i].aux.bytes;
        struct spe_piece *last = spe->pieces.count ? &spe->pieces.items[spe->pieces.count - 1] : NULL;
        if (last && last->bytes.fd == bytes.fd &&
            bytes.offset + bytes.size - last->bytes.offset <= PIECE_BYTES) {
            last->bytes.size = (uint32_t)(bytes.offset + bytes.size - last->bytes.offset);
            last->count++;
        } else {
            VEC_PUSH(&spe->pieces, (struct spe_piece){ i, 1, bytes });
        }
    }
}

static bool spe_open(struct trace *trace, struct error *error)
{
    struct spe *spe = trace->decoder_state = xcalloc(1, sizeof *spe);
    if (!spe_machine_read(&spe->machine, trace->recording, error))
        return false;
    spe_schedule_read(&spe->schedule, trace->recording);
    spe->buffers = spe_buffers_link(trace->recording);
    cut_pieces(spe, trace->recording->aux_buffers.count);
    spe->tallies = xcalloc(trace->recording->aux_buffers.count, sizeof *spe->tallies);
    spe->workers = xcalloc(trace->jobs, sizeof *spe->workers);
    VEC_EACH(side, &trace->recording->side_records)
        spe->last_time = MAX(spe->last_time, side->stamp.time);
    note_unknown_cores(trace, spe);
    note_side_records(trace);
    return describe_sampler(trace, spe, error);
}

static size_t spe_piece_count(const struct trace *trace)
{
    const struct spe *spe = trace->decoder_state;
    return spe->pieces.count;
}

static void set_thread(struct buffer_context *origin, int32_t tid, struct access *access)
{
    struct thread_process *known = &origin->process;
    if (tid != known->tid || access->time < known->from || access->time > known->until)
        *known = target_thread_process(origin->target, tid, access->time);
    access->tid = tid;
    access->pid = known->pid;
    origin->trusts_process = tid != -1 && known->pid != -1 && !origin->spe->foreign_contexts;
}

static NEVER_INLINE void find_thread(struct buffer_context *origin, int32_t context, bool timed,
                                     struct access *access)
{
    int32_t owner = origin->common.tid;
    if (context != -1) {
        set_thread(origin, context, access);
        if (access->pid != -1 && !origin->spe->foreign_contexts)
            return;
    }
    const struct spe_turn *turn = timed ? spe_turns_find(&origin->turns, access->time) : NULL;
    /* A switch calls all threads outside the namespace 0, while their packets still tell them apart. */
    if (turn && (turn->tid != 0 || context == -1)) {
        access->pid = turn->pid;
        access->tid = turn->tid;
    } else if (context == -1 || (access->cpu == -1 && owner != -1)) {
        set_thread(origin, owner, access);
        origin->threadless += owner == -1;
        origin->assumed += owner != -1 && access->cpu != -1;
    }
}

/* Fills in what the record itself says, apart from its thread. Returns whether that includes its time. */
static ALWAYS_INLINE bool read_access(const struct spe_clock *clock, const struct spe_record *record,
                                      const struct spe_meaning *meaning, struct access *access)
{
    bool timed = spe_record_has(record, SPE_FIELD_TIMESTAMP) && clock->known;
    uint64_t ip = spe_record_pc(record), addr = spe_record_address(record);
    uint64_t phys = spe_record_get(record, SPE_FIELD_PHYSICAL) & SPE_ADDRESS_MASK;
    uint64_t cost = spe_record_get(record, SPE_FIELD_LATENCY);
    if (timed)
        access->time = spe_clock_time(clock, spe_record_get(record, SPE_FIELD_TIMESTAMP));
    access->ip = ip;
    access->addr = addr;
    access->phys = phys;
    access->cost = cost;
    access->data_src = meaning->data_src;
    access->op = meaning->op;
    access->cpumode = PERF_RECORD_MISC_USER - (ip >> 63) * (PERF_RECORD_MISC_USER - PERF_RECORD_MISC_KERNEL);
    if (UNLIKELY(!addr)) {
        access->origin = ORIGIN_NO_ACCESS;
        access->may_stall = false;
    }
    return timed;
}

/* Whether the record's context packet names the thread that was last looked up, and settles the matter. */
static ALWAYS_INLINE bool is_same_thread(const struct buffer_context *origin, int32_t context, uint64_t time)
{
    const struct thread_process *known = &origin->process;
    return origin->trusts_process && context == known->tid && time >= known->from && time <= known->until;
}

/* For a record that uses memory. */
static ALWAYS_INLINE void fill_access(struct buffer_context *origin, struct spe_meanings *meanings,
                                      const struct spe_record *record, struct access *access)
{
    const struct spe_meaning *meaning = spe_meanings_find(meanings, record);
    int32_t context = context_tid(record);
    *access = origin->common;
    bool timed = read_access(&origin->clock, record, meaning, access);
    if (UNLIKELY(!is_same_thread(origin, context, access->time))) {
        find_thread(origin, context, timed, access);
        return;
    }
    access->pid = origin->process.pid;
    access->tid = context;
}

/* A record of a known shape. */
struct shaped {
    const uint8_t *bytes;
    const struct spe_fields *fields;
};

/* Takes records for as long as their shapes are known, as nearly all are, until it has `room` that a scan
 * wants. Returns their number. */
static ALWAYS_INLINE size_t take_shaped(struct spe_worker *own, struct spe_stream *stream, bool snoops_only,
                                        struct shaped *records, size_t room)
{
    if (stream->searching || stream->end - stream->at < SPE_SHAPE_REACH)
        return 0;
    const uint8_t *at = stream->at, *stop = MIN(stream->stop, stream->end - SPE_SHAPE_REACH);
    size_t count = 0;
    const struct spe_shape *shape = at < stop ? spe_shapes_guess(&own->shapes, at) : NULL;
    while (shape && count < room) {
        /* While the length repeats, the CPU can fetch the next record without waiting for this one's shape.
         */
        size_t length = shape->length;
        do {
            struct spe_record record;
            record.bytes = records[count].bytes = at;
            record.fields = records[count].fields = &shape->fields;
            bool is_wanted = !snoops_only || spe_meanings_may_be_snoop(&own->meanings, &record);
            count += spe_record_uses_memory(&record) & is_wanted;
            at += length;
            shape = at < stop ? spe_shapes_guess(&own->shapes, at) : NULL;
        } while (shape && count < room && shape->length == length);
    }
    stream->at = at;
    return count;
}

/* Fills the batch from such records, or adds as many as there are. */
static NEVER_INLINE void decode_shaped(struct decode_worker *worker, struct buffer_context *origin,
                                       struct spe_worker *own, struct spe_stream *stream)
{
    struct shaped records[BATCH_SIZE];
    size_t room = BATCH_SIZE - worker->batch_count;
    size_t count = worker->scan->snoops_only ? take_shaped(own, stream, true, records, room)
                                             : take_shaped(own, stream, false, records, room);
    struct access *access = &worker->batch[worker->batch_count];
    for (const struct shaped *shaped = records; shaped < records + count; shaped++) {
        struct spe_record record;
        record.bytes = shaped->bytes;
        record.fields = shaped->fields;
        fill_access(origin, &own->meanings, &record, access++);
    }
    worker->batch_count += count;
}

static void decode_records(struct decode_worker *worker, struct buffer_context *origin,
                           struct spe_worker *own, struct spe_reader *reader)
{
    for (struct spe_record record; spe_reader_next(reader, &record);) {
        if (spe_record_uses_memory(&record) &&
            (!worker->scan->snoops_only || spe_meanings_may_be_snoop(&own->meanings, &record))) {
            fill_access(origin, &own->meanings, &record, decode_reserve(worker, 1));
            worker->batch_count++;
        }
        decode_shaped(worker, origin, own, &reader->stream);
    }
}

static void tally_add(struct spe_tally *sum, struct spe_tally part)
{
    sum->losses.damaged += part.losses.damaged;
    sum->losses.cut += part.losses.cut;
    sum->losses.joined += part.losses.joined;
    sum->threadless += part.threadless;
    sum->assumed += part.assumed;
}

static bool decode_buffer(struct decode_worker *worker, size_t index)
{
    const struct spe *spe = worker->trace->decoder_state;
    const struct spe_buffer *buffer = &spe->buffers[index];
    int32_t cpu = buffer->aux.cpu;
    struct buffer_context origin = {
        .spe = spe,
        .target = worker->trace->target,
        .clock = spe->machine.clock,
        .turns = spe_schedule_cpu(&spe->schedule, cpu),
        .common = { .time = spe->last_time,
                    .period = 1,
                    .tid = buffer->aux.tid,
                    .cpu = cpu,
                    .event = spe->event,
                    .origin = ORIGIN_SAMPLED,
                    .may_stall = true },
        .process = { .from = 1, .until = 0 },
    };
    struct spe_worker *own = &spe->workers[worker->index];
    spe_meanings_use(&own->meanings, spe_machine_core(&spe->machine, cpu));
    own->shapes.count %= SPE_SHAPE_LIMIT; /* a full list may have none of this buffer's */
    struct spe_reader reader = { worker->trace->recording, buffer, &worker->buffer, &worker->error,
                                 &own->shapes };
    decode_records(worker, &origin, own, &reader);
    /* A pass that leaves accesses out has not seen all their threads. */
    spe->tallies[index] = worker->scan->snoops_only
                              ? (struct spe_tally){ reader.losses }
                              : (struct spe_tally){ reader.losses, origin.threadless, origin.assumed };
    return !reader.failed;
}

static bool spe_decode(struct decode_worker *worker, size_t index)
{
    const struct spe *spe = worker->trace->decoder_state;
    const struct spe_piece *piece = &spe->pieces.items[index];
    struct cursor all;
    bool done = piece->count == 1 ||
                recording_read(worker->trace->recording, piece->bytes, &worker->buffer, &all, &worker->error);
    for (size_t i = piece->first; done && i < piece->first + piece->count; i++)
        done = decode_buffer(worker, i);
    return done;
}

static void note_records(struct notes *notes, uint64_t count, const char *fate)
{
    if (count)
        notes_add(notes, NOTE_WARNING, "%" PRIu64 " SPE record%s %s", count, text_plural(count), fate);
}

static void spe_finish_pass(struct trace *trace)
{
    const struct spe *spe = trace->decoder_state;
    struct spe_tally sum = { 0 };
    for (size_t i = 0; i < trace->recording->aux_buffers.count; i++)
        tally_add(&sum, spe->tallies[i]);
    note_records(trace->notes, sum.losses.damaged - MIN(sum.losses.joined, sum.losses.damaged),
                 "skipped for a bad packet; `c2c dump --packets` shows where");
    note_records(trace->notes, sum.losses.cut, "cut off by the end of a buffer, and skipped");
    note_records(
        trace->notes, sum.threadless,
        "of no known thread: record with timestamps and --switch-events, or as root for context packets");
    note_records(trace->notes, sum.assumed,
                 "taken for the first thread's, for lack of context packets and switches: "
                 "sharing between threads may be hidden");
}

static void spe_close(struct trace *trace)
{
    struct spe *spe = trace->decoder_state;
    spe_machine_free(&spe->machine);
    spe_schedule_free(&spe->schedule);
    free(spe->buffers);
    VEC_FREE(&spe->pieces);
    free(spe->tallies);
    free(spe->workers);
    free(spe);
}

const struct decoder spe_decoder = {
    .accepts = spe_accepts,
    .open = spe_open,
    .piece_count = spe_piece_count,
    .decode = spe_decode,
    .finish_pass = spe_finish_pass,
    .close = spe_close,
};
