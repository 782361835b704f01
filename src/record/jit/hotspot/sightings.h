/* Finds the Java objects that one JVM's samples point to, and logs their addresses and classes.
 *
 * The recorder looks some time after a sample, when a collection may have put another object there. So it
 * logs only what it saw with no collection since before the sample. */
#pragma once

#include "record/jit/hotspot/hotspot.h"

/* A zeroed one is ready. */
struct sightings {
    struct table candidates; /* of this round */
    uint64_t from, until;    /* the times of their samples */
    /* The count of collections before the rings were last emptied, and before the time before. */
    uint32_t collections, earlier_collections;
    unsigned counts_read;
    /* What has been tried and found since the last collection. */
    struct table tried;
    VEC(struct seen_object) large;
};

void sightings_free(struct sightings *sightings);

/* Comes just before the rings are emptied. */
void sightings_begin_round(struct sightings *sightings, const struct hotspot *hotspot);
/* An object may begin at `start` that holds the byte `inner`. Where it does not, another may hold that byte.
 */
void sightings_suggest(struct sightings *sightings, const struct hotspot *hotspot, uint64_t start,
                       uint64_t inner, uint64_t time);
/* False if a collection spoilt the round. */
bool sightings_end_round(struct sightings *sightings, struct hotspot *hotspot);
