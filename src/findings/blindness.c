#include "findings/blindness.h"

#include "base/text.h"
#include "findings/account/account.h"
#include "target/leftovers.h"

#include <inttypes.h>

enum {
    NOTABLE_PERCENT = 5,
    MIN_SAMPLES = 100,
    MIN_CONCURRENT_SAMPLES = 50,
    MIN_EFFECTIVE_SAMPLES = 30, /* with fewer, even a share of a tenth can go unseen */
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
    [BLIND_NOT_SAMPLED] = { "not-sampled", "much of it ran where the kernel lets no one sample, as in a "
                                           "program that is setuid, has file capabilities or may not be "
                                           "read; run a plain copy, or record as root with -a" },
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

/* The account says how much was not decoded, and the samples' origins say why. */
void blindness_check_decoding(struct explanation *run)
{
    const struct account *account = &run->account;
    double user = 0, undecoded = 0;
    for (enum access_origin origin = 0; origin < ORIGIN_COUNT; origin++) {
        user += origin == ORIGIN_KERNEL ? 0 : (double)run->origins[origin];
        undecoded += origin_is_undecoded(origin) ? (double)run->origins[origin] : 0;
    }
    double absent = (double)run->origins[ORIGIN_NO_BINARY] + (double)run->origins[ORIGIN_GENERATED_CODE];
    double unknown = absent + (double)run->origins[ORIGIN_UNKNOWN_INSTRUCTION];
    if (account->row_count && explanation_cost_is_time(run)) {
        double percent = account_percent(account, ACCOUNT_NOT_DECODED);
        undecoded =
            percent > 0
                ? user * percent /
                      (percent + account_examined_percent(account) -
                       account_percent(account, ACCOUNT_KERNEL) * account->kernel_examined_percent / 100)
                : 0;
    }
    check_unseen(run, BLIND_NO_CODE, MIN(absent, undecoded), user, "user time");
    if (run->blindness)
        return;
    check_unseen(run, BLIND_UNDECODED, undecoded, user, "user time");
    if (run->blindness && undecoded > 2 * unknown)
        set_next_step(
            run,
            "the registers did not show its addresses, so record for longer, or with a hardware sampler");
}

/* Without findings, few slow loads are what a good fix leaves. */
static void check_weights(struct explanation *run)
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
    return sampler->decodes_code
               ? coverage->origins[ORIGIN_KERNEL] == coverage->samples && !coverage->examined_kernel_cost
               : !coverage->origins[ORIGIN_SAMPLED];
}

/* Threads that slept, and did not wait for a CPU, would gain nothing from more of them. */
static void check_concurrency(struct explanation *run, const struct coverage *coverage)
{
    if (run->blindness || concurrent_samples(coverage) >= MIN_CONCURRENT_SAMPLES ||
        explanation_is_serialised(run))
        return;
    set_blind(run, BLIND_NEVER_AT_ONCE, NULL);
    if (account_total(&run->account, ACCOUNT_WAITING) > 0 && !account_lacked_cpus(run) && run->cpu_count > 1)
        set_next_step(run, "they did not wait for a CPU, so give them more work at the same time");
}

/* When the kernel takes the events from a process, it says that the process has ended. */
static bool has_lost_process(const struct recording *recording)
{
    VEC_EACH(side, &recording->side_records)
        if (side->record.type == PERF_RECORD_EXIT && side->stamp.pid == side->stamp.tid)
            return true;
    return false;
}

void blindness_assess(struct explanation *run, const struct coverage *coverage,
                      const struct schedule *schedule, const struct trace *trace, double unfollowed)
{
    if (trace->sampler.only_software)
        set_blind(run, BLIND_WRONG_EVENT, NULL);
    if (!run->blindness && trace->sampler.only_l3_misses) {
        run->blindness = BLIND_WRONG_EVENT;
        run->blindness_reason = "its event keeps only L3 misses, which hides contention between cores that "
                                "share an L3; record without ldlat and l3missonly";
    }
    if (!run->blindness && !coverage->samples && !filter_is_empty(&trace->options->filter)) {
        run->blindness = BLIND_TOO_SHORT;
        run->blindness_reason = "no samples pass the filters; widen them, or leave them out";
    }
    check_recording(run, trace->recording);
    double running = account_total(&run->account, ACCOUNT_RUNNING);
    if (100 * unfollowed > MOST_UNSEEN_PERCENT * running)
        check_unseen(run, BLIND_NOT_SAMPLED, account_time(&run->account, ACCOUNT_NOT_SAMPLED), running,
                     "its CPU time");
    else if (100 * unfollowed > NOTABLE_PERCENT * running)
        notes_add(trace->notes, NOTE_WARNING, "%s: %.0f%% of the CPU time could not be sampled%s",
                  trace->recording->name, account_percent(&run->account, ACCOUNT_NOT_SAMPLED),
                  has_lost_process(trace->recording) ? ", as that of a setuid program cannot" : "");
    if (saw_no_access(coverage, &trace->sampler) && !run->blindness && trace->sampler.decodes_code) {
        set_blind(run, BLIND_NO_CODE, "all samples are in the kernel");
        set_next_step(
            run, "record with `c2c record` as root, which keeps its code, or give its file with --vmlinux");
    }
    if (saw_no_access(coverage, &trace->sampler))
        set_blind(run, BLIND_WRONG_EVENT, NULL);
    if (coverage->samples - coverage->idle < MIN_SAMPLES)
        set_blind(run, BLIND_TOO_SHORT, NULL);
    if (coverage->actors.count < 2 && !run->lock_wait)
        set_blind(run, BLIND_ONE_THREAD, NULL);
    check_concurrency(run, coverage);
    blindness_check_decoding(run);
    check_unseen(run, BLIND_BUSY_MACHINE, schedule->crowded_out, 1, "their CPU time");
    check_weights(run);
}
