#include "compare/diff.h"

#include "base/table.h"
#include "compare/merge.h"
#include "findings/account/account.h"

#include <math.h>
#include <string.h>

/* Beyond sampling error, runs of one program differ by up to this part of the larger share: how well the
 * threads overlap, and on which cores, is up to the machine. `scripts/bench diff` measures it. */
#define RUN_NOISE 0.35
/* A large share cannot grow by that much. But beside the uncontended work, a cost does not double by chance,
 * unless that work is so little that the share moves by under this many points. */
#define RATIO_NOISE 2.0
#define RATIO_LEAST_POINTS 5.0
#define STANDARD_ERRORS 3
/* How a finding divides into false and true sharing is uncertain by this part of it. */
#define DIVISION_NOISE 0.2
/* A finding is gone, or was not there, if it is under DIFF_LEAST_PERCENT and this part of its other share. */
#define REMNANT 0.2
/* Runs are unlike if one kept less than this part of the other's CPUs busy. */
#define LIKE_BUSY 0.75

const char *const change_names[CHANGE_KIND_COUNT] = {
    [CHANGE_NEW] = "new",       [CHANGE_WORSE] = "worse", [CHANGE_UNKNOWN] = "unknown",
    [CHANGE_BETTER] = "better", [CHANGE_FIXED] = "fixed", [CHANGE_UNCHANGED] = "unchanged",
};

/* The share of a run that is in no finding: the work that is the same whatever the contention. */
static double uncontended_share(const struct explanation *run, const struct change_side *side)
{
    double rest = 100;
    for (size_t i = 0; i < run->finding_count; i++)
        rest -= run->findings[i].cost_percent;
    bool of_stores = side->finding && side->finding->stores_alone;
    return MAX(of_stores ? 100 - side->percent : rest, DIFF_LEAST_PERCENT);
}

static double sampling_noise(const struct explanation *runs, double before, double after)
{
    double shares[SIDE_COUNT] = { MIN(before / 100, 1), MIN(after / 100, 1) };
    double samples[SIDE_COUNT];
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        samples[side] = MAX((double)(runs[side].effective_samples ?: runs[side].samples), 1);
    double pooled = (shares[BEFORE] * samples[BEFORE] + shares[AFTER] * samples[AFTER]) /
                    (samples[BEFORE] + samples[AFTER]);
    return STANDARD_ERRORS * 100 * sqrt(pooled * (1 - pooled) * (1 / samples[BEFORE] + 1 / samples[AFTER]));
}

/* Of two single runs. `stretch` is how many times longer the later takes for the same uncontended work. */
static double noise_between(const struct explanation *runs, double before, double after, double stretch)
{
    double sampling = sampling_noise(runs, before, after);
    double high = MAX(before, after);
    double half_as_costly = (after > before ? after * stretch : before / stretch) / RATIO_NOISE;
    return MAX(DIFF_LEAST_PERCENT,
               sampling + MIN(RUN_NOISE * high, MAX(high - half_as_costly, RATIO_LEAST_POINTS)));
}

/* What two means of one program differ by in one comparison of a hundred: Student's t. Infinite with fewer
 * than four runs. */
static double noise_by_spread(const struct explanation *runs, const struct change *change)
{
    static const double quantiles[] = { INFINITY, INFINITY, 9.92, 5.84, 4.60, 4.03,
                                        3.71,     3.50,     3.36, 3.25, 3.17 };
    const struct change_side *before = &change->sides[BEFORE], *after = &change->sides[AFTER];
    size_t counts[] = { diff_run_count(&runs[BEFORE]), diff_run_count(&runs[AFTER]) };
    size_t freedom = counts[BEFORE] + counts[AFTER] - 2;
    double quantile = quantiles[MIN(freedom, ARRAY_SIZE(quantiles) - 1)];
    if (isinf(quantile))
        return INFINITY;
    double variance = (before->squares + after->squares) / (double)freedom;
    double error = sqrt(variance / (double)counts[BEFORE] + variance / (double)counts[AFTER]);
    double least = sampling_noise(runs, before->percent, after->percent) +
                   DIFF_DRIFT * MAX(before->percent, after->percent);
    return MAX(quantile * error, MAX(least, DIFF_LEAST_PERCENT));
}

