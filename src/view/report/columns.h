/* The columns of a report's tables. The text tables, the browser, --fields and --sort all read them here. */
#pragma once

#include "base/text.h"
#include "report/report.h"

enum cell_kind {
    CELL_INDEX,
    CELL_ADDRESS,
    CELL_REGIONS,
    CELL_MEMORY_NODES,
    CELL_PHYSICAL_LINES,
    CELL_COUNT,           /* of the column's counter */
    CELL_SHARE_OF_SNOOPS, /* the displayed ones, of the recording's */
    CELL_SHARE_OF_MISSES, /* the counter, of the recording's LLC misses */
    /* The rest are only for rows. */
    CELL_BLANK,
    CELL_SHARE_OF_LINE, /* the counter, of the line's */
    CELL_OFFSET,
    CELL_PID,
    CELL_TID,
    CELL_CODE,
    CELL_MEAN,
    CELL_CPU_COUNT,
    CELL_SYMBOL,
    CELL_OBJECT,
    CELL_SOURCE_LINE,
    CELL_CPU_NODES,
};

struct column {
    const char *key;
    /* The two lines of the header. Neighbours share an upper one that is between dashes. */
    const char *upper, *lower;
    unsigned width; /* at least */
    enum cell_kind kind;
    int which;         /* an enum report_counter, or an enum mean */
    const char *help;  /* only the columns for --fields have it */
    const char *joins; /* after the column with this key, it takes that one's upper header */
};

/* How much the last column says of each node. */
enum node_detail {
    NODES_LISTED,
    NODES_WITH_SHARES,
    NODES_WITH_CPUS,
    NODE_DETAIL_COUNT,
    NODES_WITH_SHARES_PACKED, /* without the room that perf leaves for absent nodes */
};

/* What a table's line shows: a cache line, or one of its rows. */
struct entry {
    const struct report_line *line;
    const struct report_row *row; /* or NULL */
};

extern const struct column column_table[];
extern const size_t column_count;

/* The column with the key of that length, or NULL. */
const struct column *column_find(const char *key, size_t length);

static inline const struct column *column_named(const char *key)
{
    return column_find(key, strlen(key));
}

/* Whether its cells are names, and so are set to the left. */
bool column_is_text(const struct column *column);
bool column_is_share(const struct column *column);
/* For such a column, in percent. */
double column_share(const struct column *column, const struct report *report, struct entry entry);

/* Whether a cell is no wider than its column's least width, as far as that is quick to tell. */
bool column_surely_fits(const struct column *column, const struct report *report, struct entry entry);

/* Appends a cell's text, neither cut nor padded. */
void column_format(const struct column *column, const struct report *report, enum node_detail nodes,
                   struct entry entry, struct text *out);

/* Puts entries in a column's natural order: amounts from the largest, anything else from the least. Ties
 * keep the report's order. */
void column_sort(const struct column *column, bool reversed, const struct report *report,
                 struct entry *entries, size_t count);
