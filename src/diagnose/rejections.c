#include "diagnose/rejections.h"

#include "base/text.h"
#include "findings/frames.h"

#include <inttypes.h>

enum {
    NOTED_REJECTIONS = 32 /* the costliest */
};

/* Each is given what was seen, and what was expected. */
static const char *const reason_words[REASON_COUNT] = {
    [REASON_TOOK_TURNS] = "its users took turns: their samples met %.0f times, where chance gives %.0f",
    [REASON_STAYED] = "watchpoints saw it move %.0f times in %.0f bursts",
    [REASON_HANDED_OVER] = "it only changes hands: %.0f of the %.0f moves that were watched carried data",
    [REASON_PASSING] = "a runtime shares it while the program warms up",
    [REASON_CONSTANT] = "nothing can write it",
};

static void note_rejection(const struct evidence *evidence, const struct explanation *explanation,
                           const struct rejection *rejection)
{
    CLEANUP(arena_free) struct arena arena = { 0 };
    const struct site *site = &evidence->sites.items[rejection->line->sightings->site];
    struct location *frames;
    size_t count = frames_unfold(evidence->trace->symbols, &site->place, site->callers, site->caller_count,
                                 &arena, &frames);
    size_t own = frames_first_own(frames, count);
    const char *words = rejection->reason == REASON_HANDED_OVER && !rejection->expected
                            ? "one thread fills it and another reads it"
                            : reason_words[rejection->reason];
    notes_add(evidence->trace->notes, NOTE_DETAIL,
              "no finding for line 0x%" PRIx64 "%s in %s, with %.1f%%: %s", rejection->line->address,
              rejection->line_count > 1 ? arena_printf(&arena, " and %zu like it", rejection->line_count - 1)
                                        : "",
              frames[own < count ? own : 0].function ?: "unnamed code",
              explanation_percent(explanation, rejection->cost),
              arena_printf(&arena, words, rejection->seen, rejection->expected));
}

void rejections_note(const struct evidence *evidence, const struct judgement *judgement,
                     const struct explanation *explanation, const struct explain_options *options)
{
    uint64_t costs[REASON_COUNT] = { 0 };
    VEC_EACH(rejection, &judgement->rejections) {
        costs[rejection->reason] += rejection->cost;
        if (evidence->trace->options->verbose && rejection - judgement->rejections.items < NOTED_REJECTIONS)
            note_rejection(evidence, explanation, rejection);
    }
    double percent = explanation_percent(explanation, costs[REASON_HANDED_OVER]);
    if (percent > 0 && percent >= options->min_percent)
        notes_add(evidence->trace->notes, NOTE_INFO,
                  "%.0f%% of the %s is in data that changes hands, such as buffers that one thread fills and "
                  "another reads. Moving that data is the program's work, so it is no finding",
                  percent, explanation->cost_words);
    percent = explanation_percent(explanation, costs[REASON_PASSING]);
    if (percent > 0 && percent >= options->min_percent)
        notes_add(
            evidence->trace->notes, NOTE_INFO,
            "%.0f%% of the %s is in the counters with which the runtime profiles code that is warming up. "
            "That passes, so it is no finding; --delay leaves it out",
            percent, explanation->cost_words);
}
