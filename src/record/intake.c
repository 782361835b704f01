#include "record/intake.h"

#include "base/clock.h"
#include "decode/spe/packet.h"
#include "perfdata/burst_record.h"
#include "perfdata/pack.h"
#include "perfdata/recording.h"
#include "record/files/machine.h"

struct event_by_id {
    uint64_t key;
    struct event event;
};

void intake_begin(struct intake *intake, struct writer *writer, const struct counters *counters)
{
    const struct event_list *list = &counters->plan->list;
    *intake = (struct intake){ writer, .has_ids = list->events.count > 1, .first_time = UINT64_MAX };
    intake->keeps_data = counters->plan->options->stack_bytes || counters->plan->options->windows;
    intake->has_strangers = counters->plan->concessions & WITHOUT_TASK_SCOPE;
    intake->needs_all_switches = plan_has(counters->plan, EVENT_SPE) || counters->plan->options->windows;
    intake->stills.quota.kind = QUOTA_SWITCHES;
    intake->stills.out.event_id = intake->has_ids ? counters->cpus.items->counters.items->id : 0;
    size_t total = 0;
    VEC_EACH(cpu, &counters->cpus)
        total += cpu->counters.count;
    AUTO_FREE uint64_t *ids = xcalloc(total, sizeof *ids);
    AUTO_FREE struct writer_event *events = xcalloc(list->events.count, sizeof *events);
    AUTO_FREE struct perf_event_attr *stored = xcalloc(list->events.count, sizeof *stored);
    for (size_t i = 0, used = 0; i < list->events.count; used += events[i++].id_count) {
        const struct planned_event *planned = &list->events.items[i];
        stored[i] = planned->attr;
        stored[i].enable_on_exec &= !counters->plan->options->windows; /* a window begins at any time */
        if (stored[i].exclude_callchain_user)
            stored[i].sample_type ^= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;
        events[i] = (struct writer_event){ planned->name, &stored[i], ids + used, 0, planned->in_group };
        VEC_EACH(cpu, &counters->cpus) {
            VEC_EACH(counter, &cpu->counters) {
                if (counter->event != i)
                    continue;
                ids[used + events[i].id_count++] = counter->id;
                uint64_t key = intake->has_ids ? counter->id : 0;
                event_read_attr(&TABLE_GET(&intake->events, struct event_by_id, &key)->event,
                                (const uint8_t *)&planned->attr, WRITER_ATTR_SIZE, false);
            }
        }
    }
    if (!intake->keeps_data)
        TABLE_EACH(struct event_by_id, known, &intake->events)
            intake->holds_originals |= event_is_clock(&known->event);
    writer_begin(writer, events, list->events.count);
}

void intake_free(struct intake *intake)
{
    table_free(&intake->events);
    tree_filter_free(&intake->tree);
    VEC_EACH(records, &intake->taken)
        text_free(records);
    VEC_FREE(&intake->taken);
    process_maps_free(&intake->maps);
    originals_free(&intake->originals);
    kernel_keeper_free(&intake->kernel);
    pacing_free(&intake->pacing);
    sleepers_free(&intake->sleepers);
    stills_free(&intake->stills);
}

/* How long ago, at least, a record was stamped. The records' clock cannot be read, but it has passed every
 * stamp seen so far, and since then it has run like ours, to within a thousandth. */
static int64_t least_age(struct intake *intake, uint64_t stamp)
{
    int64_t now = clock_now_ns(CLOCK_MONOTONIC), passed = now - intake->record_clock_read;
    if (intake->record_clock)
        intake->record_clock += passed - passed / 1000;
    if ((int64_t)stamp > intake->record_clock) {
        intake->dated_stamp = stamp;
        intake->dated_wall = (uint64_t)clock_now_ns(CLOCK_REALTIME);
    }
    intake->record_clock = MAX(intake->record_clock, (int64_t)stamp);
    intake->record_clock_read = now;
    return stamp ? intake->record_clock - (int64_t)stamp : 0;
}

static void see_mapping(struct intake *intake, struct cursor body, uint8_t *bytes)
{
    size_t size = RECORD_HEADER_SIZE + cursor_left(&body);
    struct record_stamp stamp = { 0 };
    event_read_stamp(&TABLE_AT(&intake->events, struct event_by_id, 0)->event, &body, &stamp);
    binaries_see_mapping(intake->binaries, bytes, size, least_age(intake, stamp.time));
}

static void blank_sample(struct intake *intake, const struct event *event, const struct sample *sample)
{
    if (redact_would_lose_pointer(process_maps_find(&intake->maps, sample->pid, sample->time), event, sample))
        process_maps_refresh(&intake->maps, sample->pid, sample->tid);
    redact_sample(process_maps_find(&intake->maps, sample->pid, sample->time), event, sample);
}

