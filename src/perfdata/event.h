/* The events of a recording, and the samples that each one's attributes lay out. */
#pragma once

#include "base/arena.h"
#include "base/bounds.h"
#include "base/cursor.h"
#include "perfdata/format.h"

/* Where a sample's fields of fixed size are, in bytes; -1 for one that it lacks. */
struct sample_layout {
    int ip, pid, tid, time, addr, cpu, period; /* in the head, which comes first */
    int weight, data_src;                      /* in the tail, which follows the fields whose sizes vary */
    size_t head_size, tail_size;
    size_t size; /* with PHYS_ADDR; 0 if sizes vary */
    uint64_t weight_mask;
    bool has_phys;
    bool is_usual; /* as in `perf c2c record`: of one size, and with all the above but perhaps the period */
    uint8_t user_registers, interrupted_registers; /* how many */
};

struct event {
    struct perf_event_attr attr; /* in this machine's byte order */
    const char *name;            /* never NULL; not safe to print */
    uint16_t index;
    struct sample_layout layout;
};

/* One PERF_RECORD_SAMPLE. A field that its event lacks is 0, or -1 for pid, tid and cpu, or the event's own
 * for the period. The pointers lead into the record, whose words are unaligned and in the recording's byte
 * order. */
struct sample {
    uint64_t ip, time, addr, period, weight, data_src, phys;
    int32_t pid, tid, cpu;
    uint32_t chain_length;
    const uint8_t *chain;
    const uint8_t *user_regs; /* a word for each bit of attr.sample_regs_user, or NULL */
    uint64_t user_regs_abi;
    const uint8_t *user_stack; /* from the stack pointer up */
    uint32_t user_stack_size;
    const uint8_t *interrupted_regs; /* as `user_regs`, for attr.sample_regs_intr: in the kernel, its own */
};

/* What `c2c record` leaves of a register, or of four bytes of the stack, that held the program's data. The
 * word is no valid address on any machine. */
#define REDACTED_HALF UINT32_C(0xc2cdc2cd)
#define REDACTED_WORD UINT64_C(0xc2cdc2cdc2cdc2cd)

/* perf would take a recording with call chains for one to unwind, and print it differently. So unless they
 * were asked for, the kernel's chain is a sample's raw data, after this tag. It takes the same room there. */
#define RAW_CHAIN_TAG UINT32_C(0x6b633263) /* "c2ck" */

/* Who, when and where, as sample_id_all appends it to the kernel's other records. */
struct record_stamp {
    uint64_t time;
    int32_t pid, tid, cpu;
};

