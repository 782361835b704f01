/* How a recording holds what the watchpoints saw: see decode/watch/bursts.h for the terms.
 *
 * They travel as polls do (perfdata/sleep_poll.h), in EVENT_UPDATE records of kinds of their own. A burst is
 * one record with its head, and directly after it one for each watched thread. */
#pragma once

#include "base/text.h"
#include "perfdata/recording.h"

enum {
    BURST_WORDS = 4, /* as many as a CPU has debug registers */
    WATCHED_WORD_SIZE = 8,
    HIT_STACK_WORDS = 32,
    /* In the header of a timer's sample: a hit held the thread up then. To perf, the bit means nothing. */
    SAMPLE_MISC_DISTORTED = 1 << 12,
};

struct burst_head {
    uint64_t begin, end, hit_cost, ip;
    uint64_t words[BURST_WORDS]; /* the unused ones come last, and are 0 */
    int32_t pid, tid;
};

/* What leads from a hit to its callers. All that is no address of code or of the stack is 0. */
struct hit_frame {
    uint64_t pc, stack_pointer, frame_pointer, link;
    uint64_t stack[HIT_STACK_WORDS];
};

struct stored_hit {
    uint64_t time, ip, addr;
    int32_t cpu;
    uint8_t size, op;
    uint8_t is_exact; /* else `addr` and `size` are the watched word's */
    uint8_t frame;    /* its index among the thread's */
};

struct thread_hits {
    int32_t pid, tid;
    VEC(struct stored_hit) hits;
    VEC(struct hit_frame) frames;
};

void thread_hits_free(struct thread_hits *thread);

/* Each appends a whole record. A thread has at most 128 hits. */
void burst_head_pack(struct text *out, const struct burst_head *head);
void thread_hits_pack(struct text *out, const struct thread_hits *thread);

/* Each is false for any other record, and for a damaged one. `thread` is zeroed, or was read into before. */
bool burst_head_read(struct record record, struct burst_head *head);
bool thread_hits_read(struct record record, struct thread_hits *thread);

/* Adds a record that lies at `extent` to the recording's bursts, if it is part of one. */
void bursts_index(struct recording *recording, struct record record, struct extent extent);
