#include "view/top/pages.h"

#include "findings/account/account.h"
#include "view/findings/account.h"
#include "view/findings/text.h"

#include <langinfo.h>
#include <math.h>

#define LEAST_ROW_PERCENT 0.5

enum {
    LEAST_BARS = 10,
    COLUMNS_BESIDE_BARS = 70,
};

static const struct scene *scene_of(const struct page *page)
{
    return (const struct scene *)page->subject;
}

static const struct explanation *explanation_at(const struct scene *scene, size_t index)
{
    return &scene->history.intervals[index]->explanation;
}

static size_t bar_count(const struct page *page)
{
    return MIN(MAX(page->width, COLUMNS_BESIDE_BARS + LEAST_BARS) - COLUMNS_BESIDE_BARS, HISTORY_LENGTH);
}

/* A bar for each interval up to the one that is shown. A negative value is unknown. */
static const char *bars_of(struct page *page, const double *values, double peak)
{
    static const char *const levels[2][9] = {
        { ".", "1", "2", "3", "4", "5", "6", "7", "8" },
        { "·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
    };
    const char *const *level = levels[strcmp(nl_langinfo(CODESET), "UTF-8") == 0];
    size_t end = scene_of(page)->shown + 1, count = MIN(end, bar_count(page));
    CLEANUP(text_free) struct text bars = { 0 };
    text_pad(&bars, bar_count(page) - count);
    for (size_t i = end - count; i < end; i++)
        text_add(&bars,
                 values[i] < 0 ? "?" : level[values[i] > 0 ? MAX(lround(8 * values[i] / peak), 1) : 0]);
    return arena_strdup(&page->arena, text_string(&bars));
}

static const char *row_of(struct page *page, const char *now, const char *asleep, const char *peak,
                          const char *bars, const char *words)
{
    return arena_printf(&page->arena, "%6s %6s %6s  %s  %s", now, asleep, peak, bars, words);
}

static const char *heading_of(struct page *page)
{
    return row_of(page, "Cost", "Asleep", "Peak",
                  arena_printf(&page->arena, "%-*s", (int)bar_count(page), "History"), "Verdict        Data");
}

static const char *course_row(struct page *page, const struct course *course)
{
    const struct scene *scene = scene_of(page);
    struct arena *arena = &page->arena;
    const struct finding *finding = course->nearest.finding;
    double shares[HISTORY_LENGTH] = { 0 };
    for (size_t i = 0; i < scene->history.count; i++)
        shares[i] = course->shares[i] <= 0 && explanation_at(scene, i)->blindness ? -1 : course->shares[i];
    bool is_current = course->nearest.run == scene->shown;
    return row_of(
        page, is_current ? findings_page_cost(arena, finding) : "-",
        is_current && finding->wait_percent > 0 ? findings_percent(arena, finding->wait_percent) : "",
        findings_percent(arena, course->peak), bars_of(page, shares, course->peak),
        arena_printf(arena, "%-13s  %s", verdict_labels[finding->verdict].key, finding->object.title));
}

static double largest(const double *values, size_t count)
{
    double most = 0;
    for (size_t i = 0; i < count; i++)
        most = MAX(most, values[i]);
    return most;
}

static void add_account_row(struct page *page, enum account_kind kind)
{
    const struct scene *scene = scene_of(page);
    struct arena *arena = &page->arena;
    double percents[HISTORY_LENGTH] = { 0 };
    for (size_t i = 0; i < scene->history.count; i++)
        percents[i] = account_percent(&explanation_at(scene, i)->account, kind);
    double peak = largest(percents, scene->history.count);
    if (peak < LEAST_ROW_PERCENT)
        return;
    const char *words = account_row_words(arena, &explanation_at(scene, scene->shown)->account, kind);
    page_add(page, (struct item){ .text = row_of(page, findings_percent(arena, percents[scene->shown]), "",
                                                 findings_percent(arena, peak), bars_of(page, percents, peak),
                                                 arena_printf(arena, "  %s", words)) });
}

static void add_account_state(struct page *page, enum account_state state)
{
    const struct scene *scene = scene_of(page);
    double seconds[HISTORY_LENGTH] = { 0 };
    for (size_t i = 0; i < scene->history.count; i++)
        seconds[i] = account_total(&explanation_at(scene, i)->account, state) / 1e9;
    double peak = largest(seconds, scene->history.count);
    if (peak <= 0)
        return;
    const char *now = arena_printf(&page->arena, "%.1f s", seconds[scene->shown]);
    page_add(page,
             (struct item){ .text = row_of(page, now, "", arena_printf(&page->arena, "%.1f s", peak),
                                           bars_of(page, seconds, peak), account_state_labels[state].words),
                            .ink = INK_STRONG });
    for (enum account_kind kind = 0; kind < ACCOUNT_KIND_COUNT; kind++)
        if (kind != ACCOUNT_RECORDER && (kind < ACCOUNT_LOCK) == (state == ACCOUNT_RUNNING))
            add_account_row(page, kind);
}

/* Adds the text of `explain`: one finding, or else the summary. */
static void add_text(struct page *page, const struct explanation *explanation, const struct finding *finding)
{
    struct text_style style = { .layout = true, .width = page->width - MIN(page->width, MARGIN) };
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return;
    if (finding)
        findings_print_one(out, explanation, (size_t)(finding - explanation->findings), style);
    else
        findings_print_summary(out, explanation, style);
    if (fclose(out) == 0)
        page_add_lines(page, SIZE_MAX, text);
}

static void fill_overview(struct page *page)
{
    const struct scene *scene = scene_of(page);
    const struct explanation *explanation = explanation_at(scene, scene->shown);
    page->title = arena_printf(&page->arena, "Findings, by share of %s", explanation->cost_words);
    page->heading = heading_of(page);
    VEC_EACH(course, &scene->courses.list)
        page_add(page, (struct item){ .text = course_row(page, course),
                                      .ink = course->nearest.run == scene->shown ? INK_STRONG : INK_FAINT });
    page_add(page, (struct item){ .text = scene->courses.list.count ? "" : "(none)" });
    add_text(page, explanation, NULL);
    page_add(page, (struct item){ .text = "" });
    for (enum account_state state = 0; state < ACCOUNT_STATE_COUNT; state++)
        add_account_state(page, state);
}

static void fill_finding(struct page *page)
{
    const struct scene *scene = scene_of(page);
    const struct course *course = &scene->courses.list.items[scene->chosen];
    const struct interval *interval = scene->history.intervals[course->nearest.run];
    page->title = course->nearest.run == scene->shown
                      ? "Finding"
                      : arena_printf(&page->arena, "Not seen in this interval. As it was at %s",
                                     interval_clock(interval, "%T").chars);
    page->heading = heading_of(page);
    page_add(page, (struct item){ .text = course_row(page, course), .ink = INK_STRONG });
    page_add(page, (struct item){ .text = "" });
    add_text(page, &interval->explanation, course->nearest.finding);
}

static void fill_help(struct page *page)
{
    page->title = "Keys";
    page_add_lines(page, SIZE_MAX,
                   "Up Down k j  move; also PgUp, PgDn, Home and End\n"
                   "Enter        open the finding\n"
                   "p Space      pause the screen, or go on; sampling does not stop\n"
                   "Left Right   pause, and show an earlier or a later interval\n"
                   "s            save the interval as JSON, in this directory\n"
                   "w            save it as a web page\n"
                   "? h          this help\n"
                   "q Esc        go back; q at the top quits, and ends a command that c2c started\n\n"
                   "History has a bar for each interval, and a full one is the row's peak. A finding's\n"
                   "bar is the larger of its cost and its time asleep. A dot is none, and a ? is an\n"
                   "interval that could not be judged.\n");
    help_page_add_notes(page);
}

const struct page_type top_overview_page = {
    fill_overview,
    .hints = "Enter open  p pause  Left earlier  s save JSON  w save page  ? keys  q quit",
};
const struct page_type top_finding_page = {
    fill_finding,
    .hints = "p pause  Left earlier  s save JSON  w save page  ? keys  q back",
};
const struct page_type top_help_page = { fill_help, .hints = "q back" };
