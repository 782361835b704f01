#include "compare/same_work.h"

#include "base/statistics.h"
#include "findings/blindness.h"

#include <math.h>

/* Parts of a run's CPU time, each of which would be the error of a gain. */
#define MOST_SPINNING 0.05
#define MOST_UNSEEN 0.05
#define MOST_SLOWING 0.2
#define MOST_CROWDED_OUT 0.2

/* Runs of a fixed time differ by a few time slices, and by their start. */
#define DURATION_NOISE 0.015
#define DURATION_NOISE_NS 8e6
#define DEFINITE_SAVING 0.15
#define CPU_TIME_NOISE 0.03
#define NOTABLE_PERCENT 10

enum {
    LEAST_SAMPLES = 100,
    MOST_SHRINKAGE = 10, /* from the first run to the next: contention comes and goes, but by less */
    PATIENCE = 3,
    PATIENCE_SAMPLES = 3000,
    STANDARD_ERRORS = 4,
};

bool same_work_check_first(const struct explanation *explanation, struct error *reason)
{
    switch (explanation->blindness) {
    case BLIND_TOO_SHORT:
    case BLIND_ONE_THREAD:
    case BLIND_NEVER_AT_ONCE:
    case BLIND_LEFT_RUNNING:
    case BLIND_NOT_SAMPLED:
        return error_set(reason, "%s", blindness_words(explanation));
    default:
        return true;
    }
}

bool same_work_check_at_once(const struct timing *at_once, double first_cpu_time, struct error *reason)
{
    if (at_once->total * MOST_SHRINKAGE < first_cpu_time) {
        error_set(reason,
                  "the command did far less work when it ran again (%.2f s of CPU time, after %.2f s)",
                  at_once->total / 1e9, first_cpu_time / 1e9);
        return error_hint(reason, "if it can read its input only once, or keeps its results, give a script "
                                  "that starts afresh each time");
    }
    return at_once->samples >= LEAST_SAMPLES ||
           error_set(reason, "%s", blindness_labels[BLIND_TOO_SHORT].words);
}

bool same_work_was_crowded(const struct timing *at_once)
{
    return at_once->crowded_out > MOST_CROWDED_OUT;
}

uint64_t same_work_sample_limit(const struct timing *at_once)
{
    return PATIENCE * (uint64_t)(at_once->total / at_once->period) + PATIENCE_SAMPLES;
}

static bool hint_to_block(struct error *reason)
{
    return error_hint(reason, "a thread that spins there uses up its whole time slice, so make the threads "
                              "sleep while they wait, or time the fix itself");
}

static bool check_spinning(const struct timing_pair *pair, struct error *reason)
{
    struct function_time worst = { 0 };
    double spinning = 0;
    TABLE_EACH(struct function_time, entry, &pair->one_cpu.functions) {
        spinning += entry->spinning;
        worst = entry->spinning > worst.spinning ? *entry : worst;
    }
    if (spinning <= MOST_SPINNING * pair->at_once.total)
        return true;
    error_set(reason, "`%s` spins when the threads share one CPU (%.0f%% of the time)", worst.function,
              100 * spinning / pair->one_cpu.total);
    return hint_to_block(reason);
}

/* The function that gains most time on one CPU, in the pair where it gains least, of those that double. */
static const char *slowed_function(const struct timing_pair *pairs, size_t count)
{
    const char *worst = NULL;
    double most = MOST_SLOWING;
    TABLE_EACH(struct function_time, entry, &pairs->one_cpu.functions) {
        double least = INFINITY;
        for (const struct timing_pair *pair = pairs; pair < pairs + count; pair++) {
            double before = timing_of_function(&pair->at_once, entry->key).time;
            double after = timing_of_function(&pair->one_cpu, entry->key).time;
            least = MIN(least, after > 2 * before ? (after - before) / pair->at_once.total : 0);
        }
        if (least > most) {
            most = least;
            worst = entry->function;
        }
    }
    return worst;
}

static bool report_slowing(const char *function, const char *outcome, struct error *reason)
{
    if (strcmp(function, KERNEL_FUNCTION) == 0) {
        error_set(reason, "the kernel takes far longer when the threads share one CPU%s", outcome);
        return error_hint(reason,
                          "they may yield in a loop; if not, the machine was disturbed, so try again");
    }
    error_set(reason, "`%s` takes far longer when the threads share one CPU%s; it probably spins", function,
              outcome);
    return hint_to_block(reason);
}

