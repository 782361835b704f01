#include "target/side_file.h"

#include "base/file.h"
#include "base/text.h"
#include "target/heap_format.h"
#include "target/jit_format.h"

#include <unistd.h>

const struct side_file_kind side_file_kinds[SIDE_FILE_COUNT] = {
    [SIDE_FILE_HEAP] = { HEAP_SUFFIX, "heap log", HEAP_MAGIC, HEAP_TOKEN_NAME },
    [SIDE_FILE_JIT] = { JIT_SUFFIX, "code log", JIT_MAGIC, JIT_TOKEN_NAME },
};

/* Compressing a recording renames it, and leaves its side files as they are. NULL if there is no such file.
 */
static char *beside_plain_name(const char *recording, const char *suffix)
{
    static const char *const endings[] = { ".gz", ".bz2", ".xz", ".zst" };
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        if (!text_ends_with(recording, endings[i]))
            continue;
        AUTO_FREE char *path =
            xasprintf("%.*s%s", (int)(strlen(recording) - strlen(endings[i])), recording, suffix);
        return access(path, F_OK) == 0 ? xstrdup(path) : NULL;
    }
    return NULL;
}

char *side_file_find(const char *recording, enum side_file side)
{
    const char *suffix = side_file_kinds[side].suffix;
    char *beside_name = xasprintf("%s%s", recording, suffix);
    AUTO_FREE char *target = realpath(recording, NULL);
    AUTO_FREE char *beside_target = xasprintf("%s%s", target ? target : recording, suffix);
    AUTO_CLOSE int fd = file_open_regular(beside_target);
    char *plain = fd < 0 ? beside_plain_name(recording, suffix) : NULL;
    if (plain) {
        free(beside_name);
        return plain;
    }
    if (fd < 0 || file_has_name(fd, beside_name))
        return beside_name;
    free(beside_name);
    return xstrdup(beside_target);
}

const struct build_id *side_file_token(const struct recording *recording, enum side_file side)
{
    VEC_EACH(entry, &recording->features.build_ids)
        if (strcmp(entry->path, side_file_kinds[side].token_name) == 0)
            return &entry->id;
    return NULL;
}
