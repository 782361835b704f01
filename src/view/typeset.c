#include "view/typeset.h"

#include "base/text.h"

enum {
    USUAL_WIDTH = 100,
    LEAST_WIDTH = 40,
    GAP = 2,
    LEAST_CUT_WIDTH = 12,
    MOST_SCOPES = 16,
};

size_t typeset_width(struct text_style style)
{
    return style.width ? MAX(style.width, LEAST_WIDTH) : USUAL_WIDTH;
}

void typeset_words(FILE *out, struct text_style style, const char *text, size_t column, size_t indent)
{
    for (bool first = true; *text; first = false) {
        AUTO_FREE char *word = xasprintf("%.*s", (int)strcspn(text, " "), text);
        word[text_fit(word, typeset_width(style) - indent)] = '\0';
        size_t width = text_width(word);
        if (column + !first + width > typeset_width(style)) {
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

void typeset_paragraph(FILE *out, struct text_style style, const char *text, size_t indent)
{
    fprintf(out, "%*s", (int)indent, "");
    typeset_words(out, style, text, indent, indent);
}

void grid_free(struct grid *grid)
{
    VEC_FREE(&grid->rows);
    arena_free(&grid->arena);
}

/* Leaves out the outermost scope of the first name that has one. NULL if none has. */
static char *without_scope(const char *text)
{
    const char *end = strstr(text, "::"), *start = end;
    if (!end)
        return NULL;
    for (int depth = 0; start > text && (depth || !strchr(" (", start[-1])); start--)
        depth += (start[-1] == ')') - (start[-1] == '(');
    return xasprintf("%.*s%s", (int)(start - text), text, end + strlen("::"));
}

const char *typeset_simplify(struct arena *arena, const char *text, size_t width)
{
    for (int step = 0; text_width(text) > width; step++) {
        AUTO_FREE char *simpler =
            step < 2 ? text_without_arguments(text, step ? "()" : "<>") : without_scope(text);
        if (!simpler || step > MOST_SCOPES)
            break;
        text = arena_strdup(arena, simpler);
    }
    return text;
}

static size_t grid_width(const size_t widths[GRID_COLUMNS])
{
    size_t total = PAGE_INDENT - GAP;
    for (size_t i = 0; i < GRID_COLUMNS; i++)
        total += widths[i] ? widths[i] + GAP : 0;
    return total;
}

/* The widest columns give way. */
static void measure_grid(const struct grid *grid, size_t widths[GRID_COLUMNS], struct text_style style)
{
    memset(widths, 0, GRID_COLUMNS * sizeof *widths);
    VEC_EACH(row, &grid->rows)
        for (size_t i = 0; i < GRID_COLUMNS; i++)
            if (row->cells[i])
                widths[i] = MAX(widths[i], MIN(text_width(row->cells[i]), typeset_width(style)));
    for (;;) {
        size_t widest = 0;
        for (size_t i = 0; i < GRID_COLUMNS; i++)
            widest = widths[i] > widths[widest] ? i : widest;
        if (grid_width(widths) <= typeset_width(style) || widths[widest] <= LEAST_CUT_WIDTH)
            return;
        widths[widest]--;
    }
}

/* Writes text at a column, or on the next line if that is taken, or further left if it would not fit. A text
 * that is wider than the page goes on below. Returns the column after it. */
static size_t put_cell(FILE *out, struct text_style style, const char *text, size_t wanted, size_t column)
{
    size_t page = typeset_width(style), indent = PAGE_INDENT + (wanted > PAGE_INDENT ? GAP : 0);
    while (*text) {
        size_t length = text_fit(text, page - indent);
        AUTO_FREE char *part = xasprintf("%.*s", (int)length, text);
        size_t width = text_width(part), start = MIN(wanted, page - width);
        if (column && start < column + GAP) {
            fputc('\n', out);
            column = 0;
        }
        fprintf(out, "%*s%s", (int)(start - column), "", part);
        column = start + width;
        wanted = start;
        text += length;
    }
    return column;
}

void grid_print(FILE *out, struct text_style style, struct grid *grid)
{
    size_t widths[GRID_COLUMNS];
    measure_grid(grid, widths, style);
    VEC_EACH(row, &grid->rows)
        for (size_t i = 0; i < GRID_COLUMNS; i++)
            row->cells[i] = row->cells[i] ? typeset_simplify(&grid->arena, row->cells[i], widths[i]) : NULL;
    measure_grid(grid, widths, style);
    VEC_EACH(row, &grid->rows) {
        bool faint = style.colour && (row->remark || row == grid->rows.items);
        fputs(typeset_code(faint, CODE_FAINT), out);
        if (row->remark)
            put_cell(out, style,
                     typeset_simplify(&grid->arena, row->remark, typeset_width(style) - PAGE_INDENT),
                     PAGE_INDENT, 0);
        for (size_t i = 0, start = PAGE_INDENT, column = 0; i < GRID_COLUMNS && !row->remark; i++) {
            const char *cell = row->cells[i] ?: "";
            size_t spare = grid->right >> i & 1 ? widths[i] - MIN(text_width(cell), widths[i]) : 0;
            column = put_cell(out, style, cell, start + spare, column);
            start += widths[i] ? widths[i] + GAP : 0;
        }
        fprintf(out, "%s\n", typeset_code(faint, CODE_PLAIN));
    }
}
