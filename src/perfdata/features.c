#include "perfdata/features.h"

void features_forget_nodes(struct features *features)
{
    VEC_EACH(node, &features->nodes)
        bitset_free(&node->cpus);
    VEC_FREE(&features->nodes);
}

void features_free(struct features *features)
{
    features_forget_nodes(features);
    VEC_FREE(&features->command_line);
    VEC_FREE(&features->cores);
    VEC_FREE(&features->memory);
    VEC_FREE(&features->region_ranges);
    VEC_FREE(&features->build_ids);
    VEC_FREE(&features->pmus);
}