/* In user code the interrupted registers are the user's once more. They end a timer's sample. */
static void drop_repeated_registers(const struct sample *sample, uint8_t *bytes)
{
    uint8_t *end = (uint8_t *)sample->interrupted_regs;
    memset(end - sizeof(uint64_t), PERF_SAMPLE_REGS_ABI_NONE, sizeof(uint64_t));
    memcpy(bytes + offsetof(struct perf_event_header, size), &(uint16_t){ (uint16_t)(end - bytes) },
           sizeof(uint16_t));
}

static const struct event_by_id *event_of_sample(const struct intake *intake, struct cursor body)
{
    uint64_t key = intake->has_ids ? cursor_u64(&body) : 0;
    return TABLE_FIND(&intake->events, struct event_by_id, &key);
}

struct record_stamp intake_stamp(const struct intake *intake, struct record record)
{
    struct record_stamp stamp = { 0 };
    const struct event_by_id *known =
        record.type == PERF_RECORD_SAMPLE ? event_of_sample(intake, record.body) : NULL;
    struct sample sample;
    if (known && event_read_sample(&known->event, record.body, &sample))
        stamp = (struct record_stamp){ sample.time, sample.pid, sample.tid, sample.cpu };
    else if (record.type != PERF_RECORD_SAMPLE && record.type < RECORD_ATTR)
        event_read_stamp(&TABLE_AT(&intake->events, struct event_by_id, 0)->event, &record.body, &stamp);
    return stamp;
}

