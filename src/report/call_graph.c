#include "report/call_graph.h"

#include <inttypes.h>

/* A place's function, or a function's name. Each function has one name pointer, which so identifies it. */
struct named_place {
    struct {
        uint64_t image, offset;
    } key;
    const char *name;
};

struct edge {
    struct {
        uint64_t parent, name;
    } key;
    struct call_node *child;
};

static const char *frame_name(struct call_builder *builder, const struct call_chain *chain, uint64_t ip)
{
    struct place place = resolver_place(builder->resolver, chain->pid, ip, chain->time);
    uint64_t key[] = { (uintptr_t)place.image, place.offset };
    struct named_place *frame = TABLE_GET(&builder->frames, struct named_place, key);
    if (frame->name)
        return frame->name;

    struct symbol symbol;
    bool named = symbols_function(builder->symbols, place, &symbol);
    key[0] = named ? key[0] : 0;
    key[1] = named ? place.offset - symbol.offset : ip;
    struct named_place *function = TABLE_GET(&builder->functions, struct named_place, key);
    if (!function->name)
        function->name =
            named ? arena_strdup(builder->arena, symbol.name) : arena_printf(builder->arena, "%#" PRIx64, ip);
    return frame->name = function->name;
}

static void add_chain(struct call_builder *builder, struct table *edges, struct call_node *node,
                      const struct call_chain *chain)
{
    node->period += chain->period;
    for (uint32_t i = 0; i < chain->length; i++) {
        uint64_t ip = chain->words[builder->order == CALLS_CALLER_FIRST ? chain->length - 1 - i : i];
        if (ip >= (uint64_t)PERF_CONTEXT_MAX)
            continue;
        const char *name = frame_name(builder, chain, ip);
        uint64_t key[] = { (uintptr_t)node, (uintptr_t)name };
        struct edge *edge = TABLE_GET(edges, struct edge, key);
        if (!edge->child) {
            edge->child = ARENA_NEW(builder->arena, struct call_node, 1);
            edge->child->name = name;
        }
        node = edge->child;
        node->period += chain->period;
    }
}

static int compare_lightest_first(const void *left, const void *right)
{
    const struct call_node *a = ((const struct edge *)left)->child, *b = ((const struct edge *)right)->child;
    return COMPARE(a->period, b->period) ?: strcmp(b->name, a->name);
}

const struct call_node *call_graph_build(struct call_builder *builder, const struct call_chain *chains,
                                         size_t count)
{
    struct call_node *root = ARENA_NEW(builder->arena, struct call_node, 1);
    CLEANUP(table_free) struct table edges = { 0 };
    for (size_t i = 0; i < count; i++)
        add_chain(builder, &edges, root, &chains[i]);

    sort(edges.entries, edges.count, sizeof(struct edge), compare_lightest_first);
    TABLE_EACH(struct edge, edge, &edges) {
        struct call_node *parent = (struct call_node *)(uintptr_t)edge->key.parent;
        edge->child->sibling = parent->children;
        parent->children = edge->child;
    }
    return root;
}

void call_builder_free(struct call_builder *builder)
{
    table_free(&builder->frames);
    table_free(&builder->functions);
}
