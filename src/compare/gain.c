#include "compare/gain.h"

#include "base/statistics.h"

#include <math.h>

#define CONFIDENT_ERRORS 1.96
#define SLOW_PATH_LEEWAY 2.0
#define LEAST_LISTED_PERCENT 1.0
#define EQUAL_WORK 0.1 /* the part by which it may differ, with the error of sampling */

enum {
    LISTED_FUNCTIONS = 10
};

/* The CPU time of some code in each run. */
struct series {
    const struct timing_pair *pairs;
    size_t count;
    double at_once[MAX_GAIN_PAIRS], one_cpu[MAX_GAIN_PAIRS];
};

/* Each run at once is compared with each on one CPU. The median of those differences, and the interval
 * between two of their ranks, are those of Hodges and Lehmann. So few runs may agree by chance, so the range
 * is at least the error of sampling. */
static struct gain_range estimate(const struct series *series)
{
    size_t count = series->count, all = count * count;
    AUTO_FREE double *differences = xcalloc(all, sizeof *differences);
    double variance = 0, total = 0;
    for (size_t i = 0; i < count; i++) {
        const struct timing *run = &series->pairs[i].at_once;
        for (size_t j = 0; j < count; j++)
            differences[i * count + j] = 100 * (series->at_once[i] - series->one_cpu[j]) / run->total;
        variance += run->period * (series->at_once[i] + series->one_cpu[i]);
        total += run->total;
    }
    double percent = median_sorting(differences, all);
    double rank = (double)all / 2 - CONFIDENT_ERRORS * sqrt((double)(all * (2 * count + 1)) / 12);
    size_t outside = (size_t)MAX(rank, 0);
    double sampling = 100 * CONFIDENT_ERRORS * sqrt(MAX(variance, 0)) / total;
    return (struct gain_range){ true, percent, MIN(differences[outside], percent - sampling),
                                MIN(MAX(differences[all - 1 - outside], percent + sampling), 100) };
}

/* Of the findings with this home; or of all, without one. */
static struct gain_range gain_of_findings(struct series *series, size_t finding_count, const uint64_t *home)
{
    double seen = 0;
    for (size_t i = 0; i < series->count; i++) {
        const struct timing_pair *pair = &series->pairs[i];
        series->at_once[i] = series->one_cpu[i] = 0;
        for (size_t finding = 0; finding < finding_count; finding++) {
            if (home && series->pairs->at_once.homes[finding] != *home)
                continue;
            series->at_once[i] += pair->at_once.by_finding[finding];
            series->one_cpu[i] += pair->one_cpu.by_finding[finding];
        }
        seen += series->at_once[i];
    }
    return seen > 0 ? estimate(series) : (struct gain_range){ 0 };
}

/* The rest of a finding's loop takes the same time for each round. A loop that has no rest may take as long
 * on one CPU because nothing is gained, or because it runs for a set time, and samples cannot tell which. */
bool gain_shows_equal_work(const struct timing_pair *pairs, size_t count, size_t finding_count,
                           size_t finding)
{
    double at_once = 0, one_cpu = 0;
    for (const struct timing_pair *pair = pairs; pair < pairs + count; pair++) {
        for (size_t other = 0; other < finding_count; other++) {
            if (pairs->at_once.homes[other] != pairs->at_once.homes[finding])
                continue;
            at_once += pair->at_once.beside[other] / pair->at_once.period;
            one_cpu += pair->one_cpu.beside[other] / pair->at_once.period;
        }
    }
    return fabs(one_cpu - at_once) + CONFIDENT_ERRORS * sqrt(one_cpu + at_once) < EQUAL_WORK * at_once;
}

static void fill_findings(struct explanation *explanation, struct series *series)
{
    const uint64_t *homes = series->pairs->at_once.homes;
    struct finding *findings = explanation->findings;
    unsigned groups = 0;
    for (size_t i = 0; i < explanation->finding_count; i++) {
        findings[i].equal_work =
            gain_shows_equal_work(series->pairs, series->count, explanation->finding_count, i);
        if (findings[i].gain_group)
            continue;
        findings[i].gain = gain_of_findings(series, explanation->finding_count, &homes[i]);
        for (size_t other = i + 1; findings[i].gain.known && other < explanation->finding_count; other++) {
            if (homes[other] != homes[i])
                continue;
            findings[other].gain_group = findings[i].gain_group = findings[i].gain_group ?: ++groups;
            findings[other].gain = findings[i].gain;
        }
    }
}

static int compare_slower(const void *left, const void *right)
{
    const struct slower_function *a = left, *b = right;
    return COMPARE(b->gain.percent, a->gain.percent) ?: strcmp(a->function, b->function);
}

/* A function that is slower in every run has samples in the first. */
static void list_unexplained(struct explanation *explanation, struct series *series)
{
    struct arena *arena = &explanation->arena;
    VEC(struct slower_function) list = { 0 };
    TABLE_EACH(struct function_time, entry, &series->pairs->at_once.functions) {
        for (size_t i = 0; i < series->count; i++) {
            series->at_once[i] = timing_of_function(&series->pairs[i].at_once, entry->key).unclaimed;
            series->one_cpu[i] = timing_of_function(&series->pairs[i].one_cpu, entry->key).unclaimed;
        }
        struct gain_range gain = estimate(series);
        if (gain_is_certain(gain) && gain.percent >= LEAST_LISTED_PERCENT)
            VEC_PUSH(&list, (struct slower_function){ arena_strdup(arena, entry->function),
                                                      arena_strdup(arena, entry->binary), gain });
    }
    VEC_SORT(&list, compare_slower);
    explanation->gain.unexplained_count = MIN(list.count, LISTED_FUNCTIONS);
    explanation->gain.unexplained = arena_copy(arena, list.items, list.count * sizeof *list.items);
    VEC_FREE(&list);
}

/* What the kernel takes longer at once is put down to the locks that were seen to enter it, as far as their
 * time there in the first run makes that credible. */
static void charge_locks(const struct explanation *explanation, struct timing_pair *pair)
{
    double seen = 0;
    for (size_t i = 0; i < explanation->finding_count; i++)
        seen += explanation->findings[i].lock.slow_path_percent;
    struct function_time *kernel = timing_of_kernel(&pair->at_once);
    double charged = MIN(kernel->unclaimed - timing_of_kernel(&pair->one_cpu)->unclaimed,
                         SLOW_PATH_LEEWAY * seen / 100 * pair->at_once.total);
    if (charged <= 0)
        return;
    kernel->unclaimed -= charged;
    for (size_t i = 0; i < explanation->finding_count; i++)
        pair->at_once.by_finding[i] += charged * explanation->findings[i].lock.slow_path_percent / seen;
}

void gain_work_out(struct explanation *explanation, struct timing_pair *pairs, size_t count)
{
    struct series series = { pairs, count };
    for (size_t i = 0; i < count; i++) {
        charge_locks(explanation, &pairs[i]);
        series.at_once[i] = pairs[i].at_once.total;
        series.one_cpu[i] = pairs[i].one_cpu.total;
    }
    explanation->gain = (struct run_gain){ estimate(&series), .pairs = (unsigned)count };
    explanation->gain.explained = gain_of_findings(&series, explanation->finding_count, NULL);
    explanation->gain.explained.known = true;
    fill_findings(explanation, &series);
    list_unexplained(explanation, &series);
}
