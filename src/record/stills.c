#include "record/stills.h"

#include "perfdata/sleep_poll.h"

enum {
    SHORTEST_FRAME_BITS = 20, /* a millisecond */
    LONGEST_FRAME_BITS = 33,
    ASLEEP = PERF_RECORD_MISC_SWITCH_OUT,
    PREEMPTED = PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
};

struct still_state {
    struct still_key {
        uint64_t end, tid;
    } key;
    struct record_stamp stamp; /* of the last switch */
    uint16_t misc;
    uint64_t polled; /* the start of a sleep in this frame that was */
};

struct still_sleep {
    uint64_t key; /* the tid */
    uint64_t start, stored_start;
};

void stills_free(struct stills *stills)
{
    table_free(&stills->states);
    table_free(&stills->sleeps);
    VEC_FREE(&stills->runners);
    text_free(&stills->polls);
    text_free(&stills->out.records);
}

static struct record_stamp *runner_of(struct stills *stills, int32_t cpu)
{
    while (stills->runners.count <= (size_t)cpu)
        VEC_PUSH(&stills->runners, (struct record_stamp){ 0 });
    return &stills->runners.items[cpu];
}

static uint64_t frame_end(const struct stills *stills, uint64_t time)
{
    return time < stills->open_end ? stills->open_end : (time | (stills->frame - 1)) + 1;
}

/* The rings are read one after the other, so a thread's records are not in order. */
static void add_state(struct stills *stills, uint64_t end, struct record_stamp stamp, uint16_t misc)
{
    struct still_state *state =
        TABLE_GET(&stills->states, struct still_state, &((struct still_key){ end, (uint32_t)stamp.tid }));
    if (stamp.time >= state->stamp.time) {
        state->stamp = stamp;
        state->misc = misc;
    }
}

bool stills_see(struct stills *stills, const struct record *record, struct record_stamp stamp)
{
    bool is_switch = record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    uint16_t misc = is_switch ? record->misc & PREEMPTED : record->type == PERF_RECORD_EXIT ? ASLEEP : 0;
    if (stamp.cpu < 0)
        return true;
    if (!stills->frame) {
        *runner_of(stills, stamp.cpu) = misc ? (struct record_stamp){ 0 } : stamp;
        quota_spend(&stills->quota, is_switch ? RECORD_HEADER_SIZE + cursor_left(&record->body) : 0);
        return true;
    }
    if (stamp.tid > 0 && record->type != PERF_RECORD_SAMPLE)
        add_state(stills, frame_end(stills, stamp.time), stamp, misc);
    return !is_switch;
}

uint64_t stills_place_sleep(struct stills *stills, int32_t tid, uint64_t start)
{
    if (!stills->frame || start < stills->began)
        return start;
    const struct still_sleep *sleep =
        TABLE_FIND(&stills->sleeps, struct still_sleep, &(uint64_t){ (uint32_t)tid });
    if (sleep && sleep->start == start)
        return sleep->stored_start;
    struct still_state *state = TABLE_FIND(&stills->states, struct still_state,
                                           &((struct still_key){ frame_end(stills, start), (uint32_t)tid }));
    if (!state)
        return start;
    state->polled = start;
    return state->key.end;
}

/* A poll of a short sleep must not give its cause to a long one that began in the same frame. So that one is
 * put off by a frame, for which the polled one stands in. */
static void keep_polled_sleeps(struct stills *stills, uint64_t now)
{
    for (size_t i = 0; i < stills->states.count; i++) {
        struct still_state *state = TABLE_AT(&stills->states, struct still_state, i), later = *state;
        if (state->key.end > now || !state->polled || state->misc != ASLEEP ||
            state->stamp.time == state->polled)
            continue;
        state->stamp.time = state->polled;
        add_state(stills, frame_end(stills, later.key.end), later.stamp, ASLEEP);
    }
}

static void put_switch(struct stills *stills, struct record_stamp stamp, uint64_t time, uint16_t misc)
{
    stamp.time = time;
    synthesize_switch(&stills->out, stamp, misc | SWITCH_MISC_STILL);
}

/* In each frame, those that run come last. */
static int compare_states(const void *left, const void *right)
{
    const struct still_state *a = left, *b = right;
    return COMPARE(a->key.end, b->key.end) ?: COMPARE(b->misc, a->misc) ?: COMPARE(a->key.tid, b->key.tid);
}

/* Takes their CPUs from the threads that switched in that frame. */
static void release_cpus(struct stills *stills, uint64_t end)
{
    VEC_EACH(runner, &stills->runners) {
        if (runner->tid <= 0 || !TABLE_FIND(&stills->states, struct still_state,
                                            &((struct still_key){ end, (uint32_t)runner->tid })))
            continue;
        put_switch(stills, *runner, end, PREEMPTED);
        runner->tid = 0;
    }
}

static void put_state(struct stills *stills, const struct still_state *state)
{
    put_switch(stills, state->stamp, state->key.end, state->misc);
    if (!state->misc)
        *runner_of(stills, state->stamp.cpu) = state->stamp;
    if (state->misc == ASLEEP)
        *TABLE_GET(&stills->sleeps, struct still_sleep, &state->key.tid) =
            (struct still_sleep){ state->key.tid, state->stamp.time, state->key.end };
}

/* What is left goes into one frame, which ends at `next_end`. */
static void put_frames(struct stills *stills, uint64_t now, uint64_t next_end)
{
    keep_polled_sleeps(stills, now);
    VEC(struct still_state) states = { 0 };
    TABLE_EACH(struct still_state, state, &stills->states)
        VEC_PUSH(&states, *state);
    VEC_SORT(&states, compare_states);
    size_t before = stills->out.records.length, at = 0;
    for (; at < states.count && states.items[at].key.end <= now; at++) {
        if (!at || states.items[at].key.end != states.items[at - 1].key.end)
            release_cpus(stills, states.items[at].key.end);
        put_state(stills, &states.items[at]);
    }
    table_free(&stills->states);
    for (; at < states.count; at++)
        add_state(stills, next_end, states.items[at].stamp, states.items[at].misc);
    VEC_FREE(&states);
    stills->open_end = next_end;
    quota_spend(&stills->quota, stills->out.records.length - before);
    text_append(&stills->out.records, text_string(&stills->polls), stills->polls.length);
    text_cut(&stills->polls, 0);
}

void stills_advance(struct stills *stills, uint64_t now, unsigned shift)
{
    if ((!stills->frame && !shift) || now < stills->open_end)
        return;
    uint64_t frame = UINT64_C(1) << MIN(SHORTEST_FRAME_BITS + shift, LONGEST_FRAME_BITS);
    stills->began = stills->began ?: now;
    put_frames(stills, now, (now | (frame - 1)) + 1);
    stills->frame = frame;
    stills->longest_frame = MAX(stills->longest_frame, frame);
}

void stills_end(struct stills *stills, uint64_t now)
{
    if (!stills->frame)
        return;
    TABLE_EACH(struct still_state, state, &stills->states)
        now = MAX(now, state->key.end);
    put_frames(stills, now, now);
    VEC_EACH(runner, &stills->runners)
        if (runner->tid > 0)
            put_switch(stills, *runner, now, PREEMPTED);
}

void stills_report(const struct stills *stills, struct notes *notes)
{
    if (stills->longest_frame)
        notes_add(
            notes, NOTE_INFO,
            "to keep the file small, the later context switches were stored in steps of up to %.0f ms; times "
            "asleep still add up, but short sleeps are not counted one by one",
            (double)stills->longest_frame / 1e6);
}
