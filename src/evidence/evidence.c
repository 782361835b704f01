#include "evidence/evidence.h"

void evidence_free(struct evidence *evidence)
{
    coverage_free(&evidence->coverage);
    units_close(evidence->units);
    VEC_FREE(&evidence->lines);
    VEC_FREE(&evidence->sites);
    free(evidence->sightings);
    free(evidence->sighted_units);
    free(evidence->samples);
    free(evidence->bursts);
    arena_free(&evidence->arena);
}
