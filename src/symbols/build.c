/* How a binary was built, and from which files. */
#include "base/text.h"
#include "symbols/binary.h"
#include "symbols/ownership.h"

#include <ctype.h>
#include <sys/stat.h>

enum {
    UNITS_WITH_HEADERS = 500 /* listing a unit's headers decodes all its line table */
};

struct build symbols_build(struct symbols *symbols, struct place place)
{
    SYMBOLS_LOCK(symbols);
    struct build build = { 0 };
    struct binary *binary = place.image ? binary_of(symbols, place.image) : NULL;
    struct stat status;
    if (binary && binary->file && fstat(binary->file->fd, &status) == 0)
        build.time = status.st_mtime;
    build.has_debug_info = binary && binary_debug_info(binary);
    return build;
}

struct source_list {
    struct debug_info *info;
    VEC(const char *) paths;
    struct table known;
};

static void add_source(struct source_list *list, Dwarf_Die *unit, const char *spelt)
{
    const char *path = debug_info_path(list->info, unit, spelt);
    size_t count = list->known.count;
    if (path && table_add_word(&list->known, hash_text(0, path)) == count && !ownership_is_library_file(path))
        VEC_PUSH(&list->paths, path);
}

/* Go's units are packages, and C's are files. */
static bool is_library_unit(struct debug_info *info, Dwarf_Die *unit, const char *name)
{
    AUTO_FREE char *member = xasprintf("%s.X", name);
    return die_language(unit) == LANGUAGE_GO ? ownership_is_library_name(member)
                                             : ownership_is_library_file(debug_info_path(info, unit, name));
}

/* gcc begins as in "GNU C++14 12.2.0", and clang may have recorded its options. */
static unsigned standard_of(Dwarf_Die *unit, const char *producer)
{
    const char *option = strstr(producer, " -std=");
    const char *name = text_starts_with(producer, "GNU C") ? producer + strlen("GNU C")
                       : option                            ? option + strlen(" -std=")
                                                           : "";
    name += strspn(name, "cgnu+");
    if (isdigit((unsigned char)name[0]) && isalnum((unsigned char)name[1]))
        return (*name >= '8' ? 1900U : 2000U) + 10U * (unsigned)(*name - '0') +
               (isdigit((unsigned char)name[1]) ? (unsigned)(name[1] - '0') : 0);
    switch (die_number(unit, DW_AT_language, 0)) {
    case DW_LANG_C11:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
        return 2011;
    default:
        return 1989;
    }
}

static void add_standard(struct standards *oldest, Dwarf_Die *unit)
{
    enum language language = die_language(unit);
    const char *producer = die_string(unit, DW_AT_producer) ?: "";
    if ((language != LANGUAGE_C && language != LANGUAGE_CPP) || text_starts_with(producer, "GNU GIMPLE"))
        return;
    unsigned year = standard_of(unit, producer), *kept = language == LANGUAGE_C ? &oldest->c : &oldest->cpp;
    *kept = *kept ? MIN(*kept, year) : year;
    if (language == LANGUAGE_CPP)
        oldest->lacks_aligned_new |=
            strstr(producer, "-fno-aligned-") || (year < 2017 && !strstr(producer, "-faligned-"));
}

static void list_sources(struct binary *binary, struct debug_info *info)
{
    struct source_list list = { info };
    size_t units = 0;
    Dwarf_Die unit;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(info->dwarf, cu, &cu, NULL, NULL, &unit, NULL) == 0;) {
        const char *name = unit.addr ? die_string(&unit, DW_AT_name) : NULL;
        if (!unit.addr || (name && is_library_unit(info, &unit, name)))
            continue;
        add_standard(&binary->standards, &unit);
        Dwarf_Files *files;
        size_t count;
        if ((name && units++ >= UNITS_WITH_HEADERS) || dwarf_getsrcfiles(&unit, &files, &count) != 0) {
            add_source(&list, &unit, name);
            continue;
        }
        for (size_t i = 0; i < count; i++)
            add_source(&list, &unit, dwarf_filesrc(files, i, NULL, NULL));
    }
    binary->own_source_count = list.paths.count;
    VEC_PUSH(&list.paths, NULL);
    binary->own_sources =
        arena_copy(&info->arena, list.paths.items, list.paths.count * sizeof *list.paths.items);
    VEC_FREE(&list.paths);
    table_free(&list.known);
}

size_t symbols_own_sources(struct symbols *symbols, const struct image *image, const char *const **paths)
{
    SYMBOLS_LOCK(symbols);
    struct binary *binary = binary_of(symbols, image);
    struct debug_info *info = binary ? binary_debug_info(binary) : NULL;
    if (info && !binary->own_sources)
        list_sources(binary, info);
    *paths = info ? binary->own_sources : NULL;
    return info ? binary->own_source_count : 0;
}

struct standards symbols_standards(struct symbols *symbols, const struct image *image)
{
    const char *const *paths;
    if (!symbols_own_sources(symbols, image, &paths))
        return (struct standards){ 0 };
    SYMBOLS_LOCK(symbols);
    return binary_of(symbols, image)->standards;
}
