#include "view/findings/text.h"

#include "base/text.h"
#include "findings/account/account.h"
#include "findings/blindness.h"
#include "findings/frames.h"
#include "view/findings/account.h"
#include "view/findings/bursts.h"
#include "view/findings/gain.h"
#include "view/findings/waiting.h"

#include <inttypes.h>
#include <math.h>

#define LEAST_SHOWN_WAIT 0.05 /* percent, in a heading */

enum {
    SHOWN_ROWS = 12,
    FEW_ROWS = 6, /* are all shown; of more, those below one TRIFLE_PART of the cost are not */
    TRIFLE_PART = 25,
    SHOWN_CALLERS = 3,
};

const char *findings_access_word(const struct finding_access *access)
{
    return access->writes ? "write" : access->reads ? "read" : "?";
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
    for (const struct finding_stack *stack = access->stacks;
         stack && stack < access->stacks + access->stack_count; stack++) {
        if (!stack->caller)
            continue;
        const char *entry = frames_kernel_entry(stack->frames, stack->caller);
        const char *caller =
            arena_printf(&grid->arena, "%s%s%scalled from %s", entry ? "in " : "", entry ?: "",
                         entry ? ", " : "", findings_code_text(&grid->arena, &stack->frames[stack->caller]));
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
            count > 1 ? arena_printf(&grid->arena, " (%s)", findings_percent(&grid->arena, costs[i])) : "";
        VEC_PUSH(&grid->rows,
                 (struct grid_row){ .remark = arena_printf(&grid->arena, "    %s%s", callers[i], cost) });
    }
}

/* Accesses that read the same but for their bytes, as in a lock or along an array, make one row. */
struct row {
    const struct finding_access *access; /* the first */
    unsigned end;
    double cost_percent;
    bool leads; /* it is the first of its field, and so a part of the story however cheap it is */
    bool shown;
    bool is_uneven; /* else it is of atomics of one size, such as an array of locks */
};

struct rows {
    VEC(struct row) list;
};

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool continues(const struct row *row, const struct finding_access *access)
{
    const struct finding_access *first = row->access;
    return first->label && same_text(first->label, access->label) && first->sharing == VERDICT_TRUE_SHARING &&
           same_text(first->code.function, access->code.function) && first->code.line == access->code.line &&
           first->writes == access->writes && same_text(first->thread_summary, access->thread_summary);
}

static void add_row(struct rows *rows, const struct finding *finding, const struct finding_access *access)
{
    for (size_t back = 1; back <= MIN(rows->list.count, SHOWN_ROWS); back++) {
        struct row *row = &rows->list.items[rows->list.count - back];
        if (continues(row, access) && (access->offset <= row->end || finding->line_count == 1)) {
            row->end = MAX(row->end, access->offset + access->size);
            row->cost_percent += access->cost_percent;
            row->is_uneven |= !access->atomic || access->size != row->access->size;
            return;
        }
    }
    const struct finding_access *last =
        rows->list.count ? rows->list.items[rows->list.count - 1].access : NULL;
    bool same_field =
        last && (last->offset == access->offset || (last->label && same_text(last->label, access->label) &&
                                                    access->sharing == VERDICT_TRUE_SHARING));
    VEC_PUSH(&rows->list, (struct row){ access, access->offset + access->size, access->cost_percent,
                                        !same_field || (access->writes && !last->writes) });
}

static const char *row_bytes(struct arena *arena, const struct row *row)
{
    const struct finding_access *first = row->access;
    const char *range = byte_range(arena, first->offset, row->end - first->offset);
    return first->atomic && !row->is_uneven && row->end > first->offset + first->size
               ? arena_printf(arena, "%s, %u each", range, first->size)
               : range;
}

/* Returns how many are not shown. */
static size_t choose_rows(struct rows *rows, double total)
{
    size_t count = 0;
    for (; count < SHOWN_ROWS; count++) {
        struct row *best = NULL;
        double best_rank = rows->list.count > FEW_ROWS ? total / TRIFLE_PART : 0;
        VEC_EACH(row, &rows->list) {
            double rank = row->cost_percent + row->leads * total / SHOWN_ROWS;
            if (!row->shown && (best ? rank > best_rank : rank >= best_rank)) {
                best = row;
                best_rank = rank;
            }
        }
        if (!best)
            break;
        best->shown = true;
    }
    return rows->list.count - count;
}

