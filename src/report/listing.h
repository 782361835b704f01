/* The instructions of the function at a place, each with its source line and its samples. */
#pragma once

#include "decode/trace.h"

struct instruction_counts {
    uint64_t samples, snoops, cost;
};

struct listed_instruction {
    uint64_t address; /* as linked */
    uint64_t offset;  /* in the image */
    size_t length;
    const char *text;
    struct frame source; /* without `function` */
    struct instruction_counts counts;
};

struct listing {
    const struct image *image;
    const char *function; /* or NULL */
    VEC(struct listed_instruction) instructions;
    size_t marked; /* the one that holds the place */
    struct instruction_counts total;
    struct arena arena;
};

/* Fills a zeroed listing. False if the code is not at hand. Free it either way. */
bool listing_make(struct listing *listing, const struct trace *trace, struct place place);
/* Fills in the counts, from all samples that pass the filter, whichever line they used. */
bool listing_count(struct listing *listing, struct trace *trace, struct error *error);
void listing_free(struct listing *listing);
