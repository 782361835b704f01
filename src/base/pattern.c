#include "base/pattern.h"

#include "base/table.h"

#include <fnmatch.h>
#include <stdio.h>

/* An extended pattern takes several microseconds, and the same names come again and again. */
bool pattern_matches(const char *pattern, const char *text)
{
    static _Thread_local uint64_t answers[1 << 12]; /* hashes, with the answer as their lowest bit */
    if (!pattern || !text)
        return false;
    uint64_t hash = hash_mix(hash_text((uintptr_t)pattern, text), 1), *answer = &answers[hash >> 52];
    if ((*answer ^ hash) > 1)
        *answer = (hash & ~UINT64_C(1)) | (fnmatch(pattern, text, FNM_EXTMATCH) == 0);
    return *answer & 1;
}

bool pattern_matches_name(const char *pattern, const char *name)
{
    char start[160];
    snprintf(start, sizeof start, "%s", name ?: "");
    return name && pattern_matches(pattern, start);
}