static void print_accesses(FILE *out, const struct finding *finding, struct text_style style)
{
    struct rows rows = { 0 };
    for (size_t i = 0; i < finding->access_count; i++)
        add_row(&rows, finding, &finding->accesses[i]);
    size_t hidden = choose_rows(&rows, finding->cost_percent);

    CLEANUP(grid_free) struct grid grid = { .right = 1 << 4 };
    struct arena *arena = &grid.arena;
    bool has_bytes = !finding->object.is_whole;
    VEC_PUSH(&grid.rows, (struct grid_row){ { has_bytes ? "bytes" : NULL, NULL, has_bytes ? "access" : NULL,
                                              "threads", "cost", "code" } });
    double hidden_cost = 0;
    VEC_EACH(row, &rows.list) {
        const struct finding_access *access = row->access;
        if (!row->shown) {
            hidden_cost += row->cost_percent;
            continue;
        }
        if (access->label)
            grid.rows.items[0].cells[1] = has_bytes ? "field" : "object";
        VEC_PUSH(&grid.rows,
                 (struct grid_row){ { has_bytes ? row_bytes(arena, row) : NULL, access->label,
                                      has_bytes ? findings_access_word(access) : NULL, access->thread_summary,
                                      findings_percent(arena, row->cost_percent),
                                      findings_code_text(arena, &access->code) } });
        add_callers(&grid, access);
    }
    const char *rest = arena_printf(arena, "and %zu more, with %s; --format json has all", hidden,
                                    findings_percent(arena, hidden_cost));
    if (hidden)
        VEC_PUSH(&grid.rows, (struct grid_row){ .remark = rest });
    grid_print(out, style, &grid);
    VEC_FREE(&rows.list);
}

