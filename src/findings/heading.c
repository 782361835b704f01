#include "findings/heading.h"

#include "base/text.h"

enum {
    RECORDER_WORDS = 2 /* as in "perf record" */
};

/* Arguments can be secret, and nothing marks where they begin among the recorder's words. So this is the
 * first of those that names a program which was started. */
static const char *recorded_program(const struct trace *trace, struct arena *arena)
{
    const struct features *features = &trace->recording->features;
    for (size_t i = RECORDER_WORDS; i < features->command_line.count; i++) {
        const char *name = text_basename(features->command_line.items[i]);
        if (target_started_program(trace->target, name)) {
            AUTO_FREE char *printable = text_printable(name);
            return arena_strdup(arena, printable);
        }
    }
    return NULL;
}

void heading_fill(struct explanation *explanation, const struct evidence *evidence)
{
    const struct trace *trace = evidence->trace;
    AUTO_FREE char *source = text_printable(trace->recording->name);
    explanation->source = arena_strdup(&explanation->arena, source);
    explanation->command = recorded_program(trace, &explanation->arena);
    explanation->sampler = trace->sampler.name;
    explanation->cost_unit = evidence->count_samples ? "samples" : trace->sampler.cost_unit;
    explanation->cost_words = evidence->count_samples ? "samples" : trace->sampler.cost_words;
    explanation->snoop_words = trace->sampler.snoop_words;
    explanation->line_size = evidence->line_size;
}

static void note_blind_spots(const struct trace *trace, const struct explanation *explanation)
{
    if (!explanation->samples && !filter_is_empty(&trace->options->filter))
        notes_add(trace->notes, NOTE_WARNING, "%s: no samples pass the filters", trace->recording->name);
    if (!trace->sampler.has_times)
        notes_add(trace->notes, NOTE_WARNING,
                  "%s: the samples have no times, so threads that used a line one after the other look "
                  "contended too",
                  trace->recording->name);
    if (!trace->sampler.has_stores)
        notes_add(trace->notes, NOTE_INFO,
                  "%s: only loads were sampled, so a thread that only stores is not seen",
                  trace->recording->name);
}

void heading_take_notes(struct explanation *explanation, const struct trace *trace)
{
    note_blind_spots(trace, explanation);
    const struct notes *notes = trace->notes;
    explanation->notes = ARENA_NEW(&explanation->arena, const char *, notes->list.count);
    for (size_t i = 0; i < notes->list.count; i++)
        if (notes->list.items[i].level != NOTE_DETAIL)
            explanation->notes[explanation->note_count++] =
                arena_strdup(&explanation->arena, notes->list.items[i].text);
}
