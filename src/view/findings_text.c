#include "view/findings_text.h"

#include "base/text.h"

#include <inttypes.h>

enum {
    USUAL_WIDTH = 100,
    LEAST_WIDTH = 40,
    INDENT = 3,
    GAP = 2,
    MAX_COLUMNS = 6,
    LEAST_CUT_WIDTH = 12,
    SHOWN_ACCESSES = 12,
    FEW_ACCESSES = 6, /* are all shown; of more, those below one TRIFLE_PART of the cost are not */
    TRIFLE_PART = 25,
    SHOWN_CALLERS = 3,
};

static const char *paint(struct text_style style, const char *code)
{
    return style.colour ? code : "";
}

#define BOLD "\033[1m"
#define FAINT "\033[2m"
#define PLAIN "\033[0m"

static size_t width_of(struct text_style style)
{
    return style.width ? MAX(style.width, LEAST_WIDTH) : USUAL_WIDTH;
}

/* Prints words in lines that fit. `column` is where the output stands. */
static void wrap(FILE *out, struct text_style style, const char *text, size_t column, size_t indent)
{
    for (bool first = true; *text; first = false) {
        AUTO_FREE char *word = xasprintf("%.*s", (int)strcspn(text, " "), text);
        word[text_fit(word, width_of(style) - indent)] = '\0';
        size_t width = text_width(word);
        if (column + !first + width > width_of(style)) {
            fprintf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (!first) {
            column += (size_t)fprintf(out, " ");
        }
        fputs(word, out);
        column += width;
        text += strlen(word);
        text += strspn(text, " ");
    }
    fputc('\n', out);
}

static void paragraph(FILE *out, struct text_style style, const char *text, size_t indent)
{
    fprintf(out, "%*s", (int)indent, "");
    wrap(out, style, text, indent, indent);
}

static const char *percent(struct arena *arena, double value)
{
    return arena_printf(arena,
                        value > 0 && value < 0.05   ? "<0.1%%"
                        : value > 0 && value < 9.95 ? "%.1f%%"
                                                    : "%.0f%%",
                        value);
}

/* A table whose widest columns give way, in their middle, until it fits. */
struct grid_row {
    const char *cells[MAX_COLUMNS];
    const char *remark; /* a line of its own, in place of cells */
};

struct grid {
    VEC(struct grid_row) rows;
    unsigned right; /* a bit for each column that is set to the right */
    struct arena arena;
};

static void grid_free(struct grid *grid)
{
    VEC_FREE(&grid->rows);
    arena_free(&grid->arena);
}

static const char *shorten(struct arena *arena, const char *text, size_t width)
{
    size_t full = text_width(text);
    if (full <= width)
        return text;
    size_t head = (width - 2) / 3;
    const char *tail = text + text_fit(text, full - (width - 2 - head));
    while (head + 2 + text_width(tail) > width)
        tail += text_fit(tail, 2);
    return arena_printf(arena, "%.*s..%s", (int)text_fit(text, head), text, tail);
}

static void measure_grid(const struct grid *grid, size_t widths[MAX_COLUMNS], struct text_style style)
{
    VEC_EACH(row, &grid->rows)
        for (size_t i = 0; i < MAX_COLUMNS; i++)
            if (row->cells[i])
                widths[i] = MAX(widths[i], MIN(text_width(row->cells[i]), width_of(style)));
    for (;;) {
        size_t total = INDENT - GAP;
        size_t widest = 0;
        for (size_t i = 0; i < MAX_COLUMNS; i++) {
            total += widths[i] ? widths[i] + GAP : 0;
            widest = widths[i] > widths[widest] ? i : widest;
        }
        if (total <= width_of(style) || widths[widest] <= LEAST_CUT_WIDTH)
            return;
        widths[widest]--;
    }
}

static void print_grid(FILE *out, struct grid *grid, struct text_style style)
{
    size_t widths[MAX_COLUMNS] = { 0 };
    measure_grid(grid, widths, style);
    VEC_EACH(row, &grid->rows) {
        bool faint = row->remark || row == grid->rows.items;
        fprintf(out, "%*s%s", INDENT, "", paint(style, faint ? FAINT : ""));
        if (row->remark)
            fputs(shorten(&grid->arena, row->remark, width_of(style) - INDENT), out);
        size_t owed = 0; /* spaces, which the end of a line does without */
        for (size_t i = 0; i < MAX_COLUMNS && !row->remark; i++) {
            const char *cell = shorten(&grid->arena, row->cells[i] ? row->cells[i] : "", widths[i]);
            size_t spare = widths[i] - text_width(cell);
            bool right = grid->right >> i & 1;
            owed += right ? spare : 0;
            if (*cell) {
                fprintf(out, "%*s%s", (int)owed, "", cell);
                owed = 0;
            }
            owed += (right ? 0 : spare) + (widths[i] ? GAP : 0);
        }
        fprintf(out, "%s\n", paint(style, faint ? PLAIN : ""));
    }
}

const char *findings_code_text(struct arena *arena, const struct location *code)
{
    const char *binary = code->binary ? code->binary : "unknown code";
    if (code->function && code->file)
        return arena_printf(arena, "%s  %s:%u", code->function, text_basename(code->file), code->line);
    if (code->function)
        return arena_printf(arena, "%s  %s", code->function, binary);
    if (code->binary)
        return arena_printf(arena, "%s+0x%" PRIx64, binary, code->offset);
    return arena_printf(arena, "0x%" PRIx64, code->offset);
}

static const char *byte_range(struct arena *arena, uint64_t first, uint64_t size)
{
    if (size > 1)
        return arena_printf(arena, "%" PRIu64 "-%" PRIu64, first, first + size - 1);
    return arena_printf(arena, "%" PRIu64, first);
}

static void add_callers(struct grid *grid, const struct finding_access *access)
{
    const char *callers[SHOWN_CALLERS];
    double costs[SHOWN_CALLERS] = { 0 };
    size_t count = 0;
    for (const struct finding_stack *stack = access->stacks; stack < access->stacks + access->stack_count;
         stack++) {
        if (!stack->caller)
            continue;
        const char *caller = findings_code_text(&grid->arena, &stack->frames[stack->caller]);
        size_t i = 0;
        while (i < count && strcmp(callers[i], caller) != 0)
            i++;
        if (i == SHOWN_CALLERS)
            continue;
        callers[i] = caller;
        costs[i] += stack->cost_percent;
        count = MAX(count, i + 1);
    }
    for (size_t i = 0; i < count; i++) {
        const char *cost =
            count > 1 ? arena_printf(&grid->arena, " (%s)", percent(&grid->arena, costs[i])) : "";
        VEC_PUSH(&grid->rows, (struct grid_row){ .remark = arena_printf(&grid->arena, "    called from %s%s",
                                                                        callers[i], cost) });
    }
}

/* Whether an access is the first of its field, and so a part of the story however cheap it is. */
static bool leads(const struct finding *finding, size_t index)
{
    const struct finding_access *access = &finding->accesses[index];
    if (index == 0)
        return true;
    bool same_lock = access->label && access[-1].label && strcmp(access->label, access[-1].label) == 0 &&
                     access->sharing == VERDICT_TRUE_SHARING;
    return access[-1].offset != access->offset ? !same_lock : access->writes && !access[-1].writes;
}

/* Returns how many are not shown. */
static size_t choose_accesses(const struct finding *finding, bool *shown)
{
    size_t count = 0;
    for (; count < SHOWN_ACCESSES; count++) {
        size_t best = finding->access_count;
        double best_rank = finding->access_count > FEW_ACCESSES ? finding->cost_percent / TRIFLE_PART : 0;
        for (size_t i = finding->access_count; i-- > 0;) {
            double rank = finding->accesses[i].cost_percent +
                          leads(finding, i) * finding->cost_percent / SHOWN_ACCESSES;
            if (!shown[i] && rank >= best_rank) {
                best = i;
                best_rank = rank;
            }
        }
        if (best == finding->access_count)
            break;
        shown[best] = true;
    }
    return finding->access_count - count;
}

static void print_accesses(FILE *out, const struct finding *finding, struct text_style style)
{
    CLEANUP(grid_free) struct grid grid = { .right = 1 << 4 };
    struct arena *arena = &grid.arena;
    AUTO_FREE bool *shown = xcalloc(finding->access_count, sizeof *shown);
    size_t hidden = choose_accesses(finding, shown);
    VEC_PUSH(&grid.rows, (struct grid_row){ { "bytes", NULL, "access", "threads", "cost", "code" } });
    double hidden_cost = 0;
    for (size_t i = 0; i < finding->access_count; i++) {
        const struct finding_access *access = &finding->accesses[i];
        if (!shown[i]) {
            hidden_cost += access->cost_percent;
            continue;
        }
        if (access->label)
            grid.rows.items[0].cells[1] = "field";
        VEC_PUSH(&grid.rows,
                 (struct grid_row){ { byte_range(arena, access->offset, access->size), access->label,
                                      access->writes  ? "write"
                                      : access->reads ? "read"
                                                      : "?",
                                      access->thread_summary, percent(arena, access->cost_percent),
                                      findings_code_text(arena, &access->code) } });
        add_callers(&grid, access);
    }
    if (hidden)
        VEC_PUSH(&grid.rows, (struct grid_row){
                                 .remark = arena_printf(arena, "and %zu more, with %s; --format json has all",
                                                        hidden, percent(arena, hidden_cost)) });
    print_grid(out, &grid, style);
}

static void print_layout(FILE *out, const struct finding *finding, unsigned line_size,
                         struct text_style style)
{
    const struct finding_layout *layout = &finding->layout;
    fputc('\n', out);
    if (!layout->field_count) {
        paragraph(out, style, "No layout: the type of this data, or where its object begins, is unknown.",
                  INDENT);
        return;
    }
    CLEANUP(grid_free) struct grid grid = { 0 };
    struct arena *arena = &grid.arena;
    paragraph(
        out, style,
        arena_printf(arena, "Layout of %s, from byte %u of a line in this run:", layout->name, layout->start),
        INDENT);
    VEC_PUSH(&grid.rows, (struct grid_row){ { "offset", "field", "type", "read by", "written by" } });
    uint64_t line = UINT64_MAX;
    for (const struct layout_field *field = layout->fields; field < layout->fields + layout->field_count;
         field++) {
        uint64_t first = (layout->start + field->offset) / line_size;
        uint64_t last = (layout->start + field->offset + field->size - 1) / line_size;
        if (first != line && !field->elided)
            VEC_PUSH(&grid.rows,
                     (struct grid_row){ .remark = arena_printf(arena, "---- line %" PRIu64 " ----", first) });
        line = field->elided ? UINT64_MAX : first;
        const char *name = field->name ? field->name : "(hole)";
        if (last != first && !field->elided)
            name = arena_printf(arena, "%s (into line %" PRIu64 ")", name, last);
        VEC_PUSH(&grid.rows, (struct grid_row){ { byte_range(arena, field->offset, field->size), name,
                                                  field->type, field->readers, field->writers } });
    }
    print_grid(out, &grid, style);
}

static void print_heading(FILE *out, const struct explanation *explanation, size_t index,
                          struct text_style style)
{
    const struct finding *finding = &explanation->findings[index];
    CLEANUP(arena_free) struct arena arena = { 0 };
    const char *heading =
        arena_printf(&arena, "%zu. %s, %s of %s", index + 1, verdict_labels[finding->verdict].words,
                     percent(&arena, finding->stores_alone ? finding->store_percent : finding->cost_percent),
                     finding->stores_alone ? "sampled stores" : explanation->cost_words);
    fprintf(out, "%s%s%s", paint(style, BOLD), heading, paint(style, PLAIN));
    if (strlen(heading) + 4 + text_width(finding->object.title) <= width_of(style)) {
        fprintf(out, "    %s\n", finding->object.title);
        return;
    }
    fputc('\n', out);
    paragraph(out, style, finding->object.title, INDENT);
}

<<<<<<< HEAD
void findings_print_evidence(FILE *out, const struct explanation *explanation, const struct finding *finding)
=======
static void print_evidence(FILE *out, const struct explanation *explanation, const struct finding *finding,
                           struct text_style style)
>>>>>>> 2b9a7a7 (Add the terminal browser)
{
    CLEANUP(arena_free) struct arena arena = { 0 };
    CLEANUP(text_free) struct text text = { 0 };
    text_printf(&text, "Seen in %" PRIu64 " sample%s", finding->samples, text_plural(finding->samples));
    if (finding->line_count > 1)
        text_printf(&text, " on %" PRIu64 " lines", finding->line_count);
    if (finding->process_count > 1)
        text_printf(&text, " of %zu processes", finding->process_count);
    if (explanation->snoop_words)
        text_printf(&text, ", with %" PRIu64 " %s%s (%" PRIu64 " remote)", finding->snoops,
                    explanation->snoop_words, text_plural(finding->snoops), finding->remote_snoops);
    text_printf(&text, ".");
    if (finding->verdict == VERDICT_MIXED)
        text_printf(&text, " About %s of it is false sharing.", percent(&arena, 100 * finding->false_share));
    if (finding->inferred_percent > finding->cost_percent / 10)
        text_printf(
            &text,
            " Of the cost, %s was sampled at these accesses, and %s is inferred from samples beside them.",
            percent(&arena, finding->cost_percent - finding->inferred_percent),
            percent(&arena, finding->inferred_percent));
    if (finding->stores_alone)
        text_printf(&text, " The hardware gives stores no latency, so the cost is unknown.");
    if (finding->adjacent)
        text_printf(
            &text, " The threads use adjacent lines, which matters only on cores that fetch lines in pairs.");
    paragraph(out, style, text_string(&text), INDENT);
}

void findings_print_one(FILE *out, const struct explanation *explanation, size_t index,
                        struct text_style style)
{
    const struct finding *finding = &explanation->findings[index];
    if (!style.headless)
        print_heading(out, explanation, index, style);
    fputc('\n', out);
    print_accesses(out, finding, style);
    if (style.layout)
        print_layout(out, finding, explanation->line_size, style);
    fputc('\n', out);
<<<<<<< HEAD
    findings_print_evidence(out, explanation, finding);
=======
    print_evidence(out, explanation, finding, style);
>>>>>>> 2b9a7a7 (Add the terminal browser)
    const char *label = finding->verdict == VERDICT_UNKNOWN ? "Next:" : "Fix:";
    fprintf(out, "%*s%s%s%s ", INDENT, "", paint(style, BOLD), label, paint(style, PLAIN));
    wrap(out, style, finding->advice.text, INDENT + strlen(label) + 1, INDENT + strlen(label) + 1);
    if (finding->advice.more)
        paragraph(out, style, finding->advice.more, INDENT);
}

static void describe_outcome(struct text *text, const struct explanation *explanation)
{
    size_t count = explanation->finding_count;
    uint64_t unshown = explanation->too_cheap + explanation->too_few_samples;
    if (count)
        text_printf(text, "%zu finding%s in", count, text_plural(count));
    else
        text_printf(text, "No contention was seen%s in",
                    explanation->too_cheap && explanation->min_percent > 1 ? " above the limit" : "");
    text_printf(text, " %" PRIu64 " sample%s of %zu thread%s over %.2f s.", explanation->samples,
                text_plural(explanation->samples), explanation->thread_count,
                text_plural(explanation->thread_count), (double)explanation->duration / 1e9);
    if (explanation->blindness)
        text_printf(text, " %s: %s.", count ? "There may be more" : "This run could not show any",
                    blindness_labels[explanation->blindness].words);
    if (!unshown && !explanation->past_top)
        return;
    const char *joint = " Left out: ";
    if (explanation->past_top)
        text_printf(text, "%s%" PRIu64 " past --top", joint, explanation->past_top), joint = ", ";
    if (explanation->too_cheap)
        text_printf(text, "%s%" PRIu64 " under %g%%", joint, explanation->too_cheap,
                    explanation->min_percent),
            joint = ", ";
    if (explanation->too_few_samples)
        text_printf(text, "%s%" PRIu64 " with too few samples to judge", joint, explanation->too_few_samples);
    text_printf(text, ".");
}

static void describe_timer(struct text *text, const struct explanation *explanation)
{
    CLEANUP(arena_free) struct arena arena = { 0 };
    const uint64_t *origins = explanation->origins;
    double scale = 100 / (double)explanation->samples;
    uint64_t lost = 0;
    for (int origin = ORIGIN_NO_ACCESS + 1; origin < ORIGIN_COUNT; origin++)
        lost += origins[origin];
    uint64_t known = explanation->samples - lost - origins[ORIGIN_NO_ACCESS];
    text_printf(text,
                "The timer found an address in %s of the samples, and no memory access in %s; %s could not "
                "be attributed",
                percent(&arena, scale * (double)known),
                percent(&arena, scale * (double)origins[ORIGIN_NO_ACCESS]),
                percent(&arena, scale * (double)lost));
    const char *joint = " (";
    for (int origin = ORIGIN_NO_ACCESS + 1; origin < ORIGIN_COUNT; origin++) {
        if (origins[origin])
            text_printf(text, "%s%s: %s", joint, origin_labels[origin].words,
                        percent(&arena, scale * (double)origins[origin]));
        joint = origins[origin] ? ", " : joint;
    }
    text_printf(text, "%s.", lost ? ")" : "");
    if (explanation->finding_count)
        text_printf(text, " A cost is the CPU time seen at the accesses; a fix may save less, or more.");
}

void findings_print_summary(FILE *out, const struct explanation *explanation, struct text_style style)
{
    CLEANUP(text_free) struct text outcome = { 0 };
    describe_outcome(&outcome, explanation);
    paragraph(out, style, text_string(&outcome), 0);
    if (strcmp(explanation->sampler, "timer") == 0 && explanation->samples) {
        CLEANUP(text_free) struct text method = { 0 };
        describe_timer(&method, explanation);
        paragraph(out, style, text_string(&method), 0);
    }
}

void findings_print(FILE *out, const struct explanation *explanation, struct text_style style)
{
    for (size_t i = 0; i < explanation->finding_count; i++) {
        findings_print_one(out, explanation, i, style);
        fputc('\n', out);
    }
    findings_print_summary(out, explanation, style);
}

const char *findings_percent(struct arena *arena, double value)
{
    return percent(arena, value);
}

void findings_print_paragraph(FILE *out, const char *text, size_t spaces, size_t indent)
{
    fprintf(out, "%*s", (int)spaces, "");
    wrap(out, text, indent, indent);
}