/* False if it is not to be stored. */
static bool see_sample(struct intake *intake, struct record record, uint8_t *bytes)
{
    struct cursor body = record.body;
    const struct event_by_id *known = event_of_sample(intake, body);
    struct sample sample;
    if (!known || !event_read_sample(&known->event, body, &sample))
        return true;
    if (!pacing_see_sample(&intake->pacing, &known->event, body))
        return false;
    stills_see(&intake->stills, &record,
               (struct record_stamp){ sample.time, sample.pid, sample.tid, sample.cpu });
    if (known->event.attr.exclude_callchain_user) {
        const uint32_t raw[] = { sizeof(uint32_t) + sample.chain_length * sizeof(uint64_t), RAW_CHAIN_TAG };
        memcpy(bytes + (sample.chain - bytes) - sizeof raw, raw, sizeof raw);
    }
    size_t size = RECORD_HEADER_SIZE + cursor_left(&body);
    bool in_user_code = (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
    if (watcher_see_sample(intake->watcher, &known->event, &sample, in_user_code))
        memcpy(bytes + offsetof(struct perf_event_header, misc),
               &(uint16_t){ record.misc | SAMPLE_MISC_DISTORTED }, sizeof record.misc);
    if (!pacing_keeps(&intake->pacing, &known->event, body, &sample))
        return false;
    jit_recorder_see_sample(intake->jit, &sample, known->event.attr.sample_regs_user);
    bool is_held = intake->holds_originals && event_is_clock(&known->event) && sample.user_regs &&
                   in_user_code && originals_hold_sample(&intake->originals, bytes, size);
    if (!intake->keeps_data)
        blank_sample(intake, &known->event, &sample);
    if (is_held)
        originals_hold_blanked(&intake->originals, bytes, size);
    if (sample.interrupted_regs && in_user_code)
        drop_repeated_registers(&sample, bytes);
    else if (sample.interrupted_regs)
        redact_kernel_registers(process_maps_find(&intake->maps, sample.pid, sample.time), &known->event,
                                &sample);
    kernel_keeper_see(&intake->kernel, &sample);
    intake->counts.samples++;
    intake->first_time = MIN(intake->first_time, sample.time);
    intake->last_time = MAX(intake->last_time, sample.time);
    binaries_see_sample(intake->binaries, sample.pid);
    binaries_see_address(intake->binaries, sample.ip);
    for (uint32_t i = 0; i < sample.chain_length; i++)
        binaries_see_address(intake->binaries, load_u64(sample.chain + i * sizeof(uint64_t), false));
    return true;
}

static bool see_switch(struct intake *intake, struct record record)
{
    struct record_stamp stamp = { 0 };
    if (!event_read_stamp(&TABLE_AT(&intake->events, struct event_by_id, 0)->event, &record.body, &stamp))
        return true;
    pacing_see_switch(&intake->pacing, &record, stamp);
    sleepers_see(&intake->sleepers, &record, stamp);
    watcher_see_switch(intake->watcher, &record, stamp);
    return record.type == PERF_RECORD_COMM || stills_see(&intake->stills, &record, stamp);
}

/* False if it is not to be stored. */
static bool see_record(struct intake *intake, struct record record, uint8_t *bytes)
{
    if (record.type == PERF_RECORD_SAMPLE)
        return see_sample(intake, record, bytes);
    jit_recorder_see_record(intake->jit, record);
    switch (record.type) {
    case PERF_RECORD_MMAP2:
        watcher_see_record(intake->watcher, record);
        see_mapping(intake, record.body, bytes);
        break;
    case PERF_RECORD_FORK: {
        watcher_see_record(intake->watcher, record);
        int32_t pid = (int32_t)cursor_u32(&record.body);
        binaries_see_fork(intake->binaries, pid, (int32_t)cursor_u32(&record.body));
        break;
    }
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
    case PERF_RECORD_EXIT:
        return see_switch(intake, record);
    case PERF_RECORD_COMM:
        watcher_see_record(intake->watcher, record);
        intake->saw_exec |= (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
        if (record.misc & PERF_RECORD_MISC_COMM_EXEC)
            see_switch(intake, record);
        break;
    case PERF_RECORD_LOST:
        cursor_take(&record.body, 1, sizeof(uint64_t)); /* the id */
        intake->counts.lost += cursor_u64(&record.body);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        intake->counts.lost += cursor_u64(&record.body);
        break;
    case PERF_RECORD_THROTTLE:
        intake->counts.throttles++;
        break;
    case PERF_RECORD_AUX:
        cursor_take(&record.body, 2, sizeof(uint64_t)); /* offset and size */
        intake->counts.aux_gaps += (cursor_u64(&record.body) & PERF_AUX_FLAG_TRUNCATED) != 0;
        break;
    default:
        break;
    }
    return true;
}

static bool changes_mappings(uint32_t type)
{
    return type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM || type == PERF_RECORD_FORK ||
           type == PERF_RECORD_EXIT;
}

static void store_records(struct intake *intake, struct text *records)
{
    if (!records->length)
        return;
    uint8_t *bytes = (uint8_t *)records->chars;
    struct cursor rest = cursor_over(bytes, records->length, false);
    size_t kept = 0; /* a sample may become shorter */
    for (struct record record; record_next(&rest, &record);) {
        uint8_t *whole = bytes + (record.body.at - bytes) - RECORD_HEADER_SIZE;
        if (!see_record(intake, record, whole))
            continue;
        if (intake->holds_originals && changes_mappings(record.type))
            originals_hold_side_band(&intake->originals, whole, (size_t)(rest.at - whole));
        size_t size = load_u16(whole + offsetof(struct perf_event_header, size), false);
        memmove(bytes + kept, whole, size);
        kept += size;
    }
    least_age(intake, intake->last_time);
    writer_kernel_records(intake->writer, bytes, kept);
}

static void see_maps(struct intake *intake, const struct text *records, size_t count)
{
    process_maps_see(&intake->maps, &TABLE_AT(&intake->events, struct event_by_id, 0)->event, records, count);
}

void intake_records(struct intake *intake, struct text *records)
{
    see_maps(intake, records, 1);
    store_records(intake, records);
}

void intake_take_rings(struct intake *intake, struct counters *counters)
{
    least_age(intake, 0);
    intake->taken_at = (uint64_t)intake->record_clock;
    intake->pacing.slowest = watcher_keep_pace(intake->watcher, intake->pacing.gear);
    while (intake->taken.count < counters->cpus.count)
        VEC_PUSH(&intake->taken, (struct text){ 0 });
    for (size_t i = 0; i < counters->cpus.count; i++)
        ring_take_records(&counters->cpus.items[i].ring, &intake->taken.items[i]);
    see_maps(intake, intake->taken.items, intake->taken.count);
}

static void see_packets(struct intake *intake, const uint8_t *bytes, size_t size, uint64_t stream_offset,
                        int32_t cpu)
{
    struct sample sample = { .pid = -1, .cpu = cpu };
    for (size_t at = 0; at < size;) {
        struct spe_packet packet = spe_packet_read(bytes + at, size - at, stream_offset + at);
        if (packet.type == SPE_END || packet.type == SPE_TIMESTAMP) {
            intake->counts.samples++;
            binaries_see_sample(intake->binaries, -1);
            sample.time =
                packet.type == SPE_TIMESTAMP ? spe_clock_time(&intake->spe_clock, packet.payload) : 0;
            jit_recorder_see_sample(intake->jit, &sample, 0);
            kernel_keeper_see(&intake->kernel, &sample);
            watcher_see_sample(intake->watcher, NULL, &sample, (int64_t)sample.ip > 0);
            sample = (struct sample){ .pid = -1, .cpu = cpu };
        }
        uint64_t address = (uint64_t)((int64_t)(packet.payload << 8) >> 8);
        if (packet.type == SPE_ADDRESS && packet.index == SPE_ADDRESS_PC)
            binaries_see_address(intake->binaries, sample.ip = address);
        if (packet.type == SPE_ADDRESS && packet.index == SPE_ADDRESS_VIRTUAL)
            sample.addr = address;
        at += MAX(packet.length, 1);
    }
}

static void write_stills(struct intake *intake)
{
    struct text *records = &intake->stills.out.records;
    if (records->length)
        writer_kernel_records(intake->writer, records->chars, records->length);
    text_cut(records, 0);
}

bool intake_ring(struct intake *intake, struct ring *ring, uint32_t index, int32_t cpu)
{
    struct text *bytes = &intake->taken.items[index];
    intake->saw_exec = false;
    if (intake->has_strangers)
        tree_filter_apply(&intake->tree, bytes);
    store_records(intake, bytes);
    if (index + 1 == intake->taken.count && !intake->needs_all_switches) {
        stills_advance(&intake->stills, intake->taken_at,
                       quota_settle(&intake->stills.quota, clock_now_ms()));
        write_stills(intake);
    }
    bool had_records = bytes->length > 0;
    if (!ring->aux)
        return had_records;
    uint64_t offset = ring_take_aux(ring, bytes);
    if (!bytes->length)
        return had_records;
    see_packets(intake, (const uint8_t *)bytes->chars, bytes->length, offset, cpu);
    writer_aux(intake->writer,
               &(struct writer_aux){ bytes->chars, bytes->length, offset, 0, index, cpu, -1 });
    return true;
}

static void prepare_poll(void *context, struct sleep_poll *poll)
{
    struct intake *intake = context;
    poll->asleep_since = stills_place_sleep(&intake->stills, poll->tid, poll->asleep_since);
    redact_stack(process_maps_find(&intake->maps, poll->pid, UINT64_MAX), (uint8_t *)poll->stack,
                 poll->stack_size);
    if (poll->flags & POLL_FUTEX) {
        binaries_see_sample(intake->binaries, poll->pid);
        binaries_see_address(intake->binaries, poll->pc);
    }
}

void intake_survey(struct intake *intake)
{
    intake->sleepers.waiters.jit = intake->jit;
    least_age(intake, 0);
    sleepers_survey(&intake->sleepers, (uint64_t)intake->record_clock);
}

void intake_polls(struct intake *intake)
{
    struct stills *stills = &intake->stills;
    sleepers_settle(&intake->sleepers, stills->frame ? &stills->polls : &stills->out.records, prepare_poll,
                    intake);
    write_stills(intake);
}

void intake_describe_spe(struct intake *intake, uint32_t pmu_type, const struct tick_clock *clock)
{
    /* Without a multiplier, perf divides by zero. */
    static const struct tick_clock ticks_as_they_are = { .multiplier = 1 };
    writer_record(intake->writer, RECORD_TIME_CONV, clock->is_known ? clock : &ticks_as_they_are,
                  sizeof *clock);
    clock = clock->is_known ? clock : &ticks_as_they_are;
    intake->spe_clock = (struct spe_clock){ .shift = clock->shift,
                                            .multiplier = clock->multiplier,
                                            .zero = clock->zero,
                                            .epoch = clock->is_short ? clock->cycles : 0,
                                            .mask = clock->is_short ? clock->mask : UINT64_MAX };
    machine_write_spe_info(intake->writer, pmu_type);
}

void intake_end(struct intake *intake)
{
    stills_end(&intake->stills, intake->taken_at);
    write_stills(intake);
    if (!intake->last_time)
        return;
    struct text section = { 0 };
    pack_u64(&section, intake->first_time);
    pack_u64(&section, intake->last_time);
    writer_feature(intake->writer, FEATURE_SAMPLE_TIME, &section);
    const struct perf_event_attr *attr = &TABLE_AT(&intake->events, struct event_by_id, 0)->event.attr;
    pack_u32(&section, CLOCK_DATA_VERSION);
    pack_u32(&section,
             attr->use_clockid ? (uint32_t)attr->clockid : UINT32_MAX); /* perf's own has no number */
    pack_u64(&section, intake->dated_wall);
    pack_u64(&section, intake->dated_stamp);
    writer_feature(intake->writer, FEATURE_CLOCK_DATA, &section);
}