/* A change also counts if even the two closest runs differ as single runs must, however wide the spread. */
static double noise_of(const struct explanation *runs, const struct change *change, bool grew, double stretch)
{
    const struct change_side *before = &change->sides[BEFORE], *after = &change->sides[AFTER];
    double closest[] = { grew ? before->most : before->least, grew ? after->least : after->most };
    double by_closest = noise_between(runs, closest[BEFORE], closest[AFTER], stretch) +
                        fabs(before->percent - closest[BEFORE]) + fabs(after->percent - closest[AFTER]);
    return MIN(by_closest, noise_by_spread(runs, change));
}

static struct diff_part whole_part(const void *context, const struct finding *finding, enum side side)
{
    return (struct diff_part){ 1, 1 };
}

static struct diff_part false_part(const void *context, const struct finding *finding, enum side side)
{
    return (struct diff_part){ finding_false_part(finding) };
}

static double measured_share(struct diff_measure measure, const struct finding *finding, enum side side)
{
    struct diff_part part = measure.part(measure.context, finding, side);
    return MAX(part.cost * finding_share(finding), part.wait * finding->wait_percent);
}

/* A run that lacks the finding may have had it, as large as those that it left out. */
static void describe_spread(struct change_side *side, const struct explanation *run, const double *shares)
{
    side->least = side->most = side->percent;
    for (size_t i = 0; side->finding && i < run->merged_runs; i++) {
        side->least = MIN(side->least, shares[i]);
        side->most = MAX(side->most, shares[i] > 0 ? shares[i] : explanation_hidden_share(run));
        side->squares += (shares[i] - side->percent) * (shares[i] - side->percent);
    }
}

static struct change gather(const struct explanation *runs, const struct match *match,
                            struct diff_measure measure)
{
    struct change change = { .match = match };
    AUTO_FREE double *shares =
        xcalloc(runs[BEFORE].merged_runs + runs[AFTER].merged_runs + 1, sizeof *shares);
    double *run_shares[] = { shares, shares + runs[BEFORE].merged_runs };
    VEC_EACH(member, &match->members) {
        enum side which = member->run;
        struct change_side *side = &change.sides[which];
        if (!side->finding ||
            measured_share(measure, member->finding, which) > measured_share(measure, side->finding, which))
            side->finding = member->finding;
    }
    VEC_EACH(member, &match->members) {
        const struct finding *finding = member->finding;
        enum side which = member->run;
        struct change_side *side = &change.sides[which];
        /* A further part counts only if the other run would have shown it too. */
        if (!side->finding || (finding != side->finding &&
                               finding_larger_share(finding) < explanation_hidden_share(&runs[!which])))
            continue;
        side->percent += measured_share(measure, finding, which);
        struct diff_part part = measure.part(measure.context, finding, which);
        double wait = explanation_cost_is_time(runs) ? part.wait * (double)finding->lock.wait : 0;
        side->cost += (part.cost * (double)finding->cost + wait) / (double)diff_run_count(&runs[which]);
        for (size_t i = 0; i < runs[which].merged_runs; i++)
            run_shares[which][i] +=
                finding->in_runs[i] ? measured_share(measure, finding->in_runs[i], which) : 0;
    }
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        if (!change.sides[side].finding)
            change.sides[side].percent = explanation_hidden_share(&runs[side]);
        describe_spread(&change.sides[side], &runs[side], run_shares[side]);
    }
    return change;
}

/* Whether two single runs differ, from `before` to `after`, by more than the same program's would. */
static bool differ(const struct explanation *runs, double before, double after, double stretch)
{
    return fabs(after - before) > noise_between(runs, before, after, stretch);
}

/* Contention that comes and goes, as with where an object happens to lie, has a wide spread. That is no sign
 * that nothing changed. */
static void judge_extremes(const struct explanation *runs, struct change *change, double stretch)
{
    const struct change_side *before = &change->sides[BEFORE], *after = &change->sides[AFTER];
    bool rose = after->most > before->least && differ(runs, before->least, after->most, stretch);
    bool fell = after->least < before->most && differ(runs, before->most, after->least, stretch);
    if (rose && before->most <= MIN(DIFF_LEAST_PERCENT, REMNANT * after->most)) {
        change->kind = CHANGE_NEW;
    } else if (rose || fell) {
        change->kind = CHANGE_UNKNOWN;
        change->runs_disagree = true;
    }
}

