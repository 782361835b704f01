#include "view/findings/bursts.h"

#include "base/text.h"
#include "view/findings/words.h"

#include <time.h>

static const char *clock_words(struct arena *arena, uint64_t unix_ms, const char *format)
{
    char words[64] = "?";
    struct tm parts;
    if (localtime_r(&(time_t){ (time_t)(unix_ms / 1000) }, &parts))
        strftime(words, sizeof words, format, &parts);
    return arena_strdup(arena, words);
}

/* To a tenth of the burst's length, or better. */
static const char *seconds_words(struct arena *arena, const struct finding_burst *burst, uint64_t time)
{
    uint64_t length = burst->to - MIN(burst->from, burst->to);
    return arena_printf(arena, "%.*f", length >= 100e9 ? 0 : length >= 1e9 ? 1 : 2, (double)time / 1e9);
}

static void add_burst(struct text *text, struct arena *arena, const struct explanation *explanation,
                      const struct finding *finding, const struct finding_burst *burst)
{
    text_printf(text, "from %s to %s s", seconds_words(arena, burst, burst->from),
                seconds_words(arena, burst, burst->to));
    if (burst->from_unix_ms)
        text_printf(text, " (%s to %s)", clock_words(arena, burst->from_unix_ms, "%F %T"),
                    clock_words(arena, burst->to_unix_ms + 999, "%T %Z"));
    text_printf(text, " it was");
    if (!finding->one_core)
        text_printf(text, " %s of %s", findings_percent(arena, burst->cost_percent), explanation->cost_words);
    if (burst->wait_percent > 0)
        text_printf(text, "%s %s asleep", finding->one_core ? "" : ",",
                    findings_percent(arena, burst->wait_percent));
    else if (finding->one_core)
        text_printf(text, " seen most");
}

const char *bursts_words(struct arena *arena, const struct explanation *explanation,
                         const struct finding *finding)
{
    if (!finding->burst_count)
        return NULL;
    CLEANUP(text_free) struct text text = { 0 };
    if (finding->burst_count > 1)
        text_printf(&text, "%zu bursts: ", finding->burst_count);
    else
        text_add(&text, "A burst: ");
    for (size_t i = 0; i < finding->burst_count; i++) {
        text_add(&text, i ? "; " : "");
        add_burst(&text, arena, explanation, finding, &finding->bursts[i]);
    }
    const struct finding_burst *first = finding->bursts;
    return arena_printf(arena, "%s. The other figures are of the whole run; `--time %ss,%ss` shows %s alone.",
                        text_string(&text), seconds_words(arena, first, first->from),
                        seconds_words(arena, first, first->to),
                        finding->burst_count > 1 ? "the first" : "the burst");
}
