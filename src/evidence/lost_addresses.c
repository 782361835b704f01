#include "evidence/lost_addresses.h"

#include <math.h>

enum {
    LEAST_SEEN = 8 /* fewer would let one sighting carry much of a run */
};

struct lost_code {
    struct lost_samples lost;
    double seen; /* with those that were thinned out */
    uint32_t kept;
    double owed; /* of a sample, by rounding */
};

void lost_addresses_spread(struct evidence *evidence)
{
    AUTO_FREE struct lost_code *codes = xcalloc(evidence->sites.count, sizeof *codes);
    VEC_EACH(site, &evidence->sites)
        lost_samples_add(&codes[site->code].lost, site->lost);
    EACH_SIGHTING(sighting, evidence) {
        if (sighting->flags & SIGHTING_HIT)
            continue;
        codes[sighting_code(evidence, sighting)].seen += ldexp(1, sighting->shift);
        codes[sighting_code(evidence, sighting)].kept++;
    }
    for (size_t i = 0; i < evidence->sighting_count; i++) {
        struct sighting *sighting = &evidence->sightings[i];
        struct lost_code *code = &codes[sighting_code(evidence, sighting)];
        if (!code->lost.count || code->kept < LEAST_SEEN || sighting->flags & SIGHTING_HIT)
            continue;
        if (!(sighting->flags & SIGHTING_MAY_STALL)) {
            sighting->source = (uint32_t)evidence->source_count++;
            sighting->flags |= SIGHTING_MAY_STALL | SIGHTING_INFERRED;
        }
        if (code->lost.count > code->seen)
            sighting->flags |= SIGHTING_INFERRED;
        code->owed += (double)code->lost.count / code->seen;
        sighting->samples += (uint32_t)code->owed;
        code->owed -= floor(code->owed);
        sighting->cost += (uint64_t)((double)code->lost.cost / code->seen);
        sighting->weight *= (float)(1 + (double)code->lost.count / code->seen);
    }
}
