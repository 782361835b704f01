#include "view/report/functions.h"

#include "report/functions.h"

#include <inttypes.h>

const char *functions_name(struct arena *arena, const struct report_row *row)
{
    CLEANUP(text_free) struct text symbol = { 0 };
    column_format(column_named("symbol"), NULL, NODES_LISTED, (struct entry){ .row = row }, &symbol);
    return arena_strdup(arena, text_string(&symbol));
}

/* `label` is cut as a whole, with its indentation. */
static void print_row(FILE *out, const struct table_style *style, const char *share, uint64_t stores,
                      const char *label)
{
    size_t length = style->full_symbols ? strlen(label) : text_fit(label, NAME_WIDTH);
    fprintf(out, "  %9s  %7" PRIu64 "  %.*s\n", share, stores, (int)length, label);
}

static void print_reader(FILE *out, const struct table_style *style, const struct functions *functions,
                         const struct function_total *reader)
{
    CLEANUP(arena_free) struct arena arena = { 0 };
    print_row(out, style, arena_printf(&arena, "- %6.2f%%", percent_of(reader->cycles, functions->cycles)),
              reader->met_stores, arena_printf(&arena, "- %s", functions_name(&arena, reader->row)));
    struct function_writer *writers;
    size_t count = functions_writers(functions, reader, &arena, &writers);
    for (const struct function_writer *writer = writers; writer < writers + count; writer++) {
        print_row(out, style, "", writer->stores,
                  arena_printf(&arena, "  - %s", functions_name(&arena, writer->function->row)));
        for (size_t i = 0; i < writer->use_count; i++)
            print_row(out, style, "", writer->uses[i]->stores,
                      arena_printf(&arena, "      0x%" PRIx64, writer->uses[i]->line->address));
    }
}

void functions_print(FILE *out, const struct report *report, const struct table_style *style)
{
    CLEANUP(functions_free) struct functions functions = { 0 };
    functions_build(&functions, report);
    fputs("#    Cycles    Store\n"
          "#         %    count  Function / Contending function / Cacheline\n"
          "# .........  .......  ..............................\n"
          "#\n",
          out);
    VEC_EACH(reader, &functions.readers)
        print_reader(out, style, &functions, *reader);
}
