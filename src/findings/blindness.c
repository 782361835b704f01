#include "findings/blindness.h"

#include "base/text.h"
#include "target/leftovers.h"

#include <inttypes.h>
#include <math.h>

enum {
    MIN_SAMPLES = 100,
    MIN_CONCURRENT_SAMPLES = 50,
    MIN_EFFECTIVE_SAMPLES = 30, /* with fewer, even a share of a tenth can go unseen */
    MOST_UNSEEN_PERCENT = 20,   /* of a run: lost, not decoded, or crowded out */
};

const struct label blindness_labels[BLIND_COUNT] = {
    [BLIND_NOT] = { NULL, NULL },
    [BLIND_TOO_SHORT] = { "too-short", "the run is too short; let it work for a second or more" },
    [BLIND_ONE_THREAD] = { "one-thread", "only one thread ran" },
    [BLIND_NEVER_AT_ONCE] = { "never-at-once", "its threads never ran at once on different CPUs; give it at "
                                               "least two idle CPUs" },
    [BLIND_NO_CODE] = { "no-code", "much of it is in binaries that were not found, or in generated code that "
                                   "was not copied; "
                                   "-v names the binaries, --symfs says where they are, and `c2c record` "
                                   "copies generated code" },
    [BLIND_WRONG_EVENT] = { "wrong-event", "its events do not sample memory accesses; record with `c2c "
                                           "record`, without -e" },
    [BLIND_UNDECODED] = { "undecoded", "much of its code could not be decoded; use a 64-bit build that is "
                                       "not stripped, or a hardware sampler" },
    [BLIND_LOST_SAMPLES] = { "lost-samples",
                             "many samples were lost; record again with a larger -m or a lower rate" },
    [BLIND_CUT_OFF] = { "cut-off", "the file is cut off, or its recorder was killed or ran out of disk; copy "
                                   "it again, or record again" },
    [BLIND_BUSY_MACHINE] = { "busy-machine", "a busy machine kept its threads from running at once; give it "
                                             "CPUs that nothing else uses" },
    [BLIND_LEFT_RUNNING] = { "left-running", "the command ended while processes that it started still ran; "
                                             "make it wait for them, or record them with -p" },
    [BLIND_FEW_WEIGHTS] = { "few-weighted-samples", "its costs rest on too few samples with a latency; "
                                                    "record for longer, or at a higher rate" },
};

/* The first cause stands. `figure` may be NULL. */
static void set_blind(struct explanation *run, enum blindness cause, const char *figure)
{
    if (run->blindness)
        return;
    const char *words = blindness_labels[cause].words;
    int length = (int)strcspn(words, ";");
    run->blindness = cause;
    run->blindness_reason =
        figure ? arena_printf(&run->arena, "%.*s (%s)%s", length, words, figure, words + length) : words;
}

static void set_next_step(struct explanation *run, const char *words)
{
    const char *reason = run->blindness_reason;
    run->blindness_reason = arena_printf(&run->arena, "%.*s; %s", (int)strcspn(reason, ";"), reason, words);
}

static void check_unseen(struct explanation *run, enum blindness cause, double part, double whole,
                         const char *whole_words)
{
    if (100 * part > MOST_UNSEEN_PERCENT * whole)
        set_blind(run, cause, arena_printf(&run->arena, "%.0f%% of %s", 100 * part / whole, whole_words));
}

void blindness_check_decoding(struct explanation *run, uint64_t harmless)
{
    double user = 0, undecoded = 0;
    for (enum access_origin origin = 0; origin < ORIGIN_COUNT; origin++) {
        user += origin == ORIGIN_KERNEL ? 0 : (double)run->origins[origin];
        undecoded += origin_is_undecoded(origin) ? (double)run->origins[origin] : 0;
    }
    double absent = (double)run->origins[ORIGIN_NO_BINARY] + (double)run->origins[ORIGIN_GENERATED_CODE];
    check_unseen(run, BLIND_NO_CODE, absent, user, "user time");
    if (run->blindness)
        return;
    check_unseen(run, BLIND_UNDECODED, undecoded - (double)harmless, user, "user time");
    double lost = (double)run->origins[ORIGIN_LOST_REGISTER] - (double)harmless;
    if (run->blindness && 2 * lost > undecoded - (double)harmless)
        set_next_step(
            run,
            "the registers did not show its addresses, so record for longer, or with a hardware sampler");
}

void blindness_check_weights(struct explanation *run)
{
    if (run->finding_count && run->effective_samples && run->effective_samples < MIN_EFFECTIVE_SAMPLES)
        set_blind(
            run, BLIND_FEW_WEIGHTS,
            arena_printf(&run->arena, "as good as %" PRIu64 " of equal weight", run->effective_samples));
}

