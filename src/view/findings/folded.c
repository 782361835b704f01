#include "view/findings/folded.h"

#include "base/text.h"
#include "base/vec.h"
#include "view/findings/stacks.h"

#include <inttypes.h>

struct folded_line {
    char *frames;
    uint64_t weight;
};

struct folding {
    const struct explanation *explanation;
    VEC(struct folded_line) lines;
};

/* A semicolon would begin a frame. */
static void add_frame(struct text *text, const char *name)
{
    text_add(text, ";");
    for (const char *at = name; *at; at++)
        text_append(text, *at == ';' ? ":" : at, 1);
}

/* A line has one number. Where a cost is no time, sleep weighs as much as a cost of the same share. */
static uint64_t weight_of_sleep(const struct explanation *explanation, uint64_t asleep)
{
    if (explanation_cost_is_time(explanation) || !explanation->active_time)
        return asleep;
    return (uint64_t)((unsigned __int128)asleep * explanation->cost / explanation->active_time);
}

static void fold_stack(const struct weighted_stack *stack, void *context)
{
    struct folding *folding = context;
    struct text text = { 0 };
    text_add(&text, stack->access ? "running" : "asleep");
    for (size_t i = stack->frame_count; i--;) {
        AUTO_FREE char *name = stacks_frame_name(&stack->frames[i]);
        add_frame(&text, name);
    }
    /* In brackets, since readers take a last word that is a number for a second weight. */
    AUTO_FREE char *data = xasprintf("[%s: %s]", verdict_labels[stack->finding->verdict].key,
                                     stacks_object_name(stack->finding));
    add_frame(&text, data);
    VEC_PUSH(&folding->lines,
             (struct folded_line){ text_take(&text),
                                   stack->cost + weight_of_sleep(folding->explanation, stack->asleep) });
}

static int compare_lines(const void *left, const void *right)
{
    return strcmp(((const struct folded_line *)left)->frames, ((const struct folded_line *)right)->frames);
}

void findings_print_folded(FILE *out, const struct explanation *explanation)
{
    struct folding folding = { explanation };
    stacks_visit(explanation, fold_stack, &folding);
    VEC_SORT(&folding.lines, compare_lines);
    VEC_EACH(line, &folding.lines) {
        if (line + 1 < folding.lines.items + folding.lines.count && compare_lines(line, line + 1) == 0)
            line[1].weight += line->weight;
        else if (line->weight)
            fprintf(out, "%s %" PRIu64 "\n", line->frames, line->weight);
        free(line->frames);
    }
    VEC_FREE(&folding.lines);
}
