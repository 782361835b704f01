#include "report/functions.h"

static struct function_total *function_of(struct functions *functions, const struct report_row *row)
{
    uint64_t key[] = { row->code.image ? row->code.image->index + 1 : 0,
                       row->code.offset - row->symbol.offset };
    return TABLE_GET(&functions->totals, struct function_total, key);
}

static uint64_t stores_of(const struct report_row *row)
{
    return counters_get(&row->usage.counters, COUNTER_STORES);
}

static int compare_functions(const struct function_total *a, const struct function_total *b)
{
    return COMPARE(a->key.image, b->key.image) ?: COMPARE(a->key.start, b->key.start);
}

static int compare_uses_by_function(const void *left, const void *right)
{
    const struct function_use *a = left, *b = right;
    return compare_functions(a->function, b->function);
}

static void add_uses(struct functions *functions, const struct report_line *line)
{
    VEC(struct function_use) rows = { 0 };
    VEC_EACH(row, &line->rows)
        VEC_PUSH(&rows,
                 (struct function_use){ line, function_of(functions, row),
                                        counters_get(&row->usage.counters, COUNTER_LOADS), stores_of(row) });
    VEC_SORT(&rows, compare_uses_by_function);
    VEC_EACH(row, &rows) {
        if (row == rows.items || row[-1].function != row->function)
            VEC_PUSH(&functions->uses, (struct function_use){ line, row->function });
        functions->uses.items[functions->uses.count - 1].loads += row->loads;
        functions->uses.items[functions->uses.count - 1].stores += row->stores;
    }
    VEC_FREE(&rows);
}

static int compare_readers(const void *left, const void *right)
{
    const struct function_total *a = *(const struct function_total *const *)left;
    const struct function_total *b = *(const struct function_total *const *)right;
    return COMPARE(b->cycles, a->cycles) ?: compare_functions(a, b);
}

void functions_build(struct functions *functions, const struct report *report)
{
    VEC_EACH(line, &report->lines) {
        VEC_EACH(row, &line->rows) {
            struct function_total *function = function_of(functions, row);
            function->cycles += row->load_cycles;
            if (!function->row || (COMPARE(row->load_cycles, function->row->load_cycles)
                                       ?: COMPARE(stores_of(row), stores_of(function->row))) > 0)
                function->row = row;
        }
    }
    /* The totals have stopped moving by now, and after this loop so have the uses. */
    VEC_EACH(line, &report->lines)
        add_uses(functions, line);
    VEC_EACH(use, &functions->uses) {
        if (!use->loads)
            continue;
        VEC_PUSH(&use->function->reads, use);
        use->function->met_stores += counters_get(&use->line->usage.counters, COUNTER_STORES);
    }
    TABLE_EACH(struct function_total, function, &functions->totals) {
        if (!function->met_stores)
            continue;
        VEC_PUSH(&functions->readers, function);
        functions->cycles += function->cycles;
    }
    VEC_SORT(&functions->readers, compare_readers);
}

void functions_free(struct functions *functions)
{
    TABLE_EACH(struct function_total, function, &functions->totals)
        VEC_FREE(&function->reads);
    table_free(&functions->totals);
    VEC_FREE(&functions->readers);
    VEC_FREE(&functions->uses);
}

static int compare_writes(const void *left, const void *right)
{
    const struct function_use *a = *(const struct function_use *const *)left;
    const struct function_use *b = *(const struct function_use *const *)right;
    return compare_functions(a->function, b->function) ?: COMPARE(b->stores, a->stores) ?: COMPARE(a, b);
}

static int compare_writers(const void *left, const void *right)
{
    const struct function_writer *a = left, *b = right;
    return COMPARE(b->stores, a->stores) ?: compare_functions(a->function, b->function);
}

size_t functions_writers(const struct functions *functions, const struct function_total *reader,
                         struct arena *arena, struct function_writer **writers)
{
    const struct function_use *first = functions->uses.items, *end = first + functions->uses.count;
    VEC(const struct function_use *) writes = { 0 };
    VEC_EACH(read, &reader->reads) {
        const struct function_use *use = *read;
        while (use > first && use[-1].line == use->line)
            use--;
        for (; use < end && use->line == (*read)->line; use++)
            if (use->stores)
                VEC_PUSH(&writes, use);
    }
    VEC_SORT(&writes, compare_writes);

    const struct function_use **uses = arena_copy(arena, writes.items, writes.count * sizeof *writes.items);
    size_t count = 0;
    *writers = ARENA_NEW(arena, struct function_writer, writes.count);
    for (size_t i = 0; i < writes.count; i++) {
        if (i == 0 || uses[i - 1]->function != uses[i]->function)
            (*writers)[count++] = (struct function_writer){ uses[i]->function, .uses = &uses[i] };
        (*writers)[count - 1].stores += uses[i]->stores;
        (*writers)[count - 1].use_count++;
    }
    VEC_FREE(&writes);
    sort(*writers, count, sizeof **writers, compare_writers);
    return count;
}
