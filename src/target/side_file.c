#include "target/side_file.h"

#include "base/file.h"
#include "base/text.h"
#include "target/heap_format.h"

const struct side_file_kind side_file_kinds[SIDE_FILE_COUNT] = {
    [SIDE_FILE_HEAP] = { HEAP_SUFFIX, "heap log", HEAP_MAGIC },
};

char *side_file_find(const char *recording, enum side_file side)
{
    const char *suffix = side_file_kinds[side].suffix;
    char *beside_name = xasprintf("%s%s", recording, suffix);
    AUTO_FREE char *target = realpath(recording, NULL);
    AUTO_FREE char *beside_target = xasprintf("%s%s", target ? target : recording, suffix);
    AUTO_CLOSE int fd = file_open_regular(beside_target);
    if (fd < 0 || file_has_name(fd, beside_name))
        return beside_name;
    free(beside_name);
    return xstrdup(beside_target);
}
