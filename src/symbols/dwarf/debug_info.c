#include "symbols/dwarf/debug_info.h"

#include "base/text.h"
#include "symbols/elf/symtab.h"

#include <elfutils/libdwelf.h>

struct string {
    struct {
        uint64_t first, second;
    } key; /* what it was made from */
    const char *text;
};

static bool attach_supplement(struct debug_info *info, struct locator *locator)
{
    const char *name;
    const void *id_bytes;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &name, &id_bytes);
    if (size <= 0)
        return true;
    struct build_id id = build_id_of(id_bytes, (size_t)size);
    info->supplement = locate_supplement(locator, info->file, name, &id);
    if (!info->supplement) {
        notes_add(info->notes, NOTE_WARNING, "%s is not used: its other half, %s, is missing",
                  info->file->path, name);
        return false;
    }
    if (elf_file_dwarf(info->supplement)) /* libdw refuses one that has only strings */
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
    units_read_address_index(info);
    return info;
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    units_free(info);
    table_free(&info->strings);
    VEC_FREE(&info->source_paths);
    arena_free(&info->arena);
    elf_file_close(info->supplement);
    free(info);
}

bool debug_info_scopes(struct debug_info *info, uint64_t address, struct scopes *scopes)
{
    scopes->count = units_function_at(info, address, &scopes->dies[0]);
    if (!scopes->count)
        return false;
    while (scopes->count < ARRAY_SIZE(scopes->dies) &&
           units_inner_scope(info, &scopes->dies[scopes->count - 1], address, &scopes->dies[scopes->count]))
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
        VEC_PUSH(&info->source_paths, string->text);
    }
    return (struct source_position){ string->text, (unsigned)line };
}

const char *debug_info_path(struct debug_info *info, Dwarf_Die *unit, const char *path)
{
    return position(info, unit, path, 0).file;
}

struct source_position debug_info_line(struct debug_info *info, uint64_t address)
{
    Dwarf_Die unit;
    Dwarf_Line *row = units_find(info, address, &unit) ? dwarf_getsrc_die(&unit, address) : NULL;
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

static void append_scope(struct debug_info *info, Dwarf_Die *die, struct text *text, unsigned depth)
{
    Dwarf_Die parent;
    if (depth == MAX_TYPE_DEPTH || !units_parent(info, die_first_declaration(*die), &parent))
        return;
    Dwarf_Die whole;
    if (die_reference(&parent, DW_AT_signature, &whole))
        parent = whole;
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
    struct string *string = remembered(info, die->addr, info);
    if (!string->text) {
        CLEANUP(text_free) struct text text = { 0 };
        append_scope(info, die, &text, 0);
        text_add(&text, name);
        string->text = printable_copy(&info->arena, text_string(&text));
    }
    return string->text;
}