void blindness_set_uncertain(struct explanation *run, double percent, double limit)
{
    set_blind(run, BLIND_FEW_WEIGHTS,
              arena_printf(&run->arena, "they leave room for %.3g%%, and the limit is %g%%", percent, limit));
}

/* Nothing tells how much a full AUX buffer lost, so each counts as lost whole. */
static void check_aux_buffers(struct explanation *run, const struct recording *recording)
{
    uint64_t truncated = 0;
    VEC_EACH(side, &recording->side_records) {
        struct cursor body = side->record.body;
        if (side->record.type == PERF_RECORD_AUX && cursor_take(&body, 2, sizeof(uint64_t)))
            truncated += !!(cursor_u64(&body) & PERF_AUX_FLAG_TRUNCATED);
    }
    check_unseen(run, BLIND_LOST_SAMPLES, (double)truncated,
                 (double)recording->record_counts[PERF_RECORD_AUX], "the buffers overflowed");
}

static void check_recording(struct explanation *run, const struct recording *recording)
{
    if (recording->incomplete)
        set_blind(run, BLIND_CUT_OFF, NULL);
    check_unseen(run, BLIND_LOST_SAMPLES, recording_lost_share(recording), 1, "all");
    check_aux_buffers(run, recording);
    uint64_t left = leftovers_count(recording);
    if (left)
        set_blind(run, BLIND_LEFT_RUNNING,
                  arena_printf(&run->arena, "%" PRIu64 " thread%s", left, text_plural(left)));
}

static uint64_t concurrent_samples(const struct coverage *coverage)
{
    uint64_t concurrent = 0;
    TABLE_EACH(struct tick, tick, &coverage->ticks)
        if (tick->actors.least != tick->actors.most && tick->cpus.least != tick->cpus.most)
            concurrent += tick->samples;
    return concurrent;
}

/* A clock that sampled only the kernel saw no access; and neither did hardware that gave no address. */
static bool saw_no_access(const struct coverage *coverage, const struct sampler *sampler)
{
    if (coverage->samples - coverage->idle < MIN_SAMPLES)
        return false;
    return sampler->decodes_code ? coverage->origins[ORIGIN_KERNEL] == coverage->samples
                                 : !coverage->origins[ORIGIN_SAMPLED];
}

static void find_blindness(struct explanation *run, const struct coverage *coverage,
                           const struct trace *trace, const struct schedule *schedule)
{
    if (trace->sampler.only_software)
        set_blind(run, BLIND_WRONG_EVENT, NULL);
    if (!run->blindness && !coverage->samples && !filter_is_empty(&trace->options->filter)) {
        run->blindness = BLIND_TOO_SHORT;
        run->blindness_reason = "no samples pass the filters; widen them, or leave them out";
    }
    check_recording(run, trace->recording);
    if (saw_no_access(coverage, &trace->sampler))
        set_blind(run, BLIND_WRONG_EVENT, NULL);
    if (coverage->samples - coverage->idle < MIN_SAMPLES)
        set_blind(run, BLIND_TOO_SHORT, NULL);
    if (coverage->actors.count < 2 && !run->lock_wait)
        set_blind(run, BLIND_ONE_THREAD, NULL);
    if (concurrent_samples(coverage) < MIN_CONCURRENT_SAMPLES && !explanation_is_serialised(run))
        set_blind(run, BLIND_NEVER_AT_ONCE, NULL);
    blindness_check_decoding(run, lost_loads_excused(&coverage->lost_loads));
    check_unseen(run, BLIND_BUSY_MACHINE, schedule->crowded_out, 1, "their CPU time");
}

void blindness_assess(const struct coverage *coverage, const struct schedule *schedule,
                      const struct trace *trace, struct explanation *run)
{
    const struct sampler *sampler = &trace->sampler;
    run->samples = coverage->samples;
    uint64_t program_time = schedule->cpu_time - MIN(schedule->cpu_time, trace->overhead.cost);
    run->cost = sampler->cost_is_time ? MAX(coverage->cost, program_time)
                                      : coverage->cost ?: coverage->samples;
    if (!sampler->cost_is_time && coverage->cost)
        run->effective_samples = (uint64_t)llround((double)coverage->cost * (double)coverage->cost /
                                                   (double)coverage->squared_cost);
    memcpy(run->origins, coverage->origins, sizeof run->origins);
    run->duration = coverage->last_time - coverage->first_time;
    run->thread_count = coverage->actors.count;
    run->cpu_count = bitset_count(&coverage->cpus);
    if (sampler->omits_kernel && !schedule->cpu_time && coverage->samples > 1)
        notes_add(trace->notes, NOTE_INFO,
                  "%s: it has neither kernel samples nor context switches, so shares are of user time alone",
                  trace->recording->name);
    find_blindness(run, coverage, trace, schedule);
}
