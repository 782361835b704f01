#include "perfdata/event.h"

enum {
    ATTR_FLAGS_OFFSET = 40,
    BRANCH_ENTRY_WORDS = 3,
    BRANCH_HAS_COUNTERS = 1 << 19,
};

static uint8_t reverse_bits(uint8_t byte)
{
    uint8_t reversed = 0;
    for (int bit = 0; bit < 8; bit++)
        reversed |= (byte >> bit & 1) << (7 - bit);
    return reversed;
}

static int field_count(uint64_t fields)
{
    return __builtin_popcountll(fields);
}

/* The offset of the next field of a part, or -1 if it is not present. */
static int place(size_t *part_size, uint64_t present)
{
    return present ? (int)(*part_size += 8) - 8 : -1;
}

static struct sample_layout lay_out(uint64_t type)
{
    struct sample_layout layout = { .has_phys = type & PERF_SAMPLE_PHYS_ADDR };
    place(&layout.head_size, type & PERF_SAMPLE_IDENTIFIER);
    layout.ip = place(&layout.head_size, type & PERF_SAMPLE_IP);
    layout.pid = place(&layout.head_size, type & PERF_SAMPLE_TID);
    layout.tid = layout.pid < 0 ? -1 : layout.pid + 4;
    layout.time = place(&layout.head_size, type & PERF_SAMPLE_TIME);
    layout.addr = place(&layout.head_size, type & PERF_SAMPLE_ADDR);
    place(&layout.head_size, type & PERF_SAMPLE_ID);
    place(&layout.head_size, type & PERF_SAMPLE_STREAM_ID);
    layout.cpu = place(&layout.head_size, type & PERF_SAMPLE_CPU);
    layout.period = place(&layout.head_size, type & PERF_SAMPLE_PERIOD);

    layout.weight = place(&layout.tail_size, type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
    layout.weight_mask = type & PERF_SAMPLE_WEIGHT_STRUCT ? UINT32_MAX : UINT64_MAX;
    layout.data_src = place(&layout.tail_size, type & PERF_SAMPLE_DATA_SRC);
    place(&layout.tail_size, type & PERF_SAMPLE_TRANSACTION);
    if (!(type & (PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK |
                  PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_INTR)))
        layout.size = layout.head_size + layout.tail_size + (layout.has_phys ? 8 : 0);
    layout.is_usual = layout.size && (layout.ip | layout.pid | layout.time | layout.addr | layout.cpu |
                                      layout.weight | layout.data_src) >= 0;
    return layout;
}

void event_read_attr(struct event *event, const uint8_t *bytes, size_t size, bool swap)
{
    /* The width of each field in turn. The flags are bit-fields, whose bytes keep their places. */
    static const uint8_t widths[] = { 4, 4, 8, 8, 8, 8, 8, 4, 4, 8, 8, 8, 8, 4, 4, 8, 4, 2, 2, 4, 4, 8 };
    uint8_t *attr = (uint8_t *)&event->attr;
    memset(attr, 0, sizeof event->attr);
    memcpy(attr, bytes, MIN(size, sizeof event->attr));
    for (size_t i = 0, at = 0; swap && i < sizeof widths && at < sizeof event->attr; at += widths[i++]) {
        uint8_t field[8];
        memcpy(field, attr + at, widths[i]);
        for (size_t byte = 0; byte < widths[i]; byte++)
            attr[at + byte] =
                at == ATTR_FLAGS_OFFSET ? reverse_bits(field[byte]) : field[widths[i] - 1 - byte];
    }
    event->layout = lay_out(event->attr.sample_type);
    event->layout.user_registers = (uint8_t)field_count(event->attr.sample_regs_user);
    event->layout.interrupted_registers = (uint8_t)field_count(event->attr.sample_regs_intr);
}

const char *event_default_name(const struct event *event, struct arena *arena)
{
    static const char *const hardware[] = { "cycles",       "instructions", "cache-references",
                                            "cache-misses", "branches",     "branch-misses" };
    static const char *const software[] = {
        "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
        "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"
    };
    uint64_t config = event->attr.config;
    if (event->attr.type == PERF_TYPE_HARDWARE && config < ARRAY_SIZE(hardware))
        return hardware[config];
    if (event->attr.type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software))
        return software[config];
    return arena_printf(arena, "type %u, config 0x%llx", event->attr.type, event->attr.config);
}

