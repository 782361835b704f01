#include "perfdata/burst_record.h"

#include "perfdata/pack.h"

#define HEAD_KIND UINT64_C(0x3174737262633263) /* "c2cbrst1" */
#define HITS_KIND UINT64_C(0x3173746968633263) /* "c2chits1" */

enum {
    MOST_BURST_BYTES = 16 << 20, /* far more than the recorder writes */
};

void thread_hits_free(struct thread_hits *thread)
{
    VEC_FREE(&thread->hits);
    VEC_FREE(&thread->frames);
}

static size_t begin_update(struct text *out, uint64_t kind)
{
    size_t start = pack_record(out, RECORD_EVENT_UPDATE, 0);
    pack_u64(out, kind);
    pack_u64(out, 0); /* to perf, the first event */
    return start;
}

static bool take_kind(struct record *record, uint64_t kind)
{
    return record->type == RECORD_EVENT_UPDATE && cursor_u64(&record->body) == kind &&
           cursor_take(&record->body, 1, sizeof(uint64_t));
}

void burst_head_pack(struct text *out, const struct burst_head *head)
{
    size_t start = begin_update(out, HEAD_KIND);
    pack_bytes(out, head, sizeof *head);
    pack_record_end(out, start);
}

void thread_hits_pack(struct text *out, const struct thread_hits *thread)
{
    size_t start = begin_update(out, HITS_KIND);
    pack_u32(out, (uint32_t)thread->pid);
    pack_u32(out, (uint32_t)thread->tid);
    pack_u32(out, (uint32_t)thread->frames.count);
    pack_u32(out, (uint32_t)thread->hits.count);
    pack_bytes(out, thread->frames.items, thread->frames.count * sizeof *thread->frames.items);
    pack_bytes(out, thread->hits.items, thread->hits.count * sizeof *thread->hits.items);
    pack_record_end(out, start);
}

bool burst_head_read(struct record record, struct burst_head *head)
{
    struct cursor *body = &record.body;
    if (!take_kind(&record, HEAD_KIND))
        return false;
    head->begin = cursor_u64(body);
    head->end = cursor_u64(body);
    head->hit_cost = cursor_u64(body);
    head->ip = cursor_u64(body);
    for (size_t i = 0; i < BURST_WORDS; i++)
        head->words[i] = cursor_u64(body);
    head->pid = (int32_t)cursor_u32(body);
    head->tid = (int32_t)cursor_u32(body);
    return !body->overrun && head->begin < head->end && head->words[0];
}

static struct hit_frame take_frame(struct cursor *body)
{
    struct hit_frame frame;
    frame.pc = cursor_u64(body);
    frame.stack_pointer = cursor_u64(body);
    frame.frame_pointer = cursor_u64(body);
    frame.link = cursor_u64(body);
    const uint8_t *stack = cursor_take(body, 1, sizeof frame.stack);
    memcpy(frame.stack, stack, sizeof frame.stack); /* which stays in the program's byte order */
    return frame;
}

static struct stored_hit take_hit(struct cursor *body)
{
    struct stored_hit hit;
    hit.time = cursor_u64(body);
    hit.ip = cursor_u64(body);
    hit.addr = cursor_u64(body);
    hit.cpu = (int32_t)cursor_u32(body);
    hit.size = cursor_u8(body);
    hit.op = cursor_u8(body);
    hit.is_exact = cursor_u8(body);
    hit.frame = cursor_u8(body);
    return hit;
}

bool thread_hits_read(struct record record, struct thread_hits *thread)
{
    struct cursor *body = &record.body;
    if (!take_kind(&record, HITS_KIND))
        return false;
    thread->pid = (int32_t)cursor_u32(body);
    thread->tid = (int32_t)cursor_u32(body);
    uint64_t frames = cursor_u32(body), hits = cursor_u32(body);
    if (body->overrun ||
        frames * sizeof(struct hit_frame) + hits * sizeof(struct stored_hit) > cursor_left(body))
        return false;
    thread->frames.count = thread->hits.count = 0;
    while (thread->frames.count < frames)
        VEC_PUSH(&thread->frames, take_frame(body));
    while (thread->hits.count < hits)
        VEC_PUSH(&thread->hits, take_hit(body));
    VEC_EACH(hit, &thread->hits)
        if (hit->frame >= frames || hit->cpu < -1 || hit->cpu >= MAX_CPUS || !hit->size)
            return false;
    return true;
}

void bursts_index(struct recording *recording, struct record record, struct extent extent)
{
    if (take_kind(&(struct record){ record.type, .body = record.body }, HEAD_KIND)) {
        VEC_PUSH(&recording->bursts, extent);
    } else if (recording->bursts.count && take_kind(&record, HITS_KIND)) {
        struct extent *last = &recording->bursts.items[recording->bursts.count - 1];
        if (last->fd == extent.fd && last->offset + last->size == extent.offset &&
            last->size < MOST_BURST_BYTES)
            last->size += extent.size;
    }
}