/* `least_noise` is in points. */
static void judge(const struct explanation *runs, struct change *change, double least_noise)
{
    const struct change_side *before = &change->sides[BEFORE];
    const struct change_side *after = &change->sides[AFTER];
    bool grew = !before->finding || (after->finding && after->percent > before->percent);
    enum side low_side = grew ? BEFORE : AFTER;
    const struct change_side *low = &change->sides[low_side];
    const struct change_side *high = grew ? after : before;
    double distance = MAX(high->percent - low->percent, 0);
    change->growth = grew ? distance : -distance;
    double stretch = uncontended_share(&runs[BEFORE], before) / uncontended_share(&runs[AFTER], after);
    if (before->finding && after->finding && before->percent > 0)
        change->ratio = after->percent * stretch / before->percent;
    change->added = MAX(change->growth, after->percent * stretch - before->percent);
    change->noise = MAX(noise_of(runs, change, grew, stretch), least_noise);
    bool beyond_noise = distance > change->noise;
    bool maybe_hidden =
        !low->finding && MAX(low->percent, explanation_range(&runs[low_side], 0).most) > DIFF_LEAST_PERCENT;

    if (runs[low_side].blindness || (runs[!low_side].blindness && !beyond_noise))
        change->kind = CHANGE_UNKNOWN;
    else if (!beyond_noise)
        change->kind = maybe_hidden ? CHANGE_UNKNOWN : CHANGE_UNCHANGED;
    else if (low->percent <= MIN(DIFF_LEAST_PERCENT, REMNANT * high->percent))
        change->kind = grew ? CHANGE_NEW : CHANGE_FIXED;
    else
        change->kind = grew ? CHANGE_WORSE : CHANGE_BETTER;
    if (change->kind == CHANGE_UNCHANGED && (runs[BEFORE].merged_runs || runs[AFTER].merged_runs))
        judge_extremes(runs, change, stretch);
}

static bool costs_the_same(const struct change *change)
{
    double before = change->sides[BEFORE].cost;
    double after = change->sides[AFTER].cost;
    return before && after && fabs(after - before) <= RUN_NOISE * MAX(before, after);
}

/* The smaller cost of a finding that a measure divides, as it does a mixed one; else 0. */
static double divided_share(const struct change *part, struct diff_measure measure)
{
    bool divides = false;
    double shares[SIDE_COUNT] = { 0 };
    VEC_EACH(member, &part->match->members) {
        divides |= measure.part(measure.context, member->finding, member->run).cost < 1;
        shares[member->run] += finding_share(member->finding);
    }
    return divides ? MIN(shares[BEFORE], shares[AFTER]) : 0;
}

struct change diff_judge_part(const struct diff *diff, const struct change *whole,
                              struct diff_measure measure)
{
    struct change part = gather(diff->runs, whole->match, measure);
    double divided = divided_share(&part, measure);
    judge(diff->runs, &part,
          divided ? DIVISION_NOISE * divided + sampling_noise(diff->runs, divided, divided) : 0);
    if (whole->only_share && costs_the_same(&part))
        part.kind = CHANGE_UNCHANGED;
    if (whole->names_differ)
        part.kind = CHANGE_UNKNOWN;
    return part;
}

/* True sharing that gains a bystander, or turns into false sharing, may cost no more and still be news. */
static void judge_false_part(const struct diff *diff, struct change *change)
{
    const struct finding *before = change->sides[BEFORE].finding, *after = change->sides[AFTER].finding;
    if (!before || !after || before->verdict == VERDICT_UNKNOWN || after->verdict == VERDICT_UNKNOWN ||
        change_grew(change))
        return;
    struct change part = diff_judge_part(diff, change, (struct diff_measure){ false_part });
    bool grew = change_grew(&part) && after->verdict != VERDICT_TRUE_SHARING;
    bool shrank = (part.kind == CHANGE_BETTER || part.kind == CHANGE_FIXED) &&
                  before->verdict != VERDICT_TRUE_SHARING && change->kind == CHANGE_UNCHANGED;
    if (!grew && !shrank)
        return;
    change->kind = grew ? CHANGE_WORSE : CHANGE_BETTER;
    change->growth = part.growth;
    change->added = part.added;
    change->only_false_part = true;
    change->only_share = change->runs_disagree = false;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        change->sides[side].false_percent = part.sides[side].percent;
}

/* Fixing one finding shortens the run, and so raises the share of every other. A new one lowers it. */
static void excuse_moved_shares(struct diff *diff)
{
    bool any_grew = false;
    bool any_shrank = false;
    VEC_EACH(change, &diff->changes) {
        if (costs_the_same(change))
            continue;
        any_grew |= change_grew(change);
        any_shrank |= change->kind == CHANGE_FIXED || change->kind == CHANGE_BETTER;
    }
    VEC_EACH(change, &diff->changes) {
        bool pushed =
            (change->kind == CHANGE_WORSE && any_shrank) || (change->kind == CHANGE_BETTER && any_grew);
        change->only_share = pushed && costs_the_same(change);
        if (change->only_share)
            change->kind = CHANGE_UNCHANGED;
    }
}

