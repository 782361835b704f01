#include "symbols/debug_info.h"

#include "base/text.h"
#include "symbols/symtab.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <sys/stat.h>

enum {
    MAX_DIE_DEPTH = 512,
    MAX_OVERLAPPING_RANGES = 16,
};

struct unit {
    debug_ranges functions;
};

struct unit_slot {
    uint64_t key; /* the Dwarf_CU */
    struct unit *unit;
};

struct parent {
    uint64_t key; /* the child's place in memory */
    Dwarf_Die die;
};

struct string {
    struct {
        uint64_t first, second;
    } key; /* what it was made from */
    const char *text;
};

bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute found;
    return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &found), target);
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise)
{
    Dwarf_Attribute found;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &value) == 0 ? value : otherwise;
}

const char *die_string(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

Dwarf_Die die_first_child(Dwarf_Die *parent)
{
    Dwarf_Die child;
    return dwarf_child(parent, &child) == 0 ? child : (Dwarf_Die){ 0 };
}

Dwarf_Die die_next_sibling(Dwarf_Die *die)
{
    Dwarf_Die sibling;
    return dwarf_siblingof(die, &sibling) == 0 ? sibling : (Dwarf_Die){ 0 };
}

static int compare_ranges(const void *left, const void *right)
{
    const struct debug_range *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start)
                                : COMPARE((uintptr_t)b->die.addr, (uintptr_t)a->die.addr);
}

/* The linker leaves the code that it dropped at address 0, or near it. */
static void add_range(const struct debug_info *info, debug_ranges *ranges, struct debug_range range)
{
    const struct segment *segment = elf_file_segment(info->file, range.start);
    if (range.start > 1 && range.start < range.end && segment && segment->executable)
        VEC_PUSH(ranges, range);
}

static void add_ranges(const struct debug_info *info, debug_ranges *ranges, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        add_range(info, ranges, (struct debug_range){ start, end, *die });
}

static struct debug_range *find_range(const debug_ranges *ranges, uint64_t address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t back = 1; back <= MIN(low, (size_t)MAX_OVERLAPPING_RANGES); back++)
        if (address < ranges->items[low - back].end)
            return &ranges->items[low - back];
    return NULL;
}

static void read_address_index(struct debug_info *info)
{
    Dwarf_Aranges *index;
    size_t count;
    if (dwarf_getaranges(info->dwarf, &index, &count) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        struct debug_range range;
        Dwarf_Word size;
        Dwarf_Off offset;
        if (dwarf_getarangeinfo(dwarf_onearange(index, i), &range.start, &size, &offset) == 0 &&
            dwarf_offdie(info->dwarf, offset, &range.die)) {
            range.end = range.start + size;
            add_range(info, &info->unit_ranges, range);
        }
    }
    VEC_SORT(&info->unit_ranges, compare_ranges);
}

/* clang and Go write no index, and one program may mix their units with gcc's. */
static void read_unit_ranges(struct debug_info *info)
{
    info->has_all_unit_ranges = true;
    info->unit_ranges.count = 0;
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        if (die.addr)
            add_ranges(info, &info->unit_ranges, &die);
    VEC_SORT(&info->unit_ranges, compare_ranges);
}

static bool find_unit(struct debug_info *info, uint64_t address, Dwarf_Die *die)
{
    const struct debug_range *range = find_range(&info->unit_ranges, address);
    if (!range && !info->has_all_unit_ranges) {
        read_unit_ranges(info);
        range = find_range(&info->unit_ranges, address);
    }
    if (range)
        *die = range->die;
    return range;
}

static bool attach_supplement(struct debug_info *info, struct locator *locator)
{
    const char *name;
    const void *id_bytes;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &name, &id_bytes);
    if (size <= 0)
        return true;
    struct build_id id = { (uint8_t)MIN(size, BUILD_ID_MAX) };
    memcpy(id.bytes, id_bytes, id.size);
    info->supplement = locate_supplement(locator, info->file, name, &id);
    if (!info->supplement || !elf_file_dwarf(info->supplement)) {
        notes_add(info->notes, NOTE_WARNING, "%s is not used: its other half, %s, is missing",
                  info->file->path, name);
        return false;
    }
    dwarf_setalt(info->dwarf, info->supplement->dwarf);
    return true;
}

