/* A part of the evidence while it is collected: what one worker read of a file, or one slice of a run. */
#pragma once

#include "decode/watch/bursts.h"
#include "evidence/sites.h"

struct located_sighting {
    struct memory_key line;
    uint64_t address; /* of the line, in the sighting's process */
    struct sighting sighting;
};

/* A zeroed one is empty. */
struct sighting_part {
    VEC(struct located_sighting) list;
    VEC(struct line_burst) bursts; /* without their hits, which are in the list */
    struct site_list sites;
    uint32_t samples;
};

enum {
    NOT_KEPT = UINT8_MAX
};

/* Adds a sample and its nearby accesses. Of the kind of each, one in 2^shifts[i] is added, or it is NOT_KEPT.
 */
void sightings_add_sample(struct sighting_part *part, const struct evidence *evidence,
                          struct resolver *resolver, const struct access *accesses, const uint8_t *shifts,
                          size_t count);
void sightings_add_burst(struct sighting_part *part, const struct evidence *evidence,
                         struct resolver *resolver, const struct burst *burst);
void sightings_clear(struct sighting_part *part);

/* What a sample weighs in the evidence, before scaling. */
static inline uint64_t evidence_cost_of(const struct evidence *evidence, const struct access *sample)
{
    return evidence->count_samples ? sample_period(sample) : sample_cost(&evidence->trace->sampler, sample);
}