static void print_layout(FILE *out, const struct finding *finding, unsigned line_size,
                         struct text_style style)
{
    const struct finding_layout *layout = &finding->layout;
    fputc('\n', out);
    if (!layout->field_count) {
        typeset_paragraph(out, style,
                          "No layout: the type of this data, or where its object begins, is unknown.",
                          PAGE_INDENT);
        return;
    }
    CLEANUP(grid_free) struct grid grid = { 0 };
    struct arena *arena = &grid.arena;
    AUTO_FREE char *type = text_brief_type(layout->name);
    typeset_paragraph(
        out, style,
        arena_printf(arena, "Layout of %s, from byte %u of a line in this run:", type, layout->start),
        PAGE_INDENT);
    VEC_PUSH(&grid.rows, (struct grid_row){ { "offset", "field", "type", "read by", "written by" } });
    uint64_t line = UINT64_MAX;
    for (const struct layout_field *field = layout->fields;
         field && field < layout->fields + layout->field_count; field++) {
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
    grid_print(out, style, &grid);
}

/* "20% to 69%", or NULL for a share that is certain to within a fifth of itself. */
static const char *uncertain_range(struct arena *arena, const struct explanation *explanation,
                                   const struct finding *finding)
{
    struct percent_range range = explanation_range(explanation, finding->cost_percent);
    if (finding->stores_alone || range.most - finding->cost_percent <= finding->cost_percent / 5)
        return NULL;
    return arena_printf(arena, "%s to %s", findings_percent(arena, range.least),
                        findings_percent(arena, range.most));
}

static void print_heading(FILE *out, const struct explanation *explanation, size_t index,
                          struct text_style style)
{
    const struct finding *finding = &explanation->findings[index];
    CLEANUP(arena_free) struct arena arena = { 0 };
    const char *range = uncertain_range(&arena, explanation, finding);
    const char *heading = arena_printf(
        &arena, "%zu. %s, %s%s of %s", index + 1, finding_verdict_words(finding),
        findings_percent(&arena, finding_share(finding)), range ? arena_printf(&arena, " (%s)", range) : "",
        finding->stores_alone ? "sampled stores" : explanation->cost_words);
    if (finding->one_core)
        heading =
            arena_printf(&arena, "%zu. %s, cost unknown", index + 1, verdict_labels[finding->verdict].words);
    if (finding->wait_percent >= LEAST_SHOWN_WAIT)
        heading =
            arena_printf(&arena, "%s, %s asleep", heading, findings_percent(&arena, finding->wait_percent));
    fprintf(out, "%s%s%s", typeset_code(style.colour, CODE_BOLD), heading,
            typeset_code(style.colour, CODE_PLAIN));
    if (strlen(heading) + 4 + text_width(finding->object.title) <= typeset_width(style)) {
        fprintf(out, "    %s\n", finding->object.title);
        return;
    }
    fputc('\n', out);
    typeset_paragraph(out, style, finding->object.title, PAGE_INDENT);
}

/* To two figures. */
static const char *rounded_count(struct arena *arena, uint64_t count)
{
    double unit = pow(10, MAX(floor(log10((double)count)) - 1, 0)),
           rounded = floor((double)count / unit) * unit;
    if (rounded >= 1e6)
        return arena_printf(arena, "%g million", rounded / 1e6);
    return rounded >= 1e3 ? arena_printf(arena, "%.0f,%03.0f", floor(rounded / 1e3), fmod(rounded, 1e3))
                          : arena_printf(arena, "%.0f", rounded);
}

/* A lock that threads waited for is a fact, whatever its line did. */
static void add_moves(struct text *text, const struct finding *finding, struct arena *arena)
{
    if (finding->moves_per_second)
        text_printf(text, " Watched, %s line moved %s %s times a second.",
                    finding->line_count > 1 ? "each" : "the", finding->moves_are_least ? "at least" : "about",
                    rounded_count(arena, finding->moves_per_second));
    else if (!finding->snoops && !finding->lock.cause)
        text_printf(text, " No move was watched: the sharing is inferred from when the samples fell.");
}

void findings_print_evidence(FILE *out, const struct explanation *explanation, const struct finding *finding,
                             struct text_style style)
{
    CLEANUP(arena_free) struct arena arena = { 0 };
    CLEANUP(text_free) struct text text = { 0 };
    text_printf(&text, "Seen in %" PRIu64 " sample%s", finding->samples, text_plural(finding->samples));
    if (finding->line_count > 1)
        text_printf(&text, " on %s%" PRIu64 " lines", finding->lines_estimated ? "about " : "",
                    finding->line_count);
    if (finding->process_count > 1)
        text_printf(&text, " of %zu processes", finding->process_count);
    if (explanation->snoop_words)
        text_printf(&text, ", with %" PRIu64 " %s%s (%" PRIu64 " remote)", finding->snoops,
                    explanation->snoop_words, text_plural(finding->snoops), finding->remote_snoops);
    text_printf(&text, ".");
    add_moves(&text, finding, &arena);
    const char *range = uncertain_range(&arena, explanation, finding);
    if (range)
        text_printf(&text,
                    " The run's latencies are as good as %" PRIu64
                    " sample%s of equal weight, so the cost may be from %s.",
                    explanation->effective_samples, text_plural(explanation->effective_samples), range);
    if (finding->verdict == VERDICT_MIXED)
        text_printf(&text, " About %s of it is false sharing.",
                    findings_percent(&arena, 100 * finding->false_share));
    double beside = finding->inferred_percent - finding->lock.inferred_slow_path_percent;
    if (beside > finding->cost_percent / 10)
        text_printf(
            &text,
            " Of the cost, %s was sampled at these accesses, and %s is inferred from samples beside them.",
            findings_percent(&arena, finding->cost_percent - finding->inferred_percent),
            findings_percent(&arena, beside));
    waiting_add_evidence(&text, finding);
    if (finding->stores_alone)
        text_printf(&text, " The hardware gives stores no latency, so the cost is unknown.");
    if (finding->one_core)
        text_printf(&text, " The threads ran on hyperthreads of one core, where no line moves. The shares "
                           "above say where they were sampled, not what this costs between cores.");
    if (finding->adjacent)
        text_printf(
            &text, " The threads use adjacent lines, which matters only on cores that fetch lines in pairs.");
    typeset_paragraph(out, style, text_string(&text), PAGE_INDENT);
}

void findings_print_one(FILE *out, const struct explanation *explanation, size_t index,
                        struct text_style style)
{
    const struct finding *finding = &explanation->findings[index];
    if (!style.headless)
        print_heading(out, explanation, index, style);
    CLEANUP(arena_free) struct arena arena = { 0 };
    if (finding->burst_count)
        typeset_paragraph(out, style, bursts_words(&arena, explanation, finding), PAGE_INDENT);
    gain_print_finding(out, explanation, finding, style);
    fputc('\n', out);
    print_accesses(out, finding, style);
    waiting_print(out, finding, style);
    if (style.layout)
        print_layout(out, finding, explanation->line_size, style);
    fputc('\n', out);
    findings_print_evidence(out, explanation, finding, style);
    const char *label = finding->verdict == VERDICT_UNKNOWN ? "Next:" : "Fix:";
    fprintf(out, "%*s%s%s%s ", PAGE_INDENT, "", typeset_code(style.colour, CODE_BOLD), label,
            typeset_code(style.colour, CODE_PLAIN));
    typeset_words(out, style, finding->advice.text, PAGE_INDENT + strlen(label) + 1,
                  PAGE_INDENT + strlen(label) + 1);
    if (finding->advice.more)
        typeset_paragraph(out, style, finding->advice.more, PAGE_INDENT);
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
    CLEANUP(arena_free) struct arena arena = { 0 };
    const char *samples =
        arena_printf(&arena, "%" PRIu64 " sample%s of %zu thread%s over %.2f s", explanation->samples,
                     text_plural(explanation->samples), explanation->thread_count,
                     text_plural(explanation->thread_count), (double)explanation->duration / 1e9);
    double examined = account_examined_percent(&explanation->account);
    if (account_total(&explanation->account, ACCOUNT_RUNNING) <= 0)
        text_printf(text, " %s.", samples);
    else if (examined >= 99.5)
        text_printf(text, " %s. All of the CPU time was examined.", samples);
    else
        text_printf(text, " the %s of the CPU time that was examined (%s).",
                    findings_percent(&arena, examined), samples);
    if (!explanation->user_only && explanation->account.kernel_examined_percent <= 0 &&
        account_percent(&explanation->account, ACCOUNT_KERNEL) > MOST_UNSEEN_PERCENT / 2)
        text_printf(text, " Run as root, `c2c record` examines the kernel too.");
    if (count && explanation->blindness)
        text_printf(text, " There may be more: %s.", blindness_words(explanation));
    if (!unshown && !explanation->past_top)
        return;
    const char *joint = " Left out: ";
    if (explanation->past_top) {
        text_printf(text, "%s%" PRIu64 " past --top", joint, explanation->past_top);
        joint = ", ";
    }
    if (explanation->too_cheap) {
        text_printf(text, "%s%" PRIu64 " under %g%%", joint, explanation->too_cheap,
                    explanation->min_percent);
        joint = ", ";
    }
    if (explanation->too_few_samples)
        text_printf(text, "%s%" PRIu64 " with too few samples to judge", joint, explanation->too_few_samples);
    text_printf(text, ".");
}

static void describe_method(struct text *text, const struct explanation *explanation)
{
    if (account_may_understate(explanation))
        text_printf(
            text,
            "Only %.1f CPUs ran the program on average, and its threads waited for more. If other work took "
            "them, contention is understated. ",
            explanation_busy_cpus(explanation));
    if (explanation->finding_count && !explanation->gain.whole.known && !explanation->findings->one_core)
        text_printf(text, "A cost is the CPU time seen at the accesses; a fix may save less, or more.");
}

void findings_print_summary(FILE *out, const struct explanation *explanation, struct text_style style)
{
    if (!explanation->finding_count && explanation->blindness) {
        AUTO_FREE char *headline = xasprintf("This run cannot be judged: %s.", blindness_words(explanation));
        typeset_paragraph(out, style, headline, 0);
    }
    CLEANUP(text_free) struct text outcome = { 0 };
    describe_outcome(&outcome, explanation);
    typeset_paragraph(out, style, text_string(&outcome), 0);
    if (explanation_cost_is_time(explanation) && explanation->samples) {
        CLEANUP(text_free) struct text method = { 0 };
        describe_method(&method, explanation);
        if (method.length)
            typeset_paragraph(out, style, text_string(&method), 0);
    }
    gain_print_summary(out, explanation, style);
}

static void print_hot_code(FILE *out, const char *title, struct hot_code_list list, struct text_style style)
{
    if (!list.count)
        return;
    fputc('\n', out);
    typeset_paragraph(out, style, title, 0);
    CLEANUP(grid_free) struct grid grid = { .right = 1 };
    VEC_PUSH(&grid.rows, (struct grid_row){ { "cost", "code" } });
    for (const struct hot_code *hot = list.items; hot && hot < list.items + list.count; hot++)
        VEC_PUSH(&grid.rows, (struct grid_row){ { findings_percent(&grid.arena, hot->cost_percent),
                                                  findings_code_text(&grid.arena, &hot->code) } });
    grid_print(out, style, &grid);
}

void findings_print(FILE *out, const struct explanation *explanation, struct text_style style)
{
    for (size_t i = 0; i < explanation->finding_count; i++) {
        findings_print_one(out, explanation, i, style);
        fputc('\n', out);
    }
    findings_print_summary(out, explanation, style);
    gain_print_unexplained(out, explanation, style);
    if (blindness_is_of_decoding(explanation))
        print_hot_code(out, "The hottest code that was not decoded:", explanation->undecoded, style);
    account_print(out, &explanation->account, style);
}