struct debug_info *debug_info_open(struct locator *locator, struct elf_file *file)
{
    if (!elf_file_dwarf(file)) {
        notes_add(locator->notes, NOTE_WARNING, "%s: cannot read its debug information: %s", file->path,
                  dwarf_errmsg(-1));
        return NULL;
    }
    struct debug_info *info = xcalloc(1, sizeof *info);
    *info = (struct debug_info){ file->dwarf, locator->notes, file };
    if (!attach_supplement(info, locator)) {
        debug_info_close(info);
        return NULL;
    }
    read_address_index(info);
    return info;
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    TABLE_EACH(struct unit_slot, slot, &info->units)
        VEC_FREE(&slot->unit->functions);
    table_free(&info->units);
    table_free(&info->parents);
    table_free(&info->strings);
    VEC_FREE(&info->unit_ranges);
    arena_free(&info->arena);
    elf_file_close(info->supplement);
    free(info);
}

static bool is_special_file(const char *directory, int length, const char *name)
{
    AUTO_FREE char *path = name[0] == '/' ? xstrdup(name) : xasprintf("%.*s/%s", length, directory, name);
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* Replaces a skeleton by the unit in its .dwo file. libdw opens that itself, and would block on a FIFO. */
static void follow_split_unit(struct debug_info *info, Dwarf_Die *die)
{
    uint8_t type;
    if (dwarf_cu_info(die->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) != 0 || type != DW_UT_skeleton)
        return;
    const char *name = die_string(die, DW_AT_dwo_name), *built_in = die_string(die, DW_AT_comp_dir);
    if (!name && !(name = die_string(die, DW_AT_GNU_dwo_name)))
        return;
    AUTO_FREE char *real = realpath(info->file->path, NULL);
    int length = real ? (int)(text_basename(real) - real) : 0;
    AUTO_FREE char *nested = built_in && name[0] != '/' ? xasprintf("%s/%s", built_in, name) : xstrdup(name);
    Dwarf_Die split = { 0 };
    if (real && !is_special_file(real, length, name) && !is_special_file(real, length, nested))
        dwarf_cu_info(die->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    if (split.addr)
        *die = split;
    else
        notes_add(info->notes, NOTE_WARNING,
                  "%s is missing or from another build, so its variables have no names", nested);
}

static bool gives_scope(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
           tag == DW_TAG_union_type;
}

static bool takes_scope(int tag)
{
    return gives_scope(tag) || tag == DW_TAG_subprogram || tag == DW_TAG_typedef ||
           tag == DW_TAG_enumeration_type || tag == DW_TAG_variable;
}

static void index_children(struct debug_info *info, struct unit *unit, Dwarf_Die *parent, unsigned depth)
{
    bool is_scope = gives_scope(dwarf_tag(parent));
    DIE_EACH_CHILD(child, parent) {
        int tag = dwarf_tag(&child);
        uint64_t key = (uintptr_t)child.addr;
        if (is_scope && takes_scope(tag))
            TABLE_GET(&info->parents, struct parent, &key)->die = *parent;
        if (tag == DW_TAG_subprogram && dwarf_hasattr(&child, DW_AT_declaration))
            continue;
        if (tag == DW_TAG_subprogram)
            add_ranges(info, &unit->functions, &child);
        if (depth < MAX_DIE_DEPTH && (gives_scope(tag) || tag == DW_TAG_subprogram ||
                                      tag == DW_TAG_lexical_block || tag == DW_TAG_module))
            index_children(info, unit, &child, depth + 1);
    }
}

static struct unit *read_unit(struct debug_info *info, Dwarf_CU *handle)
{
    uint64_t key = (uintptr_t)handle;
    struct unit_slot *slot = TABLE_GET(&info->units, struct unit_slot, &key);
    if (slot->unit)
        return slot->unit;
    struct unit *unit = slot->unit = ARENA_NEW(&info->arena, struct unit, 1);
    Dwarf_Die die;
    if (!dwarf_cu_die(handle, &die, NULL, NULL, NULL, NULL, NULL, NULL))
        return unit;
    follow_split_unit(info, &die);
    index_children(info, unit, &die, 0);
    VEC_SORT(&unit->functions, compare_ranges);
    return unit;
}

static bool find_inner_scope(Dwarf_Die *outer, uint64_t address, Dwarf_Die *inner)
{
    DIE_EACH_CHILD(child, outer) {
        int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
            dwarf_haspc(&child, address) > 0) {
            *inner = child;
            return true;
        }
    }
    return false;
}

bool debug_info_scopes(struct debug_info *info, uint64_t address, struct scopes *scopes)
{
    Dwarf_Die unit;
    scopes->count = 0;
    if (!find_unit(info, address, &unit))
        return false;
    const struct debug_range *function = find_range(&read_unit(info, unit.cu)->functions, address);
    if (!function)
        return false;
    scopes->dies[scopes->count++] = function->die;
    while (scopes->count < ARRAY_SIZE(scopes->dies) &&
           find_inner_scope(&scopes->dies[scopes->count - 1], address, &scopes->dies[scopes->count]))
        scopes->count++;
    return true;
}

static struct string *remembered(struct debug_info *info, const void *first, const void *second)
{
    const uint64_t key[] = { (uintptr_t)first, (uintptr_t)second };
    return TABLE_GET(&info->strings, struct string, key);
}

static struct source_position position(struct debug_info *info, Dwarf_Die *unit, const char *path,
                                       uint64_t line)
{
    if (!path)
        return (struct source_position){ 0 };
    const char *directory = path[0] == '/' ? NULL : die_string(unit, DW_AT_comp_dir);
    struct string *string = remembered(info, path, directory);
    if (!string->text) {
        bool relative = directory && !(text_starts_with(path, directory) && path[strlen(directory)] == '/');
        AUTO_FREE char *whole = relative ? xasprintf("%s/%s", directory, path) : xstrdup(path);
        string->text = printable_copy(&info->arena, whole);
    }
    return (struct source_position){ string->text, (unsigned)line };
}

struct source_position debug_info_line(struct debug_info *info, uint64_t address)
{
    Dwarf_Die unit;
    Dwarf_Line *row = find_unit(info, address, &unit) ? dwarf_getsrc_die(&unit, address) : NULL;
    int line;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct source_position){ 0 };
    return position(info, &unit, dwarf_linesrc(row, NULL, NULL), (unsigned)line);
}

