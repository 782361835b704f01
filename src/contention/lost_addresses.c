#include "contention/lost_addresses.h"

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
    EACH_TOUCH(touch, evidence) {
        codes[touch_code(evidence, touch)].seen += ldexp(1, touch->shift);
        codes[touch_code(evidence, touch)].kept++;
    }
    EACH_TOUCH(touch, evidence) {
        struct lost_code *code = &codes[touch_code(evidence, touch)];
        if (!code->lost.count || code->kept < LEAST_SEEN)
            continue;
        if (!(touch->flags & TOUCH_MAY_STALL)) {
            touch->sample = (uint32_t)evidence->sample_count++;
            touch->flags |= TOUCH_MAY_STALL | TOUCH_INFERRED;
        }
        if (code->lost.count > code->seen)
            touch->flags |= TOUCH_INFERRED;
        code->owed += (double)code->lost.count / code->seen;
        touch->samples += (uint32_t)code->owed;
        code->owed -= floor(code->owed);
        touch->cost += (uint64_t)((double)code->lost.cost / code->seen);
        touch->weight *= (float)(1 + (double)code->lost.count / code->seen);
    }
}
