/* The instructions around a place, each with its source line. */
#pragma once

#include "decode/trace.h"

struct listed_instruction {
    uint64_t address; /* as linked */
    const char *text;
    struct frame source; /* without `function` */
};

struct listing {
    const char *function; /* or NULL */
    VEC(struct listed_instruction) instructions;
    size_t marked; /* the one that holds the place */
    struct arena arena;
};

/* Fills a zeroed listing. False if the code is not at hand. Free it either way. */
bool listing_make(struct listing *listing, const struct trace *trace, struct place place);
void listing_free(struct listing *listing);
