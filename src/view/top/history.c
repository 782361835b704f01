#include "view/top/history.h"

struct interval *interval_new(void)
{
    return interval_hold(xcalloc(1, sizeof(struct interval)));
}

struct interval *interval_hold(struct interval *interval)
{
    interval->holders++;
    return interval;
}

void interval_release(struct interval *interval)
{
    if (!interval || --interval->holders)
        return;
    explanation_free(&interval->explanation);
    source_access_free(&interval->sources);
    notes_free(&interval->notes);
    free(interval);
}

struct clock_text interval_clock(const struct interval *interval, const char *format)
{
    struct clock_text text = { 0 };
    struct tm local;
    if (localtime_r(&(time_t){ interval->ended / 1000000000 }, &local))
        strftime(text.chars, sizeof text.chars, format, &local);
    return text;
}

void history_add(struct top_history *history, struct interval *interval)
{
    if (history->count == HISTORY_LENGTH) {
        interval_release(history->intervals[0]);
        history->count--;
        for (size_t i = 0; i < history->count; i++)
            history->intervals[i] = history->intervals[i + 1];
    }
    history->intervals[history->count++] = interval_hold(interval);
}

void history_free(struct top_history *history)
{
    while (history->count)
        interval_release(history->intervals[--history->count]);
}

static size_t distance(const struct matched *member, size_t seen_from)
{
    return member->run <= seen_from ? seen_from - member->run : HISTORY_LENGTH + member->run;
}

static struct course course_of(struct match match, size_t seen_from)
{
    struct course course = { .match = match };
    VEC_EACH(member, &match.members) {
        course.shares[member->run] = finding_larger_share(member->finding);
        course.peak = MAX(course.peak, course.shares[member->run]);
        if (!course.nearest.finding || distance(member, seen_from) < distance(&course.nearest, seen_from))
            course.nearest = *member;
    }
    course.share = course.shares[seen_from];
    return course;
}

/* Matching goes by names, so that it survives a rebuild. Where a program has none, all its mutexes look
 * alike; but while it runs, where they lie tells them apart. */
static bool lie_apart(const struct finding *a, const struct finding *b)
{
    return !a->object.name && !b->object.name &&
           (a->object.kind != b->object.kind ||
            (a->object.kind == OBJECT_GLOBAL && a->address != b->address));
}

/* Takes the first member out of a match, with those that may be the same. */
static struct match take_alike(struct match *match)
{
    struct match alike = { 0 };
    const struct finding *first = match->members.items->finding;
    size_t kept = 0;
    VEC_EACH(member, &match->members) {
        if (lie_apart(first, member->finding))
            match->members.items[kept++] = *member;
        else
            VEC_PUSH(&alike.members, *member);
    }
    match->members.count = kept;
    return alike;
}

static int compare_courses(const void *left, const void *right)
{
    const struct course *a = left, *b = right;
    return COMPARE(b->share, a->share) ?: COMPARE(b->peak, a->peak);
}

void courses_make(struct courses *courses, const struct top_history *history, size_t seen_from)
{
    AUTO_FREE struct explanation *runs = xcalloc(HISTORY_LENGTH, sizeof *runs);
    for (size_t i = 0; i < history->count; i++)
        runs[i] = history->intervals[i]->explanation;
    struct matches matches = { 0 };
    matches_make(&matches, runs, history->count, MATCH_ONE_EACH);
    VEC_EACH(match, &matches.list)
        while (match->members.count)
            VEC_PUSH(&courses->list, course_of(take_alike(match), seen_from));
    matches_free(&matches);
    VEC_SORT(&courses->list, compare_courses);
}

void courses_free(struct courses *courses)
{
    VEC_EACH(course, &courses->list)
        VEC_FREE(&course->match.members);
    VEC_FREE(&courses->list);
}