static inline bool event_is_clock(const struct event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           (event->attr.config == PERF_COUNT_SW_CPU_CLOCK || event->attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

/* Reads a perf_event_attr of any size. */
void event_read_attr(struct event *event, const uint8_t *bytes, size_t size, bool swap);

/* A name for an event that the recording leaves without one. */
const char *event_default_name(const struct event *event, struct arena *arena);

/* Where the event's id lies in a sample, in words from the start; or in a stamp, in words before the end.
 * -1 if it has none. */
int event_sample_id_position(const struct event *event);
int event_stamp_id_position(const struct event *event);

/* The ns that a clock's sample stands for. */
static inline uint64_t event_sample_time(const struct event *event, uint64_t period)
{
    bool is_frequency = event->attr.freq && !(event->attr.sample_type & PERF_SAMPLE_PERIOD);
    return is_frequency ? 1000000000 / MAX(event->attr.sample_freq, 1) : period;
}

/* Where the user register with that bit of sample_regs_user lies in a sample's block; -1 if it is not there.
 */
static inline int sample_register_offset(uint64_t mask, unsigned bit)
{
    return bit < 64 && mask >> bit & 1 ? 8 * __builtin_popcountll(mask & ((UINT64_C(1) << bit) - 1)) : -1;
}

/* Its value on a little-endian machine, which may be REDACTED_WORD; 0 if it is not there. */
static inline uint64_t event_user_register(const struct event *event, const struct sample *sample,
                                           unsigned bit)
{
    int offset = sample->user_regs ? sample_register_offset(event->attr.sample_regs_user, bit) : -1;
    return offset < 0 ? 0 : load_u64(sample->user_regs + offset, HOST_IS_BIG_ENDIAN);
}

/* Takes the stamp off the end of `body`. False if the record is too short for it. */
bool event_read_stamp(const struct event *event, struct cursor *body, struct record_stamp *stamp);

/* The rest serves every pass over a recording, so it is inline, and checks a sample's size only once. */

/* Reads the fields whose sizes vary, and finds the tail and PHYS_ADDR. False if something is not there. */
bool event_read_variable_fields(const struct event *event, const uint8_t *body, size_t size, bool swap,
                                struct sample *sample, const uint8_t **tail, const uint8_t **phys);

static inline uint64_t sample_u64(const uint8_t *part, int offset, bool swap)
{
    return UNLIKELY(offset < 0) ? 0 : load_u64(part + offset, swap);
}

static inline int32_t sample_i32(const uint8_t *part, int offset, bool swap)
{
    return UNLIKELY(offset < 0) ? -1 : (int32_t)load_u32(part + offset, swap);
}

/* Whether a sample may have one of some bits in its data source. It reads nothing else. */
static inline bool event_sample_may_have(const struct event *event, struct cursor body, uint64_t bits)
{
    const struct sample_layout *layout = &event->layout;
    return !layout->size || cursor_left(&body) < layout->size ||
           sample_u64(body.at + layout->head_size, layout->data_src, body.swap) & bits;
}

static inline bool sample_has_valid_cpu(const struct sample *sample)
{
    return sample->cpu >= -1 && sample->cpu < MAX_CPUS;
}

/* Reads the fields of a whole sample with the usual layout, in this machine's byte order. `layout` is equal
 * to the event's, and may be a copy that the caller keeps at hand. */
static ALWAYS_INLINE void event_read_usual_sample(const struct event *event,
                                                  const struct sample_layout *layout, const uint8_t *body,
                                                  struct sample *sample)
{
    const uint8_t *ip = body + layout->ip, *cpu = body + layout->cpu, *tail = body + layout->head_size;
    sample->ip = load_u64(ip, false);
    sample->pid = (int32_t)load_u32(ip + 8, false);
    sample->tid = (int32_t)load_u32(ip + 12, false);
    sample->time = load_u64(ip + 16, false);
    sample->addr = load_u64(ip + 24, false);
    sample->cpu = (int32_t)load_u32(cpu, false);
    sample->period = UNLIKELY(layout->period < 0) ? event->attr.sample_period : load_u64(cpu + 8, false);
    sample->weight = load_u64(tail, false) & layout->weight_mask;
    sample->data_src = load_u64(tail + 8, false);
    sample->phys = layout->has_phys ? load_u64(tail + layout->tail_size, false) : 0;
}

/* False if the record is too short for the event's fields, or has a register block of unknown layout. */
static ALWAYS_INLINE bool event_read_sample(const struct event *event, struct cursor body,
                                            struct sample *sample)
{
    const struct sample_layout *layout = &event->layout;
    const uint8_t *head = body.at, *tail, *phys;
    if (layout->size) {
        if (UNLIKELY(cursor_left(&body) < layout->size))
            return false;
        tail = head + layout->head_size;
        phys = tail + layout->tail_size;
        sample->chain_length = sample->user_stack_size = sample->user_regs_abi = 0;
        sample->chain = sample->user_regs = sample->user_stack = sample->interrupted_regs = NULL;
    } else {
        /* Into copies, so that the originals can stay in registers. */
        struct sample variable;
        const uint8_t *found_tail, *found_phys;
        if (!event_read_variable_fields(event, head, cursor_left(&body), body.swap, &variable, &found_tail,
                                        &found_phys))
            return false;
        *sample = variable;
        tail = found_tail;
        phys = found_phys;
    }
    sample->ip = sample_u64(head, layout->ip, body.swap);
    sample->pid = sample_i32(head, layout->pid, body.swap);
    sample->tid = sample_i32(head, layout->tid, body.swap);
    sample->time = sample_u64(head, layout->time, body.swap);
    sample->addr = sample_u64(head, layout->addr, body.swap);
    sample->cpu = sample_i32(head, layout->cpu, body.swap);
    sample->period =
        layout->period < 0 ? event->attr.sample_period : load_u64(head + layout->period, body.swap);
    sample->weight = sample_u64(tail, layout->weight, body.swap) & layout->weight_mask;
    sample->data_src = sample_u64(tail, layout->data_src, body.swap);
    sample->phys = layout->has_phys ? load_u64(phys, body.swap) : 0;
    return true;
}
