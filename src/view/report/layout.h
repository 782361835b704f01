/* A choice of columns, with the widths that a table's entries need. */
#pragma once

#include "view/report/columns.h"

enum {
    COLUMN_GAP = 2,
    NAME_WIDTH = 30, /* of symbols and source lines, unless they are to be whole */
};

/* The shares that perf shows in red, and in green. */
#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5

/* What the user chose about the look of the tables. */
struct table_style {
    const char *fields;           /* the line table's keys, with commas between; NULL for perf's */
    const struct column *sort_by; /* of the line table, or NULL */
    enum node_detail nodes;
    bool full_symbols;
    bool by_function; /* the function table, in place of the line table and the Pareto */
    bool colour;      /* with a terminal's escape codes */
};

struct placed_column {
    const struct column *column;
    const char *upper, *lower;
    size_t width;
};

struct layout {
    const struct report *report;
    const struct table_style *style;
    VEC(struct placed_column) columns;
    bool narrow;
    struct text cell; /* scratch */
};

/* The columns from `first` up to `end`. */
struct column_range {
    size_t first, end;
};

enum header_line {
    HEADER_UPPER,
    HEADER_LOWER,
    HEADER_RULER,
};

/* Each adds columns: those with the keys in a list, those of the line table, and those of a line's rows. A
 * `narrow` table of rows begins with the offset, and has what matters most within 80 columns. */
void layout_add(struct layout *layout, const char *keys);
void layout_add_line_columns(struct layout *layout);
void layout_add_row_columns(struct layout *layout, bool narrow);
void layout_free(struct layout *layout);

/* The index of a column, or the number of columns if it is not there. */
size_t layout_find(const struct layout *layout, const struct column *column);

/* Widens the columns for an entry. */
void layout_fit(struct layout *layout, struct entry entry);

/* Each appends its cells with two spaces between them. */
void layout_format_header(const struct layout *layout, enum header_line which, struct column_range range,
                          struct text *out);
void layout_format_entry(struct layout *layout, struct entry entry, struct column_range range,
                         struct text *out);

/* Appends a column's two headers as one name. */
void layout_name_column(const struct layout *layout, size_t index, struct text *out);

/* perf's name for the displayed snoops, such as "Total HITMs". */
const char *layout_display_name(enum display display);

static inline struct column_range layout_all(const struct layout *layout)
{
    return (struct column_range){ 0, layout->columns.count };
}
