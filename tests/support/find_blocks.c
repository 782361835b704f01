/* Asks a recording's heap log: `find_blocks RECORDING`, with a pid, an address and a time on each line of
 * stdin. Answers each with "-", or with: start, size, allocated, freed, pid, tid, and the callers' functions.
 */
#include "decode/trace.h"

#include <inttypes.h>
#include <stdio.h>

static void print_block(const struct trace *trace, struct resolver *resolver, const struct heap_block *block)
{
    printf("%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%d\t%d", block->start, block->size,
           block->allocated, block->freed, block->pid, block->tid);
    for (size_t i = 0; i < block->caller_count; i++) {
        struct place place = resolver_place(resolver, block->pid, block->callers[i] - 1, block->allocated);
        struct symbol symbol;
        if (symbols_function(trace->symbols, place, &symbol))
            printf("\t%s", symbol.name);
        else
            printf("\t%#" PRIx64, block->callers[i]);
    }
    putchar('\n');
}

static void answer(const struct trace *trace)
{
    VEC(struct heap_query) queries = { 0 };
    for (char line[128], *at; (at = fgets(line, sizeof line, stdin));) {
        struct heap_query query = { .pid = (int32_t)strtol(at, &at, 10) };
        query.addr = strtoull(at, &at, 10);
        query.time = strtoull(at, &at, 10);
        VEC_PUSH(&queries, query);
    }
    heap_find(trace->heap, queries.items, queries.count);
    struct resolver *resolver = resolver_new(trace->target);
    VEC_EACH(query, &queries) {
        if (query->found)
            print_block(trace, resolver, &query->block);
        else
            puts("-");
    }
    resolver_free(resolver);
    VEC_FREE(&queries);
}

int main(int argc, char **argv)
{
    CLEANUP(notes_free) struct notes notes = { 0 };
    struct trace_options options = { .path = argv[1] };
    struct error error;
    AUTO_TRACE struct trace *trace = trace_open(&options, &notes, &error);
    if (!trace) {
        fprintf(stderr, "%s\n", error.cause);
        return 1;
    }
    if (trace->heap)
        answer(trace);
    VEC_EACH(note, &notes.list)
        fprintf(stderr, "%s\n", note->text);
    return 0;
}
