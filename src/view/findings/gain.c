#include "view/findings/gain.h"

#include "base/text.h"

#include <math.h>

/* A gain of this size that is still within the noise is not a small one. */
#define NOTABLE_PERCENT 10

enum {
    NAMED_SHARERS = 5
};

static void add_range(struct text *text, struct gain_range gain)
{
    text_printf(text, "(%ld to %ld%%)", lround(gain.low), lround(gain.high));
}

static void add_sharers(struct text *text, const struct explanation *explanation,
                        const struct finding *finding)
{
    size_t count = 0;
    for (size_t i = 0; i < explanation->finding_count; i++) {
        const struct finding *other = &explanation->findings[i];
        if (other != finding && other->gain_group == finding->gain_group && count++ < NAMED_SHARERS)
            text_printf(text, count == 1 ? " It shares this figure with finding %zu" : ", %zu", i + 1);
    }
    if (count > NAMED_SHARERS)
        text_printf(text, " and %zu more", count - NAMED_SHARERS);
    text_printf(text, "%s in the same loop.",
                count ? "," : " It shares this figure with a finding that is left out,");
}

/* What follows from a gain that cannot be told from zero. */
static const char *conclusion(const struct run_gain *run, const struct finding *finding)
{
    if (finding->wait_percent >= NOTABLE_PERCENT)
        return " in CPU time. A fix would still save the time that threads sleep here.";
    if (!finding->equal_work)
        return ", but nothing shows that the runs did the same work here. Time the fix itself.";
    if (finding->gain.percent >= NOTABLE_PERCENT)
        return ", but the runs differ widely. Measure more pairs before you conclude that fixing this is not "
               "worth while on this machine.";
    if (run->unexplained_count && run->whole.percent - run->explained.percent >= NOTABLE_PERCENT)
        return ", so fixing this is not worth while on this machine, unless it is what slows the functions "
               "that no finding explains.";
    return ", so fixing this is not worth while on this machine.";
}

void gain_print_finding(FILE *out, const struct explanation *explanation, const struct finding *finding,
                        struct text_style style)
{
    if (!explanation->gain.whole.known)
        return;
    CLEANUP(text_free) struct text text = { 0 };
    struct gain_range gain = finding->gain;
    if (!gain.known) {
        text_add(&text, "No gain was measured, since this code had no samples when the command ran again.");
    } else if (gain_is_certain(gain)) {
        text_printf(&text, "Without this contention: %ld%% less CPU time ", lround(gain.percent));
        add_range(&text, gain);
        text_add(&text, ".");
    } else {
        text_add(&text, "The gain cannot be told from zero ");
        add_range(&text, gain);
        text_add(&text, conclusion(&explanation->gain, finding));
    }
    if (finding->gain_group)
        add_sharers(&text, explanation, finding);
    typeset_paragraph(out, style, text_string(&text), PAGE_INDENT);
}

struct brief_gain gain_in_brief(const struct finding *finding, struct arena *arena)
{
    struct gain_range gain = finding->gain;
    if (!gain.known)
        return (struct brief_gain){ "not measured" };
    return (struct brief_gain){ gain_is_certain(gain) ? arena_printf(arena, "%ld%%", lround(gain.percent))
                                                      : "unsure",
                                arena_printf(arena, "(%ld to %ld%%%s)", lround(gain.low), lround(gain.high),
                                             finding->gain_group ? ", shared" : "") };
}

void gain_print_summary(FILE *out, const struct explanation *explanation, struct text_style style)
{
    const struct run_gain *gain = &explanation->gain;
    CLEANUP(text_free) struct text text = { 0 };
    if (explanation->gain_reason) {
        text_printf(&text, "The gain was not measured: %s.", explanation->gain_reason);
    } else if (gain_is_certain(gain->whole)) {
        text_printf(&text, "Running at once costs %ld%% of the CPU time. ", lround(gain->whole.percent));
        text_printf(&text, "The findings explain %ld%%.", lround(MAX(gain->explained.percent, 0)));
        typeset_paragraph(out, style, text_string(&text), 0);
        text_cut(&text, 0);
        text_printf(&text, "That is from %u pair%s of runs, as it is and on one CPU ", gain->pairs,
                    text_plural(gain->pairs));
        add_range(&text, gain->whole);
        text_add(&text, ".");
    } else if (gain->whole.known) {
        text_printf(&text, "The cost of running at once cannot be told from zero in %u pair%s of runs ",
                    gain->pairs, text_plural(gain->pairs));
        add_range(&text, gain->whole);
        text_add(&text, ".");
    }
    if (text.length)
        typeset_paragraph(out, style, text_string(&text), 0);
}

void gain_print_unexplained(FILE *out, const struct explanation *explanation, struct text_style style)
{
    const struct run_gain *gain = &explanation->gain;
    if (!gain->unexplained_count)
        return;
    fputc('\n', out);
    typeset_paragraph(
        out, style,
        "Slower at once, with no finding behind it. The cause may be contention that c2c missed, "
        "or shared cores, memory bandwidth or clock speed:",
        0);
    CLEANUP(grid_free) struct grid grid = { .right = 1 };
    VEC_PUSH(&grid.rows, (struct grid_row){ { "cost", "function" } });
    for (size_t i = 0; i < gain->unexplained_count; i++) {
        const struct slower_function *slower = &gain->unexplained[i];
        VEC_PUSH(&grid.rows, (struct grid_row){ { arena_printf(&grid.arena, "%.0f%%", slower->gain.percent),
                                                  slower->function, slower->binary } });
    }
    grid_print(out, style, &grid);
}
