#include "base/pattern.h"

#include "base/table.h"

#include <fnmatch.h>
#include <locale.h>

enum {
    NAME_START = 159, /* bytes */
};

/* Most texts lack the plain characters that a pattern begins with, at once or after a star. */
static bool may_match(const char *pattern, const char *text, size_t length)
{
    const char *plain = pattern + (pattern[0] == '*' && pattern[1] != '(');
    size_t count = strcspn(plain, "*?+@![\\");
    return plain == pattern ? strncmp(text, plain, count) == 0 : memmem(text, length, plain, count) != NULL;
}

/* In the user's locale, fnmatch would first widen every character of both. */
static bool matches_bytes(const char *pattern, const char *text, size_t length)
{
    AUTO_FREE char *copy = xasprintf("%.*s", (int)length, text);
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), users = uselocale(plain);
    bool matches = fnmatch(pattern, copy, FNM_EXTMATCH) == 0;
    uselocale(users);
    freelocale(plain);
    return matches;
}

/* An extended pattern takes several microseconds, and the same names come again and again. */
static bool matches_start(const char *pattern, const char *text, size_t length)
{
    static _Thread_local uint64_t answers[1 << 12]; /* hashes, with the answer as their lowest bit */
    if (!may_match(pattern, text, length))
        return false;
    uint64_t hash = hash_mix(hash_mix((uintptr_t)pattern, hash_bytes(text, length)), 1);
    uint64_t *answer = &answers[hash >> 52];
    if ((*answer ^ hash) > 1)
        *answer = (hash & ~UINT64_C(1)) | matches_bytes(pattern, text, length);
    return *answer & 1;
}

bool pattern_matches(const char *pattern, const char *text)
{
    return pattern && text && matches_start(pattern, text, strlen(text));
}

bool pattern_matches_name(const char *pattern, const char *name)
{
    return pattern && name && matches_start(pattern, name, strnlen(name, NAME_START));
}