int event_sample_id_position(const struct event *event)
{
    uint64_t type = event->attr.sample_type;
    if (type & PERF_SAMPLE_IDENTIFIER)
        return 0;
    if (!(type & PERF_SAMPLE_ID))
        return -1;
    return field_count(type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
}

int event_stamp_id_position(const struct event *event)
{
    uint64_t type = event->attr.sample_id_all ? event->attr.sample_type : 0;
    if (type & PERF_SAMPLE_IDENTIFIER)
        return 1;
    if (!(type & PERF_SAMPLE_ID))
        return -1;
    return 1 + field_count(type & (PERF_SAMPLE_CPU | PERF_SAMPLE_STREAM_ID));
}

static inline uint64_t word_if(struct cursor *body, uint64_t present)
{
    return present ? cursor_u64(body) : 0;
}

static ALWAYS_INLINE void skip_counter_values(struct cursor *body, uint64_t format)
{
    uint64_t values = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
    cursor_take(body, field_count(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)),
                8);
    cursor_take(body, values, 8 * (1 + field_count(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST))));
}

static ALWAYS_INLINE void skip_branches(struct cursor *body, uint64_t branch_type)
{
    uint64_t count = cursor_u64(body);
    word_if(body, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
    cursor_take(body, count, 8 * (BRANCH_ENTRY_WORDS + !!(branch_type & BRANCH_HAS_COUNTERS)));
}

static inline const uint8_t *take_registers(struct cursor *body, size_t count, uint64_t *abi)
{
    *abi = cursor_u64(body);
    if (*abi > PERF_SAMPLE_REGS_ABI_64)
        body->overrun = true; /* SIMD registers follow, and so the later fields cannot be found */
    return *abi ? cursor_take(body, count, 8) : NULL;
}

/* The fields between PERIOD and WEIGHT, whose sizes vary. */
static ALWAYS_INLINE void read_variable_fields(const struct event *event, struct cursor *body,
                                               struct sample *sample)
{
    const struct perf_event_attr *attr = &event->attr;
    uint64_t type = attr->sample_type;
    if (type & PERF_SAMPLE_READ)
        skip_counter_values(body, attr->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        uint64_t length = cursor_u64(body);
        sample->chain = cursor_take(body, length, 8);
        sample->chain_length = (uint32_t)length;
    }
    if (type & PERF_SAMPLE_RAW) {
        uint32_t size = cursor_u32(body);
        const uint8_t *raw = cursor_take(body, size, 1);
        if (raw && size > sizeof(uint64_t) && load_u32(raw, body->swap) == RAW_CHAIN_TAG) {
            sample->chain = raw + sizeof(uint32_t);
            sample->chain_length = (size - sizeof(uint32_t)) / sizeof(uint64_t);
        }
    }
    if (type & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(body, attr->branch_sample_type);
    if (type & PERF_SAMPLE_REGS_USER)
        sample->user_regs = take_registers(body, event->layout.user_registers, &sample->user_regs_abi);
    if (type & PERF_SAMPLE_STACK_USER) {
        uint64_t room = cursor_u64(body);
        sample->user_stack = cursor_take(body, room, 1);
        uint64_t filled = word_if(body, room);
        sample->user_stack_size = (uint32_t)MIN(filled, room);
    }
}

bool event_read_variable_fields(const struct event *event, const uint8_t *body, size_t size, bool swap,
                                struct sample *sample, const uint8_t **tail, const uint8_t **phys)
{
    struct cursor rest = cursor_over(body, size, swap);
    sample->chain_length = sample->user_stack_size = sample->user_regs_abi = 0;
    sample->chain = sample->user_regs = sample->user_stack = sample->interrupted_regs = NULL;
    cursor_take(&rest, 1, event->layout.head_size);
    read_variable_fields(event, &rest, sample);
    *tail = cursor_take(&rest, 1, event->layout.tail_size);
    uint64_t abi;
    if (event->attr.sample_type & PERF_SAMPLE_REGS_INTR)
        sample->interrupted_regs = take_registers(&rest, event->layout.interrupted_registers, &abi);
    *phys = cursor_take(&rest, event->layout.has_phys, 8);
    return !rest.overrun;
}

bool event_read_stamp(const struct event *event, struct cursor *body, struct record_stamp *stamp)
{
    uint64_t type = event->attr.sample_id_all ? event->attr.sample_type : 0;
    size_t size =
        8 * (size_t)field_count(type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                        PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));
    *stamp = (struct record_stamp){ 0, -1, -1, -1 };
    if (size > cursor_left(body))
        return false;
    body->end -= size;
    struct cursor fields = cursor_over(body->end, size, body->swap);
    if (type & PERF_SAMPLE_TID) {
        stamp->pid = (int32_t)cursor_u32(&fields);
        stamp->tid = (int32_t)cursor_u32(&fields);
    }
    stamp->time = word_if(&fields, type & PERF_SAMPLE_TIME);
    word_if(&fields, type & PERF_SAMPLE_ID);
    word_if(&fields, type & PERF_SAMPLE_STREAM_ID);
    if (type & PERF_SAMPLE_CPU)
        stamp->cpu = (int32_t)cursor_u32(&fields);
    return true;
}