bool same_work_check_pair(const struct timing_pair *pair, bool was_stopped, struct error *reason)
{
    if (pair->one_cpu.elsewhere > MOST_UNSEEN) {
        error_set(reason, "the command's threads could not be kept on one CPU");
        return error_hint(reason, "that takes Linux 5.0 and a 64-bit program; else turn off its pinning");
    }
    if (MAX(pair->at_once.lost, pair->one_cpu.lost) > MOST_UNSEEN)
        return error_set(reason, "%s", blindness_labels[BLIND_LOST_SAMPLES].words);
    if (!check_spinning(pair, reason))
        return false;
    return !was_stopped ||
           report_slowing(slowed_function(pair, 1) ?: "the command", ", so that run was stopped", reason);
}

struct count_range {
    size_t least, most;
};

static void widen(struct count_range *range, size_t count)
{
    *range = (struct count_range){ range->most ? MIN(range->least, count) : count, MAX(range->most, count) };
}

/* By a quarter at least, since a runtime starts helpers as it sees fit. */
static bool is_fewer(struct count_range few, struct count_range many)
{
    return 4 * few.most <= 3 * many.least;
}

static bool check_threads(const struct timing_pair *pairs, size_t count, struct error *reason)
{
    struct count_range started[2] = { 0 }, busy[2] = { 0 };
    for (size_t i = 0; i < 2 * count; i++) {
        const struct timing *run = i % 2 ? &pairs[i / 2].one_cpu : &pairs[i / 2].at_once;
        widen(&started[i % 2], run->started_threads);
        widen(&busy[i % 2], run->busy_threads);
    }
    for (int side = 0; side < 2; side++) {
        if (is_fewer(started[side], started[!side]) && is_fewer(busy[side], busy[!side])) {
            error_set(reason, "the command has %zu threads as it is, but %zu on one CPU", started[0].least,
                      started[1].least);
            return error_hint(reason, "tell it how many to start");
        }
    }
    return true;
}

/* Contention that halves the speed of two threads also makes the runs about as long, but not to the
 * millisecond. One run may have been held up. */
static bool ends_by_the_clock(const struct timing_pair *pairs, size_t count)
{
    double durations[2 * MAX_GAIN_PAIRS] = { 0 }, at_once = 0, one_cpu = 0;
    for (size_t i = 0; i < count; i++) {
        durations[2 * i] = pairs[i].at_once.duration;
        durations[2 * i + 1] = pairs[i].one_cpu.duration;
        at_once += pairs[i].at_once.total;
        one_cpu += pairs[i].one_cpu.total;
    }
    double usual = median_sorting(durations, 2 * count);
    size_t others = 0;
    for (size_t i = 0; i < 2 * count; i++)
        others += fabs(durations[i] - usual) > DURATION_NOISE * usual + DURATION_NOISE_NS;
    return others <= count / 3 && one_cpu < (1 - DEFINITE_SAVING) * at_once;
}

/* Jobs that each run for a fixed time get through more rounds on one CPU, and so look at the clock more. */
static bool reads_the_clock_more(const struct timing_pair *pairs, size_t count)
{
    double at_once = 0, one_cpu = 0;
    for (const struct timing_pair *pair = pairs; pair < pairs + count; pair++) {
        at_once += pair->at_once.clock_time / pair->at_once.period;
        one_cpu += pair->one_cpu.clock_time / pair->at_once.period;
    }
    return one_cpu > 2 * at_once && one_cpu - at_once > STANDARD_ERRORS * sqrt(one_cpu + at_once);
}

/* A benchmark may run until it has used a set CPU time. Then a costly finding seems to cost nothing. */
static bool may_end_by_cpu_time(const struct explanation *explanation, const struct timing_pair *pairs,
                                size_t count)
{
    double differences[MAX_GAIN_PAIRS] = { 0 }, unshown = 0;
    for (size_t i = 0; i < count; i++)
        differences[i] = 1 - pairs[i].one_cpu.total / pairs[i].at_once.total;
    for (size_t i = 0; i < explanation->finding_count; i++)
        if (!gain_shows_equal_work(pairs, count, explanation->finding_count, i))
            unshown += explanation->findings[i].cost_percent;
    return unshown >= NOTABLE_PERCENT && fabs(median_sorting(differences, count)) < CPU_TIME_NOISE;
}

bool same_work_check_all(const struct explanation *explanation, const struct timing_pair *pairs, size_t count,
                         struct error *reason)
{
    if (!check_threads(pairs, count, reason))
        return false;
    const char *slowed = slowed_function(pairs, count);
    if (slowed)
        return report_slowing(slowed, "", reason);
    if (ends_by_the_clock(pairs, count) || reads_the_clock_more(pairs, count))
        error_set(reason,
                  "the command seems to run for a fixed time, so on one CPU it does another amount of work");
    else if (may_end_by_cpu_time(explanation, pairs, count))
        error_set(reason,
                  "the command may run for a fixed time: it uses as much CPU time on one CPU, and nothing "
                  "shows that it does the same work");
    else
        return true;
    return error_hint(reason, "give it a fixed amount of work, or time the fix itself");
}