static struct source_position attribute_position(struct debug_info *info, Dwarf_Die *die,
                                                 unsigned file_attribute, unsigned line_attribute)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Half version;
    Dwarf_Files *files;
    size_t count;
    if (dwarf_formudata(dwarf_attr_integrate(die, file_attribute, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (!index && version < 5) || dwarf_getsrcfiles(&unit, &files, &count) != 0 || index >= count)
        return (struct source_position){ 0 };
    return position(info, &unit, dwarf_filesrc(files, index, NULL, NULL), die_number(die, line_attribute, 0));
}

struct source_position debug_info_declaration(struct debug_info *info, Dwarf_Die *die)
{
    return attribute_position(info, die, DW_AT_decl_file, DW_AT_decl_line);
}

struct source_position debug_info_call_site(struct debug_info *info, Dwarf_Die *inlined)
{
    return attribute_position(info, inlined, DW_AT_call_file, DW_AT_call_line);
}

/* The DIE that stands where the thing was declared. */
static Dwarf_Die first_declaration(Dwarf_Die die)
{
    Dwarf_Attribute link;
    for (unsigned hops = 0; hops < 8; hops++)
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
             !dwarf_attr(&die, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &die))
            break;
    return die;
}

static void append_scope(struct debug_info *info, Dwarf_Die *die, struct text *text, unsigned depth)
{
    Dwarf_Die declared = first_declaration(*die);
    read_unit(info, declared.cu);
    uint64_t key = (uintptr_t)declared.addr;
    const struct parent *found = TABLE_FIND(&info->parents, struct parent, &key);
    if (!found || depth == MAX_TYPE_DEPTH)
        return;
    Dwarf_Die parent = found->die;
    append_scope(info, &parent, text, depth + 1);
    const char *name = die_string(&parent, DW_AT_name);
    bool is_inline = dwarf_tag(&parent) == DW_TAG_namespace && dwarf_hasattr(&parent, DW_AT_export_symbols);
    if (name && !is_inline)
        text_printf(text, "%s::", name);
}

const char *debug_info_name(struct debug_info *info, Dwarf_Die *die)
{
    const char *name = die_string(die, DW_AT_name);
    if (!name)
        return NULL;
    if (!remembered(info, die->addr, info)->text) {
        CLEANUP(text_free) struct text text = { 0 };
        append_scope(info, die, &text, 0);
        text_printf(&text, "%s", name);
        remembered(info, die->addr, info)->text = printable_copy(&info->arena, text_string(&text));
    }
    return remembered(info, die->addr, info)->text;
}
