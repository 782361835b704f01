/* The instructions and call chains of sightings: collected by each worker, then numbered for all. */
#pragma once

#include "decode/width.h"
#include "evidence/evidence.h"

enum {
    MAX_CALLERS = 64
};

/* The return addresses of a sample: its chain without the markers and the sampled instruction. */
struct callers {
    uint64_t addresses[MAX_CALLERS];
    uint32_t count;
    uint64_t hash;
    struct place script; /* an interpreter's frames, which come last; or nothing */
};

/* One worker's. A zeroed one is empty. */
struct site_list {
    struct table entries;
    struct arena arena;
};

void sites_read_callers(const struct access *sample, struct callers *callers);
/* Adds those that the interpreter was in, if the sample is of one. */
void sites_add_script(const struct target *target, const struct access *sample, struct callers *callers);

/* The access's site in this list, and what its instruction adds to the sample. */
uint32_t sites_find(struct site_list *list, const struct trace *trace, struct resolver *resolver,
                    const struct access *access, const struct callers *callers, struct access_shape *shape);

void sites_add_lost(struct site_list *list, uint32_t site, struct lost_samples lost);

/* Fills in the evidence's sites, in an order that does not depend on which worker met them. */
void sites_merge(struct evidence *evidence, struct site_list *const *lists, size_t count);
/* After that: the evidence's index of one of a list's sites. */
uint32_t sites_index(const struct site_list *list, uint32_t site);

/* A site's `user`. `roles` remembers functions from call to call, and begins zeroed. */
struct place site_find_user(const struct site *site, struct symbols *symbols, struct table *roles);

void sites_free(struct site_list *list);
