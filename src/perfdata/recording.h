/* A perf.data, opened and indexed: file or pipe layout, compressed or not, a file, a directory or stdin.
 *
 * Opening walks every record once. The rare records are kept in memory. Samples and AUX data stay in the
 * file, or in a temporary one if they came from a pipe or were compressed; the index says where they are, so
 * that any number of threads can read them in any order. Nothing changes after opening. */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "base/progress.h"
#include "base/table.h"
#include "base/text.h"
#include "perfdata/charged_time.h"
#include "perfdata/event.h"
#include "perfdata/features.h"

#include <stdatomic.h>

/* Bytes of a file that the recording holds open. */
struct extent {
    int fd;
    uint32_t size;
    uint64_t offset;
};

/* The payload of one AUXTRACE record. */
struct aux_buffer {
    struct extent bytes;
    uint64_t stream_offset; /* where it lies in its ring's endless stream */
    uint64_t reference;
    uint32_t ring;
    int32_t cpu, tid; /* -1 for any */
};

struct record {
    uint32_t type;
    uint16_t misc;
    struct cursor body; /* after the header */
};

/* A record about tasks, mappings, context switches, AUX data or clocks. */
struct side_record {
    struct record record; /* the body ends before the stamp */
    struct record_stamp stamp;
};

struct recording {
    const char *name; /* for messages */
    bool swap;
    bool incomplete; /* cut off, or its recorder was killed */
    struct features features;
    VEC(struct event) events;
    /* MMAP, MMAP2, COMM, FORK, EXIT, AUX, ITRACE_START, KSYMBOL, LOST_SAMPLES, AUXTRACE_INFO and TIME_CONV,
     * in the file's order. After an AUXTRACE_INFO, also SWITCH and SWITCH_CPU_WIDE. */
    VEC(struct side_record) side_records;
    /* Runs of whole records, in the file's order, that hold all the samples, all that show scheduling, and
     * the polls of perfdata/sleep_poll.h. */
    VEC(struct extent) chunks;
    VEC(struct aux_buffer) aux_buffers;
    VEC(struct extent) bursts; /* the records of each: see perfdata/burst_record.h */
    uint64_t record_counts[RECORD_TYPE_LIMIT + 1];
    uint64_t lost_samples;
    bool has_polls;
    struct charged_time charged;
    struct table kept_addresses;       /* see perfdata/kept_address.h */
    struct text code_log, kernel_copy; /* see perfdata/inner_log.h */

    struct table event_ids;
    int sample_id_position;
    /* Where in a sample all events that have a data source keep it; 0 if they differ, or sizes vary. */
    size_t source_offset;
    VEC(int) fds;
    struct arena arena;
};

/* Sees the samples while they are indexed, which can save its owner a pass over the file. */
struct sample_observer {
    /* Called on up to `jobs` threads at once, with whole records of any types. Of the recording, only the
     * events may be used yet. */
    void (*see)(struct sample_observer *observer, unsigned worker, const struct recording *recording,
                struct cursor records);
    /* Either side may set it, and the calls then end. Unless it is set, each sample was seen just once. */
    atomic_bool abandoned;
};

/* Whether the first `size` bytes of a file begin a perf.data, of either byte order. */
bool recording_has_magic(const void *bytes, size_t size);

/* `path` is "-" for stdin; `name` is what messages call it. Up to `jobs` threads read it. A recording that is
 * cut off opens with what is whole, and a note. `observer` may be NULL. */
struct recording *recording_open(const char *path, const char *name, unsigned jobs, struct notes *notes,
                                 const struct progress *progress, struct sample_observer *observer,
                                 struct error *error);
void recording_close(struct recording *recording);

/* A reusable buffer for recording_read. A zeroed one is empty; free `bytes` at the end. */
struct read_buffer {
    uint8_t *bytes;
    size_t capacity;
    struct extent held;
};

/* Reads an extent into `buffer`, unless it is part of the one that is there, and points `bytes` at it. */
bool recording_read(const struct recording *recording, struct extent extent, struct read_buffer *buffer,
                    struct cursor *bytes, struct error *error);

/* The id in a sample, or 0 if it has none or needs none. */
static inline uint64_t recording_sample_id(const struct recording *recording, struct cursor body)
{
    size_t position = (size_t)recording->sample_id_position;
    return position < cursor_left(&body) / 8 ? load_u64(body.at + 8 * position, body.swap) : 0;
}

/* The event that a sample with this id belongs to, or NULL if the id is unknown. */
const struct event *recording_sample_event(const struct recording *recording, uint64_t id);

/* By the id's low bits, the events of one thread's latest samples. A zeroed one is empty. */
struct recent_events {
    struct recent_event {
        uint64_t id;
        const struct event *event;
    } by_id[256];
};

/* NULL unless the id is among them. */
static inline const struct event *recent_events_find(const struct recent_events *events, uint64_t id)
{
    const struct recent_event *recent = &events->by_id[id % ARRAY_SIZE(events->by_id)];
    return recent->id == id ? recent->event : NULL;
}

/* The event of a sample, or NULL if its id is unknown. */
static ALWAYS_INLINE const struct event *recording_event_of(const struct recording *recording,
                                                            struct recent_events *events, struct cursor body)
{
    uint64_t id = recording_sample_id(recording, body);
    const struct event *event = recent_events_find(events, id);
    if (UNLIKELY(!event)) {
        event = recording_sample_event(recording, id);
        events->by_id[id % ARRAY_SIZE(events->by_id)] = (struct recent_event){ id, event };
    }
    return event;
}

/* Takes the stamp off the end of one of the kernel's records. False if the record is too short for it. */
bool recording_read_stamp(const struct recording *recording, struct record *record,
                          struct record_stamp *stamp);

/* From 0 to 1. The kernel counts lost records of all kinds, so this is of the samples and the switches. */
double recording_lost_share(const struct recording *recording);

/* Whether a record says that a task came to a CPU or left it, or that samples are missing there. */
static inline bool record_shows_scheduling(uint32_t type)
{
    return type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE || type == PERF_RECORD_EXIT ||
           type == PERF_RECORD_LOST || type == PERF_RECORD_THROTTLE;
}

/* The AUXTRACE_INFO record if it announces Arm SPE, or NULL. */
const struct record *recording_spe_info(const struct recording *recording);

/* perf's name for a type of record, such as "SAMPLE", or NULL. */
const char *record_type_name(uint32_t type);

/* Equal for the headers of records that have the same type and size. A loop over such records can fetch the
 * next one without waiting for this one's size. */
static inline uint64_t record_likeness(const uint8_t *header)
{
    static const uint8_t compared[] = { 0xff, 0xff, 0xff, 0xff, 0, 0, 0xff, 0xff };
    return load_u64(header, false) & load_u64(compared, false);
}

/* Takes the next record off a chunk. False at the end. */
static inline bool record_next(struct cursor *chunk, struct record *record)
{
    if (cursor_left(chunk) < RECORD_HEADER_SIZE)
        return false;
    size_t size = load_u16(chunk->at + 6, chunk->swap);
    if (size < RECORD_HEADER_SIZE || size > cursor_left(chunk))
        return false;
    record->type = load_u32(chunk->at, chunk->swap);
    record->misc = load_u16(chunk->at + 4, chunk->swap);
    record->body = cursor_over(chunk->at + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE, chunk->swap);
    chunk->at += size;
    return true;
}
