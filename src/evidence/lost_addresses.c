#include "evidence/lost_addresses.h"

#include "perfdata/burst_record.h"

#include <math.h>

enum {
    LEAST_SEEN = 8 /* fewer would let one sighting carry much of a run */
};

struct lost_code {
    struct lost_samples lost;
    double seen, seen_time; /* with those that were thinned out */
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
        struct lost_code *code = &codes[sighting_code(evidence, sighting)];
        code->seen += ldexp(1, sighting->shift);
        code->seen_time += ldexp(sighting->period, sighting->shift);
        code->kept++;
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
        sighting->cost += (uint64_t)((double)code->lost.cost * sighting->period / code->seen_time);
        sighting->weight *= (float)(1 + (double)code->lost.count / code->seen);
    }
}

/* The bytes of one word that one thread was seen to use with one instruction. */
struct word_use {
    struct word_user {
        uint32_t line, word, code;
        int32_t thread;
    } key;
    uint16_t start, end;
};

static struct word_use *word_use_of(struct table *uses, const struct evidence *evidence,
                                    const struct sighting *sighting)
{
    struct word_user user = { sighting->line, sighting->offset / WATCHED_WORD_SIZE,
                              sighting_code(evidence, sighting), sighting->actor.thread };
    return TABLE_GET(uses, struct word_use, &user);
}

static bool is_vague_hit(const struct sighting *sighting)
{
    return sighting->flags & SIGHTING_HIT && sighting->flags & SIGHTING_INFERRED;
}

void lost_addresses_narrow_hits(struct evidence *evidence)
{
    CLEANUP(table_free) struct table uses = { 0 };
    VEC_EACH(line, &evidence->lines) {
        if (!(line->sightings[line->sighting_count - 1].flags & SIGHTING_HIT))
            continue;
        EACH_SIGHTING(sighting, line) {
            if (is_vague_hit(sighting) || !sighting->size)
                continue;
            struct word_use *use = word_use_of(&uses, evidence, sighting);
            use->start = use->end ? MIN(use->start, sighting->offset) : sighting->offset;
            use->end = MAX(use->end, (uint16_t)(sighting->offset + sighting->size));
        }
    }
    for (size_t i = 0; i < evidence->sighting_count; i++) {
        struct sighting *hit = &evidence->sightings[i];
        if (!is_vague_hit(hit) || hit->size != WATCHED_WORD_SIZE)
            continue;
        const struct word_use *use = word_use_of(&uses, evidence, hit);
        if (use->end) {
            hit->size = (uint8_t)(MIN(use->end, hit->offset + hit->size) - use->start);
            hit->offset = use->start;
        }
    }
}
