#include "symbols/elf/host.h"

#include "base/cursor.h"
#include "base/file.h"
#include "symbols/elf/file.h"

#include <link.h>
#include <pwd.h>
#include <sys/auxv.h>
#include <unistd.h>

char *host_cache_directory(void)
{
    const char *chosen = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    if (chosen && *chosen)
        return xstrdup(chosen);
    struct passwd entry, *user = NULL;
    char strings[4096];
    if ((!home || !*home) && getpwuid_r(geteuid(), &entry, strings, sizeof strings, &user) == 0 && user)
        home = user->pw_dir;
    return home && *home ? xasprintf("%s/.debug", home) : NULL;
}

struct build_id host_kernel_id(void)
{
    struct build_id id = { 0 };
    size_t size = 0;
    AUTO_FREE char *bytes = file_read_all("/sys/kernel/notes", 1 << 16, &size);
    if (!bytes)
        return id;
    for (struct cursor notes = cursor_over(bytes, size, false); cursor_left(&notes);) {
        uint64_t name_size = cursor_u32(&notes), value_size = cursor_u32(&notes), type = cursor_u32(&notes);
        const uint8_t *name = cursor_take(&notes, (name_size + 3) / 4, 4);
        const uint8_t *value = cursor_take(&notes, (value_size + 3) / 4, 4);
        if (!notes.overrun && type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name, "GNU", 4) == 0)
            id = build_id_of(value, value_size);
    }
    return id;
}

const void *host_vdso(size_t *size)
{
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
    *size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;
    return header;
}
