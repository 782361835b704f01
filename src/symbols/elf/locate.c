#include "symbols/elf/locate.h"

#include "base/text.h"
#include "symbols/elf/debuginfod.h"
#include "symbols/elf/host.h"
#include "symbols/elf/running.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum cache {
    CACHE_IN_BUNDLE,
    CACHE_UNDER_ROOT,
    CACHE_OF_HOST,
    CACHE_COUNT,
};

struct saved_copy {
    uint64_t key; /* the hash of the recorded path */
    const struct build_id_entry *entry;
};

struct file_search {
    struct locator *locator;
    struct build_id id; /* that a file must have, if known */
    bool for_module;
    bool for_debug;
    bool in_cache;            /* where a file without a build id lies under a made-up one */
    const uint32_t *checksum; /* that a file must have where there is no id */
    struct elf_file *found;
    struct elf_file *refused; /* the first with another id */
};

static bool is_over(const struct file_search *search)
{
    return search->found && (!search->for_debug || elf_file_has_dwarf(search->found));
}

static bool has_checksum(const struct elf_file *file, uint32_t checksum)
{
    size_t size;
    const char *bytes = elf_rawfile(file->elf, &size);
    return bytes && libdeflate_crc32(0, bytes, size) == checksum;
}

static bool is_wanted(const struct file_search *search, const struct elf_file *file)
{
    if (!search->for_debug)
        return true;
    if (!search->id.size && search->checksum && !has_checksum(file, *search->checksum))
        return false;
    return elf_file_has_dwarf(file) || (!search->found && elf_file_section(file, ".symtab", NULL));
}

static void consider(struct file_search *search, struct elf_file *file)
{
    struct elf_file **slot = NULL;
    bool has_made_up_id = file && search->in_cache && !file->build_id.size;
    if (file && search->id.size && !has_made_up_id && !build_id_matches(&search->id, &file->build_id))
        slot = search->refused ? NULL : &search->refused;
    else if (file && is_wanted(search, file))
        slot = &search->found;
    elf_file_close(slot ? *slot : file);
    if (slot)
        *slot = file;
}

PRINTF_LIKE(2, 3) static void try_path(struct file_search *search, const char *format, ...)
{
    if (is_over(search))
        return;
    va_list args;
    va_start(args, format);
    AUTO_FREE char *path = xvasprintf(format, args);
    va_end(args);
    consider(search, search->for_module ? elf_file_open_module(path) : elf_file_open(path));
}

/* `leaf` is "/elf", "/debug", "/vdso" or "/kallsyms"; old caches have the file itself in place of the
 * directory. */
static char *cached_path(const struct locator *locator, enum cache cache, const struct build_id *id,
                         const char *leaf)
{
    struct build_id_text text = build_id_text(id);
    if (!id->size || (cache == CACHE_UNDER_ROOT && !*locator->symfs))
        return NULL;
    if (cache == CACHE_IN_BUNDLE)
        return bundle_find(&locator->bundle, text.digits, leaf, locator->notes);
    AUTO_FREE char *directory =
        cache == CACHE_OF_HOST ? host_cache_directory() : xasprintf("%s/.debug", locator->symfs);
    return directory ? xasprintf("%s/.build-id/%.2s/%s%s", directory, text.digits, text.digits + 2, leaf)
                     : NULL;
}

