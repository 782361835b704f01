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

/* A name loses what says least first: its templates' arguments, its parameters, and its outer scopes. */
static const char *simplify(struct arena *arena, const char *text, size_t width)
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

static const char *shorten(struct arena *arena, const char *text, size_t width)
{
    text = simplify(arena, text, width);
    size_t full = text_width(text);
    if (full <= width)
        return text;
    size_t head = (width - 2) / 3;
    const char *tail = text + text_fit(text, full - (width - 2 - head));
    while (head + 2 + text_width(tail) > width)
        tail += text_fit(tail, 2);
    return arena_printf(arena, "%.*s..%s", (int)text_fit(text, head), text, tail);
}

static void measure_grid(const struct grid *grid, size_t widths[GRID_COLUMNS], struct text_style style)
{
    VEC_EACH(row, &grid->rows)
        for (size_t i = 0; i < GRID_COLUMNS; i++)
            if (row->cells[i])
                widths[i] = MAX(widths[i], MIN(text_width(row->cells[i]), typeset_width(style)));
    for (;;) {
        size_t total = PAGE_INDENT - GAP;
        size_t widest = 0;
        for (size_t i = 0; i < GRID_COLUMNS; i++) {
            total += widths[i] ? widths[i] + GAP : 0;
            widest = widths[i] > widths[widest] ? i : widest;
        }
        if (total <= typeset_width(style) || widths[widest] <= LEAST_CUT_WIDTH)
            return;
        widths[widest]--;
    }
}

void grid_print(FILE *out, struct text_style style, struct grid *grid)
{
    size_t widths[GRID_COLUMNS] = { 0 };
    measure_grid(grid, widths, style);
    VEC_EACH(row, &grid->rows) {
        bool faint = row->remark || row == grid->rows.items;
        fprintf(out, "%*s%s", PAGE_INDENT, "", typeset_code(style.colour && faint, CODE_FAINT));
        if (row->remark)
            fputs(shorten(&grid->arena, row->remark, typeset_width(style) - PAGE_INDENT), out);
        size_t owed = 0; /* spaces, which the end of a line does without */
        for (size_t i = 0; i < GRID_COLUMNS && !row->remark; i++) {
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
        fprintf(out, "%s\n", typeset_code(style.colour && faint, CODE_PLAIN));
    }
}
