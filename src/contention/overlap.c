#include "contention/overlap.h"

#include "base/bitset.h"
#include "base/vec.h"

enum {
    LEAST_WINDOW_NS = 5000000,
    MOST_WINDOW_NS = 250000000,
    WINDOW_GAPS = 16, /* the window, in typical gaps between samples */
    GAP_PROBES = 255,
    MIN_WINDOW_SAMPLES = 12, /* with fewer, their gaps say little */
    MIN_VISITS = 8,
    MIN_NEAR_MOVES = 3,
    SHORT_RUN_SAMPLES = 3,
    SHORT_RUN_NS = 1000000,
};

enum sign {
    SIGN_VISIT,
    SIGN_WRITE,
    SIGN_COUNT,
};

struct sample_gap {
    uint64_t length;
    bool moves;
};

static bool moves(const struct timed_use *a, const struct timed_use *b)
{
    return overlap_moves(a->user, b->user);
}

static int compare_gaps(const void *left, const void *right)
{
    const struct sample_gap *a = left;
    const struct sample_gap *b = right;
    return a->length != b->length ? COMPARE(a->length, b->length) : COMPARE(a->moves, b->moves);
}

static size_t count_moves(const struct sample_gap *gaps, size_t count)
{
    size_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += gaps[i].moves;
    return sum;
}

/* Sparse samples of threads that take turns alternate too. But there, samples that are near in time are of
 * one thread, while with threads that run at once the distance makes no difference. */
static bool takes_turns(const struct sample_gap *gaps, size_t count)
{
    size_t near = count / 3;
    double expected = (double)count_moves(gaps + near, count - near) * (double)near / (double)(count - near);
    return overlap_far_below((double)count_moves(gaps, near), expected);
}

static uint64_t choose_window(const struct timed_use *uses, size_t count)
{
    if (count < MIN_WINDOW_SAMPLES)
        return LEAST_WINDOW_NS;
    struct sample_gap gaps[GAP_PROBES];
    size_t probes = MIN(count - 1, GAP_PROBES);
    for (size_t i = 0; i < probes; i++) {
        const struct timed_use *use = &uses[i * (count - 1) / probes];
        gaps[i] = (struct sample_gap){ use[1].time - use->time, moves(use, use + 1) };
    }
    sort(gaps, probes, sizeof *gaps, compare_gaps);
    uint64_t window = MIN(gaps[probes / 2].length, MOST_WINDOW_NS / WINDOW_GAPS) * WINDOW_GAPS;
    while (probes && gaps[probes - 1].length > window)
        probes--;
    return window <= LEAST_WINDOW_NS || !probes || takes_turns(gaps, probes) ? LEAST_WINDOW_NS : window;
}

static size_t choose_reach(const struct timed_use *uses, size_t count, size_t reach)
{
    if (count <= reach)
        return reach;
    CLEANUP(bitset_free) struct bitset cpus = { 0 };
    for (size_t i = 0; i < count; i++)
        bitset_add(&cpus, (size_t)(uses[i].user.cpu + 1));
    return reach * MAX(bitset_count(&cpus) / 2, 1);
}

static void find_visits(struct timed_use *uses, size_t count, uint64_t window)
{
    bool after_other = false;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && uses[end].time - uses[end - 1].time <= window &&
               !moves(&uses[end - 1], &uses[end]))
            end++;
        bool before_other = end < count && uses[end].time - uses[end - 1].time <= window;
        bool brief =
            end - first <= SHORT_RUN_SAMPLES || uses[end - 1].time - uses[first].time <= SHORT_RUN_NS;
        for (size_t i = first; i < end; i++)
            uses[i].visits = (after_other && before_other && brief) || (i > first && uses[i].snoops);
        after_other = before_other;
    }
}

/* A sweep in one direction, which remembers where it last passed each sign. */
struct sign_sweep {
    uint64_t window;
    size_t reach;
    const struct timed_use *last[SIGN_COUNT];
};

/* A bit for each sign that is close behind the sweep, or at `use` itself. */
static uint8_t sweep_past(struct sign_sweep *sweep, const struct timed_use *use)
{
    if (use->visits)
        sweep->last[SIGN_VISIT] = use;
    if (use->writes)
        sweep->last[SIGN_WRITE] = use;
    uint8_t near = 0;
    for (int sign = 0; sign < SIGN_COUNT; sign++) {
        const struct timed_use *last = sweep->last[sign];
        if (!last)
            continue;
        const struct timed_use *early = MIN(last, use);
        const struct timed_use *late = MAX(last, use);
        near |= ((size_t)(late - early) <= sweep->reach && late->time - early->time <= sweep->window) << sign;
    }
    return near;
}

/* All that can be said without times: the lesser thread's samples are each a visit. */
static struct overlap mark_timeless(struct timed_use *uses, size_t count)
{
    size_t strangers = 0;
    bool written = false;
    for (size_t i = 0; i < count; i++) {
        strangers += moves(&uses[count / 2], &uses[i]);
        written |= uses[i].writes;
    }
    for (size_t i = 0; i < count; i++)
        uses[i].contended = strangers && written;
    strangers *= written;
    return (struct overlap){ strangers, count, strangers, count, strangers };
}

struct overlap overlap_mark(struct timed_use *uses, size_t count, struct overlap_rule rule)
{
    if (rule.timeless)
        return mark_timeless(uses, count);
    struct sign_sweep forward = { choose_window(uses, count), choose_reach(uses, count, rule.reach) };
    struct sign_sweep backward = forward;
    find_visits(uses, count, forward.window);
    for (size_t i = 0; i < count; i++)
        uses[i].near_before = sweep_past(&forward, &uses[i]);
    struct overlap overlap = { 0 };
    for (size_t i = count; i-- > 0;) {
        struct timed_use *use = &uses[i];
        use->contended = (use->near_before & sweep_past(&backward, use)) == (1 << SIGN_COUNT) - 1;
        if (!use->contended || i == 0)
            continue;
        bool moved = moves(use - 1, use);
        bool near = use->time - use[-1].time <= rule.near;
        overlap_add(&overlap,
                    (struct overlap){ use->visits && (moved || use->snoops), 1, moved, near, near && moved });
    }
    return overlap;
}

void overlap_add(struct overlap *sum, struct overlap part)
{
    sum->visits += part.visits;
    sum->pairs += part.pairs;
    sum->moves += part.moves;
    sum->near_pairs += part.near_pairs;
    sum->near_moves += part.near_moves;
}

bool overlap_is_certain(struct overlap overlap)
{
    if (overlap.visits < MIN_VISITS || overlap.near_moves < MIN_NEAR_MOVES)
        return false;
    double expected = (double)overlap.near_pairs * (double)overlap.moves / (double)overlap.pairs;
    return !overlap_far_below((double)overlap.near_moves, expected);
}
