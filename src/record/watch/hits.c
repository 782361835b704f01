#include "record/watch/hits.h"

#include "record/watch/draw.h"

enum {
    FRAME_REACH = 1 << 16, /* how far above the stack pointer a frame pointer may point */
};

static uint64_t if_address(const struct isa *isa, const struct spans *code, uint64_t stack_pointer,
                           uint64_t word)
{
    uint64_t target = word & isa->code_address_mask;
    return word - stack_pointer < FRAME_REACH ? word : spans_hold(code, target) ? target : 0;
}

static struct hit_frame frame_of(struct live_decoder *decoder, const struct sample *sample)
{
    const struct isa *isa = decoder->isa;
    const struct cells *cells = &decoder->cells;
    const struct spans *code = processes_code(&decoder->processes, sample->pid, sample->tid);
    uint64_t top = cells->stack_pointer;
    struct hit_frame frame = { sample->ip, top,
                               if_address(isa, code, top, cells->values[isa->frame_pointer]) };
    if (isa->link_register != ISA_NO_REGISTER)
        frame.link = if_address(isa, code, top, cells->values[isa->link_register]);
    for (size_t i = 0; i < MIN(cells->stack_size / sizeof(uint64_t), HIT_STACK_WORDS); i++)
        frame.stack[i] = if_address(isa, code, top, load_u64(cells->stack + i * sizeof(uint64_t), false));
    return frame;
}

static uint8_t add_frame(struct hit_taker *taker, const struct sample *sample, struct thread_hits *thread)
{
    struct hit_frame frame = frame_of(taker->decoder, sample);
    for (size_t i = 0; i < thread->frames.count; i++)
        if (memcmp(&thread->frames.items[i], &frame, sizeof frame) == 0)
            return (uint8_t)i;
    jit_recorder_see_sample(taker->jit, sample, taker->setup->event.attr.sample_regs_user);
    binaries_see_address(taker->binaries, sample->ip);
    activity_see_stack(taker->activity, sample->tid, frame.stack_pointer);
    VEC_PUSH(&thread->frames, frame);
    return (uint8_t)(thread->frames.count - 1);
}

/* An instruction that uses two words gives a record for each. */
static bool is_same_trap(const struct event *event, const struct sample *a, const struct sample *b)
{
    size_t size = sizeof(uint64_t) * (size_t)__builtin_popcountll(event->attr.sample_regs_user);
    return a->user_regs && b->user_regs && memcmp(a->user_regs, b->user_regs, size) == 0;
}

static void widen(struct stored_hit *hit, uint64_t word)
{
    uint64_t end = MAX(hit->addr + hit->size, word + WATCHED_WORD_SIZE);
    hit->addr = MIN(hit->addr, word);
    hit->size = (uint8_t)(end - hit->addr);
}

uint64_t hits_take(struct hit_taker *taker, const struct text *records, unsigned hits_per_word,
                   struct thread_hits *thread)
{
    const struct event *event = &taker->setup->event;
    unsigned counts[LINE_WORDS] = { 0 }, trapped = 0;
    uint64_t complete = UINT64_MAX;
    struct sample sample, last = { 0 };
    struct cursor rest = cursor_over(text_string(records), records->length, false);
    thread->hits.count = thread->frames.count = 0;
    for (struct record record; record_next(&rest, &record);) {
        if (record.type != PERF_RECORD_SAMPLE || !event_read_sample(event, record.body, &sample))
            continue;
        unsigned position = word_position(sample.addr);
        if (++counts[position] >= hits_per_word)
            complete = MIN(complete, sample.time);
        struct stored_hit hit;
        if (!(trapped >> position & 1) && is_same_trap(event, &last, &sample)) {
            trapped |= 1U << position;
            if (!thread->hits.items[thread->hits.count - 1].is_exact)
                widen(&thread->hits.items[thread->hits.count - 1], sample.addr);
        } else if (thread->hits.count < (size_t)BURST_WORDS * MOST_HITS_PER_WORD &&
                   live_decoder_hit(taker->decoder, &sample, &hit)) {
            hit.frame = add_frame(taker, &sample, thread);
            VEC_PUSH(&thread->hits, hit);
            last = sample;
            trapped = 1U << position;
        } else {
            complete = MIN(complete, sample.time - 1);
        }
    }
    return complete;
}
