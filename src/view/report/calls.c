#include "view/report/calls.h"

#define STEP "           "
#define STEP_WITH_PIPE "|          "

struct call_printer {
    struct text *out;
    struct text margin; /* the indent, and a step for each level of branches */
    uint64_t whole;
};

/* The node that continues the same run of lines, or NULL where chains part or end. */
static const struct call_node *continuation(const struct call_node *node)
{
    const struct call_node *child = node->children;
    return child && !child->sibling && child->period == node->period ? child : NULL;
}

/* Returns the last node of the run that begins with `node`, whose own name is already drawn. */
static const struct call_node *draw_run(struct call_printer *printer, const struct call_node *node)
{
    for (const struct call_node *next; (next = continuation(node)); node = next) {
        text_add(printer->out, text_string(&printer->margin));
        text_add(printer->out, next->name);
        text_add(printer->out, "\n");
    }
    return node;
}

static void draw_branches(struct call_printer *printer, const struct call_node *parent)
{
    size_t length = printer->margin.length;
    for (const struct call_node *node = parent->children; node; node = node->sibling) {
        const char *margin = text_string(&printer->margin);
        text_printf(printer->out, "%s|\n%s%c--%.2f%%--%s\n", margin, margin, node->sibling ? '|' : ' ',
                    percent_of(node->period, printer->whole), node->name);
        text_add(&printer->margin, node->sibling ? STEP_WITH_PIPE : STEP);
        draw_branches(printer, draw_run(printer, node));
        text_cut(&printer->margin, length);
    }
}

void calls_format(const struct report_line *line, const struct report_row *row, size_t indent,
                  struct text *out)
{
    struct call_printer printer = { out, .whole = line->usage.period };
    const struct call_node *node = row->calls, *only = node->children;
    text_pad(&printer.margin, indent);
    if (only && !only->sibling && only->period == row->usage.period) {
        text_printf(out, "%*s|\n%*s---%s\n", (int)indent, "", (int)indent, "", only->name);
        text_pad(&printer.margin, 3);
        node = draw_run(&printer, only);
    }
    draw_branches(&printer, node);
    text_free(&printer.margin);
}