static char *find_cached(const struct locator *locator, const struct build_id *id, const char *leaf)
{
    for (enum cache cache = 0; cache < CACHE_COUNT; cache++) {
        char *path = cached_path(locator, cache, id, leaf);
        if (path && access(path, R_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

static void try_cache(struct file_search *search, const char *leaf)
{
    search->in_cache = true;
    for (enum cache cache = 0; cache < CACHE_COUNT && !is_over(search); cache++) {
        AUTO_FREE char *path = cached_path(search->locator, cache, &search->id, leaf);
        if (path)
            try_path(search, "%s", path);
    }
    search->in_cache = false;
}

static void try_system_index(struct file_search *search, const char *suffix)
{
    if (!search->id.size)
        return;
    struct build_id_text id = build_id_text(&search->id);
    if (*search->locator->symfs)
        try_path(search, "%s/usr/lib/debug/.build-id/%.2s/%s%s", search->locator->symfs, id.digits,
                 id.digits + 2, suffix);
    try_path(search, "/usr/lib/debug/.build-id/%.2s/%s%s", id.digits, id.digits + 2, suffix);
}

static void try_servers(struct file_search *search)
{
    struct locator *locator = search->locator;
    if (!search->id.size || is_over(search) || locator->offline)
        return;
    if (!locator->debuginfod)
        locator->debuginfod = debuginfod_new(locator->notes);
    AUTO_FREE char *path = debuginfod_fetch(locator->debuginfod, &search->id, search->for_debug);
    if (path)
        try_path(search, "%s", path);
}

static bool same_or_unknown(const char *recorded, const char *here)
{
    return !recorded || strcmp(recorded, here) == 0;
}

/* For recordings without build ids. */
static bool ran_on_this_kernel(const struct locator *locator)
{
    struct utsname here;
    return !*locator->symfs && uname(&here) == 0 &&
           same_or_unknown(locator->features->os_release, here.release) &&
           same_or_unknown(locator->features->arch, here.machine);
}

static void try_own_vdso(struct file_search *search)
{
    size_t size;
    const void *header = host_vdso(&size);
    if (is_over(search) || !header || (!search->id.size && !ran_on_this_kernel(search->locator)))
        return;
    consider(search, elf_file_from_memory("[vdso]", memcpy(xmalloc(size), header, size), size));
}

static void try_kernel_paths(struct file_search *search)
{
    static const char *const patterns[] = {
        "%s/boot/vmlinux-%s",
        "%s/usr/lib/debug/boot/vmlinux-%s",
        "%s/lib/modules/%s/build/vmlinux",
        "%s/usr/lib/debug/lib/modules/%s/vmlinux",
        "%s/usr/lib/debug/boot/vmlinux-%s.debug",
    };
    const char *symfs = search->locator->symfs, *release = search->locator->features->os_release;
    if (search->id.size) {
        try_path(search, "vmlinux");
        try_path(search, "%s/boot/vmlinux", symfs);
    }
    for (size_t i = 0; release && i < ARRAY_SIZE(patterns); i++)
        try_path(search, patterns[i], symfs, release);
}

static void try_recorded_path(struct file_search *search, const struct image *image)
{
    const char *symfs = search->locator->symfs;
    if (image->path[0] == '[' && image->kind == IMAGE_MODULE && search->id.size)
        try_path(search, "%s/%.*s.ko", *symfs ? symfs : ".", (int)strcspn(image->path + 1, "]"),
                 image->path + 1);
    if (image->path[0] == '[')
        return;
    try_path(search, "%s%s%s", symfs, *symfs && image->path[0] != '/' ? "/" : "", image->path);
    if (!search->id.size)
        return;
    if (*symfs)
        try_path(search, "%s/%s", symfs, text_basename(image->path));
    if (text_ends_with(image->path, " (deleted)"))
        try_path(search, "%s%.*s", symfs, (int)(strlen(image->path) - strlen(" (deleted)")), image->path);
    if (image->pid > 0)
        try_path(search, "/proc/%d/root%s", image->pid, image->path);
}

static void note_missing(const struct file_search *search, const struct image *image)
{
    struct notes *notes = search->locator->notes;
    if (search->refused && image->kind != IMAGE_VDSO)
        notes_add(notes, NOTE_WARNING,
                  "%s is not used: its build id is %s, and the recording has %s. "
                  "Put the recorded file under a directory, and give that to --symfs",
                  search->refused->path,
                  search->refused->build_id.size ? build_id_text(&search->refused->build_id).digits
                                                 : "missing",
                  build_id_text(&search->id).digits);
    else
        notes_add(notes, NOTE_DETAIL, "%s: no ELF file was found for it", image->path);
}

static void index_copies(struct locator *locator)
{
    locator->has_copies = true;
    VEC_EACH(entry, &locator->features->build_ids) {
        if (!entry->id.size || !text_starts_with(entry->path, SAVED_COPY_PREFIX))
            continue;
        uint64_t key = hash_text(0, entry->path + strlen(SAVED_COPY_PREFIX));
        struct saved_copy *copy = TABLE_GET(&locator->copies, struct saved_copy, &key);
        copy->entry = copy->entry ? copy->entry : entry;
    }
}

char *locate_saved_copy(struct locator *locator, const char *path)
{
    if (!locator->has_copies)
        index_copies(locator);
    uint64_t key = hash_text(0, path);
    const struct saved_copy *copy = TABLE_FIND(&locator->copies, struct saved_copy, &key);
    if (!copy || strcmp(copy->entry->path + strlen(SAVED_COPY_PREFIX), path) != 0)
        return NULL;
    return find_cached(locator, &copy->entry->id, "/elf");
}

static void note_if_newer(const struct locator *locator, const struct elf_file *file)
{
    struct stat status;
    if (locator->recorded_at && stat(file->path, &status) == 0 && status.st_mtime > locator->recorded_at)
        notes_add(locator->notes, NOTE_WARNING,
                  "%s was changed after the recording, which has no build id for it. If it was rebuilt, its "
                  "names are wrong",
                  file->path);
}

struct elf_file *locate_binary(struct locator *locator, const struct image *image)
{
    struct file_search search = { locator, image->build_id, .for_module = image->kind == IMAGE_MODULE };
    if (image->kind == IMAGE_VDSO) {
        try_cache(&search, "/vdso");
        try_own_vdso(&search);
    } else if (image->kind == IMAGE_KERNEL) {
        try_kernel_paths(&search);
    } else {
        AUTO_FREE char *running = locator->is_live ? running_file_path(image) : NULL;
        AUTO_FREE char *saved = search.id.size ? NULL : locate_saved_copy(locator, image->path);
        const char *copy = running ?: saved;
        if (copy)
            try_path(&search, "%s", copy);
        if (search.found)
            search.found->is_kept_copy = true;
        if (!running || search.id.size)
            try_recorded_path(&search, image);
    }
    try_cache(&search, "/elf");
    try_cache(&search, "");
    try_system_index(&search, "");
    if (image->kind == IMAGE_FILE)
        try_servers(&search);
    if (!search.found)
        note_missing(&search, image);
    else if (!search.id.size && strcmp(search.found->path, image->path) == 0)
        note_if_newer(locator, search.found);
    elf_file_close(search.refused);
    return search.found;
}

static int directory_length(const char *path)
{
    return (int)(text_basename(path) - path);
}

static void try_debug_link(struct file_search *search, const struct image *image,
                           const struct elf_file *binary)
{
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(binary->elf, &checksum);
    if (!link)
        return;
    const char *symfs = search->locator->symfs;
    int length = directory_length(image->path);
    search->checksum = &checksum;
    try_path(search, "%.*s%s", directory_length(binary->path), binary->path, link);
    try_path(search, "%s%.*s%s", symfs, length, image->path, link);
    try_path(search, "%s%.*s.debug/%s", symfs, length, image->path, link);
    try_path(search, "%s/usr/lib/debug%.*s%s", symfs, length, image->path, link);
    search->checksum = NULL;
}

struct elf_file *locate_debug_file(struct locator *locator, const struct image *image,
                                   const struct elf_file *binary, bool remote)
{
    struct file_search search = { locator, binary ? binary->build_id : image->build_id,
                                  .for_module = image->kind == IMAGE_MODULE, .for_debug = true };
    try_system_index(&search, ".debug");
    struct build_id_text id = build_id_text(&search.id);
    if (locator->is_live && search.id.size)
        try_path(&search, "/proc/%d/root/usr/lib/debug/.build-id/%.2s/%s.debug", image->pid, id.digits,
                 id.digits + 2);
    if (binary)
        try_debug_link(&search, image, binary);
    try_cache(&search, "/debug");
    if (search.id.size && image->path[0] == '/') {
        const char *path = image->path, *symfs = locator->symfs;
        try_path(&search, "%s%s.debug", symfs, path);
        try_path(&search, "%s/usr/lib/debug%s.debug", symfs, path);
        try_path(&search, "%s/usr/lib/debug%s", symfs, path);
        try_path(&search, "%s%.*s.debug/%s", symfs, directory_length(path), path, text_basename(path));
        try_cache(&search, "/elf"); /* the file may have been stripped since */
    }
    if (remote)
        try_servers(&search);
    if (search.refused && !search.found)
        notes_add(locator->notes, NOTE_WARNING, "%s is not used: it belongs to another build of %s",
                  search.refused->path, image->name);
    elf_file_close(search.refused);
    return search.found;
}

struct elf_file *locate_supplement(struct locator *locator, const struct elf_file *debug, const char *name,
                                   const struct build_id *id)
{
    struct file_search search = { locator, *id };
    AUTO_FREE char *real = realpath(debug->path, NULL);
    if (name[0] == '/')
        try_path(&search, "%s%s", locator->symfs, name);
    else if (real)
        try_path(&search, "%.*s%s", directory_length(real), real, name);
    try_system_index(&search, ".debug");
    search.for_debug = !search.found;
    try_servers(&search);
    elf_file_close(search.refused);
    return search.found;
}

char *locate_kallsyms(struct locator *locator, const struct build_id *kernel)
{
    if (!kernel->size)
        return ran_on_this_kernel(locator) ? xstrdup("/proc/kallsyms") : NULL;
    char *saved = find_cached(locator, kernel, "/kallsyms");
    if (saved)
        return saved;
    struct build_id running = host_kernel_id();
    return build_id_matches(kernel, &running) ? xstrdup("/proc/kallsyms") : NULL;
}

void locator_free(struct locator *locator)
{
    debuginfod_free(locator->debuginfod);
    table_free(&locator->copies);
}
