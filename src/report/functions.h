/* A report's rows by function, as in perf's function view: those that read the lines that are shown, and for
 * each the functions that write those lines. It needs rows that are told apart by code. */
#pragma once

#include "report/report.h"

/* What one function does to one line. */
struct function_use {
    const struct report_line *line;
    struct function_total *function;
    uint64_t loads, stores;
};

/* Code without a symbol is a function for each address. */
struct function_total {
    struct {
        uint64_t image, start;
    } key;
    const struct report_row *row; /* its row with the most load cycles, or else stores */
    uint64_t cycles;              /* of its loads */
    uint64_t met_stores;          /* anybody's, to the lines that it reads */
    VEC(const struct function_use *) reads;
};

struct functions {
    struct table totals;
    VEC(const struct function_total *) readers; /* of lines that are written; most cycles first */
    uint64_t cycles;                            /* of the readers */
    VEC(struct function_use) uses;              /* by line */
};

/* A writer's stores to the lines that a reader reads. */
struct function_writer {
    const struct function_total *function;
    uint64_t stores;
    const struct function_use **uses; /* most stores first */
    size_t use_count;
};

/* Fills zeroed functions, which point into the report. */
void functions_build(struct functions *functions, const struct report *report);
void functions_free(struct functions *functions);

/* The writers that a reader meets, most stores first, in the arena. Returns their number. */
size_t functions_writers(const struct functions *functions, const struct function_total *reader,
                         struct arena *arena, struct function_writer **writers);