/* A change is in doubt if findings with other names could be this part of it. */
#define DOUBTFUL_PART 0.25

/* The findings of one home that are costlier on one side, and by how many points. */
struct movers {
    struct {
        uint64_t home, side;
    } key;
    double with_variable[NAME_LEVEL_COUNT], without_variable[NAME_LEVEL_COUNT];
};

static enum side costlier_side(const struct change *change)
{
    return !change->sides[BEFORE].finding || change->growth > 0 ? AFTER : BEFORE;
}

static bool claims_a_move(const struct change *change)
{
    return change->kind != CHANGE_UNCHANGED && change->kind != CHANGE_UNKNOWN;
}

/* A finding that loses its names, as in a stripped build, would pass for one fixed and one new. */
static void doubt_unlike_names(struct diff *diff)
{
    CLEANUP(table_free) struct table table = { 0 };
    VEC_EACH(change, &diff->changes) {
        if (!claims_a_move(change) && change->sides[BEFORE].finding && change->sides[AFTER].finding)
            continue;
        enum side side = costlier_side(change);
        struct footing footing = matching_footing(change->sides[side].finding);
        uint64_t key[] = { footing.home, side };
        struct movers *movers = TABLE_GET(&table, struct movers, key);
        (footing.has_variable ? movers->with_variable : movers->without_variable)[footing.level] +=
            fabs(change->growth);
    }
    VEC_EACH(change, &diff->changes) {
        if (!claims_a_move(change))
            continue;
        enum side side = costlier_side(change);
        struct footing footing = matching_footing(change->sides[side].finding);
        uint64_t key[] = { footing.home, !side };
        const struct movers *others = TABLE_GET(&table, struct movers, key);
        double unlike = 0;
        for (enum name_level level = 0; level < NAME_LEVEL_COUNT; level++)
            if (level != footing.level)
                unlike += others->without_variable[level] +
                          (footing.has_variable ? 0 : others->with_variable[level]);
        if (unlike > DOUBTFUL_PART * fabs(change->growth)) {
            change->kind = CHANGE_UNKNOWN;
            change->names_differ = diff->names_differ = true;
        }
    }
}

static void compare_busy_cpus(struct diff *diff)
{
    double busy[] = { explanation_busy_cpus(&diff->runs[BEFORE]), explanation_busy_cpus(&diff->runs[AFTER]) };
    if (!busy[BEFORE] || !busy[AFTER])
        return;
    enum side fewer = busy[BEFORE] < busy[AFTER] ? BEFORE : AFTER;
    const struct account *account = &diff->runs[fewer].account;
    if (diff->counts[fewer == BEFORE ? CHANGE_WORSE : CHANGE_BETTER] &&
        busy[fewer] < LIKE_BUSY * busy[!fewer] &&
        (!account->row_count || account_lacked_cpus(&diff->runs[fewer])))
        memcpy(diff->busy_cpus, busy, sizeof busy);
}

static double largest_seen(const struct change *change)
{
    double largest = 0;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        if (change->sides[side].finding)
            largest = MAX(largest, change->sides[side].most);
    return largest;
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left;
    const struct change *b = right;
    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    int order = COMPARE(largest_seen(b), largest_seen(a));
    return order ? order : strcmp(change_finding(a)->object.title, change_finding(b)->object.title);
}

bool diff_make(struct diff *diff, const struct explanation runs[SIDE_COUNT], struct error *error)
{
    if (!explanations_agree(&runs[BEFORE], &runs[AFTER], error))
        return false;
    diff->runs = runs;
    matches_make(&diff->matches, runs, SIDE_COUNT, MATCH_FOLD_LEFTOVERS);
    VEC_EACH(match, &diff->matches.list) {
        struct change change = gather(runs, match, (struct diff_measure){ whole_part });
        judge(runs, &change, 0);
        if (largest_seen(&change) >= DIFF_LEAST_PERCENT)
            VEC_PUSH(&diff->changes, change);
    }
    excuse_moved_shares(diff);
    doubt_unlike_names(diff);
    VEC_EACH(change, &diff->changes)
        judge_false_part(diff, change);
    VEC_SORT(&diff->changes, compare_changes);
    VEC_EACH(change, &diff->changes)
        diff->counts[change->kind]++;
    compare_busy_cpus(diff);
    return true;
}

void diff_free(struct diff *diff)
{
    VEC_FREE(&diff->changes);
    matches_free(&diff->matches);
}
