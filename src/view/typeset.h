/* Paragraphs and small tables of printable text that fit a page. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stdio.h>

enum {
    PAGE_INDENT = 3, /* of tables */
    GRID_COLUMNS = 6,
};

struct text_style {
    bool colour;
    bool layout;   /* draw each finding's type */
    bool headless; /* leave out each finding's heading */
    size_t width;  /* in columns; 0 for 100 */
};

size_t typeset_width(struct text_style style);

#define CODE_BOLD "\033[1m"
#define CODE_FAINT "\033[2m"
#define CODE_PLAIN "\033[0m"

static inline const char *typeset_code(bool colour, const char *code)
{
    return colour ? code : "";
}

/* Prints words and ends the line. `column` is where the output stands; further lines begin at `indent`. */
void typeset_words(FILE *out, struct text_style style, const char *text, size_t column, size_t indent);
void typeset_paragraph(FILE *out, struct text_style style, const char *text, size_t indent);

/* A name that is too wide loses what says least first: its templates' arguments, its parameters, and its
 * outer scopes. It is never cut, so it may stay too wide. */
const char *typeset_simplify(struct arena *arena, const char *text, size_t width);

struct grid_row {
    const char *cells[GRID_COLUMNS];
    const char *remark; /* a line of its own, in place of cells */
};

/* A table whose widest columns give way until it fits: names are simplified, and else the row goes on below.
 * Its first row is the heading. */
struct grid {
    VEC(struct grid_row) rows;
    unsigned right; /* a bit for each column that is set to the right */
    struct arena arena;
};

void grid_print(FILE *out, struct text_style style, struct grid *grid);
void grid_free(struct grid *grid);
