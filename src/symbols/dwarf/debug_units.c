#include "symbols/dwarf/debug_info.h"

#include "base/text.h"

#include <sys/stat.h>

enum {
    MAX_DIE_DEPTH = 512,
    MAX_OVERLAPPING_RANGES = 16,
    MAX_UNITS_FOR_ONE_VARIABLE = 16,
    /* Up to these, reading every unit takes a fraction of a second. */
    FEW_UNITS = 256,
    FEW_BYTES = 16 << 20,
};

struct parent {
    const void *child; /* its place in memory */
    Dwarf_Die die;
};

struct unit {
    debug_ranges functions;
    VEC(struct parent) parents; /* of the DIEs that have qualified names, in their order */
};

struct unit_slot {
    uint64_t key; /* the Dwarf_CU */
    struct unit *unit;
};

struct scope_slot {
    uint64_t key; /* the DIE's place in memory */
    debug_ranges children;
};

struct definition {
    uint64_t key; /* the hash of its name, with those of its scopes */
    Dwarf_Die die;
};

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

static bool find_range(const debug_ranges *ranges, uint64_t address, Dwarf_Die *die)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t back = 1; back <= MIN(low, (size_t)MAX_OVERLAPPING_RANGES); back++) {
        if (address < ranges->items[low - back].end) {
            *die = ranges->items[low - back].die;
            return true;
        }
    }
    return false;
}

void units_read_address_index(struct debug_info *info)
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

bool units_find(struct debug_info *info, uint64_t address, Dwarf_Die *die)
{
    if (find_range(&info->unit_ranges, address, die))
        return true;
    if (!info->has_all_unit_ranges)
        read_unit_ranges(info);
    return find_range(&info->unit_ranges, address, die);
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

static void index_variable(struct debug_info *info, Dwarf_Die *die, const Dwarf_Die *function)
{
    Dwarf_Attribute location;
    Dwarf_Block block;
    if (!die_location(die, DW_AT_location, &location) || dwarf_formblock(&location, &block) != 0 ||
        !block.length)
        return;
    uint8_t first = block.data[0];
    Dwarf_Op *operations;
    size_t count;
    if ((first != DW_OP_addr && first != DW_OP_addrx && first != DW_OP_GNU_addr_index &&
         first != DW_OP_piece) ||
        dwarf_getlocation(&location, &operations, &count) != 0)
        return;
    for (struct piece piece = { 0 }; piece_next(operations, count, &piece);) {
        uint64_t address;
        bool is_moved = piece.count == 2 && piece.operations[1].atom == DW_OP_plus_uconst;
        if ((piece.count != 1 && !is_moved) || !operation_address(&location, piece.operations, &address))
            continue;
        address += is_moved ? piece.operations[1].number : 0;
        struct static_variable *variable = TABLE_GET(&info->statics, struct static_variable, &address);
        if (!variable->die.addr)
            *variable = (struct static_variable){ address, *die, *function, piece.offset, piece.size };
    }
}

static uint64_t hash_name(uint64_t scope, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    return hash_mix(scope, name ? hash_bytes(name, strlen(name)) : (uintptr_t)die->addr);
}

struct unit_walk {
    struct unit *unit;
    Dwarf_Die function;
    uint64_t scope; /* as the key of a definition */
    unsigned depth;
};

static void index_children(struct debug_info *info, Dwarf_Die *parent, struct unit_walk walk)
{
    bool is_scope = gives_scope(dwarf_tag(parent));
    DIE_EACH_CHILD(child, parent) {
        int tag = dwarf_tag(&child);
        uint64_t key = (uintptr_t)child.addr;
        bool is_static_member = tag == DW_TAG_member && dwarf_hasattr(&child, DW_AT_declaration);
        if (is_scope && (takes_scope(tag) || is_static_member))
            VEC_PUSH(&walk.unit->parents, (struct parent){ child.addr, *parent });
        struct unit_walk inner = { walk.unit, walk.function, 0, walk.depth + 1 };
        if (tag == DW_TAG_variable) {
            index_variable(info, &child, &walk.function);
        } else if (tag == DW_TAG_subprogram && !dwarf_hasattr(&child, DW_AT_declaration)) {
            add_ranges(info, &walk.unit->functions, &child);
            inner.function = child;
            inner.scope = key;
        } else if (gives_scope(tag)) {
            inner.scope = hash_name(walk.scope, &child);
            if (dwarf_hasattr(&child, DW_AT_byte_size))
                TABLE_GET(&info->definitions, struct definition, &inner.scope)->die = child;
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_module) {
            inner.scope = key;
        }
        if (inner.scope && walk.depth < MAX_DIE_DEPTH)
            index_children(info, &child, inner);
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
    uint64_t split_key = (uintptr_t)die.cu;
    TABLE_GET(&info->units, struct unit_slot, &split_key)->unit = unit;
    index_children(info, &die, (struct unit_walk){ unit });
    VEC_SORT(&unit->functions, compare_ranges);
    return unit;
}

bool units_function_at(struct debug_info *info, uint64_t address, Dwarf_Die *function)
{
    Dwarf_Die unit;
    return units_find(info, address, &unit) &&
           find_range(&read_unit(info, unit.cu)->functions, address, function);
}

bool units_inner_scope(struct debug_info *info, Dwarf_Die *outer, uint64_t address, Dwarf_Die *inner)
{
    uint64_t key = (uintptr_t)outer->addr;
    struct scope_slot *slot = TABLE_FIND(&info->scopes, struct scope_slot, &key);
    if (!slot) {
        slot = TABLE_GET(&info->scopes, struct scope_slot, &key);
        DIE_EACH_CHILD(child, outer)
            if (dwarf_tag(&child) == DW_TAG_lexical_block || dwarf_tag(&child) == DW_TAG_inlined_subroutine)
                add_ranges(info, &slot->children, &child);
        VEC_SORT(&slot->children, compare_ranges);
    }
    return find_range(&slot->children, address, inner);
}

static int compare_children(const void *left, const void *right)
{
    return COMPARE((uintptr_t)((const struct parent *)left)->child,
                   (uintptr_t)((const struct parent *)right)->child);
}

bool units_parent(struct debug_info *info, Dwarf_Die die, Dwarf_Die *parent)
{
    const struct unit *unit = read_unit(info, die.cu);
    if (!unit->parents.count)
        return false;
    struct parent sought = { die.addr };
    const struct parent *found =
        bsearch(&sought, unit->parents.items, unit->parents.count, sizeof sought, compare_children);
    if (found)
        *parent = found->die;
    return found;
}

void units_free(struct debug_info *info)
{
    TABLE_EACH(struct unit_slot, slot, &info->units) {
        VEC_FREE(&slot->unit->functions);
        VEC_FREE(&slot->unit->parents);
    }
    TABLE_EACH(struct scope_slot, slot, &info->scopes)
        VEC_FREE(&slot->children);
    table_free(&info->units);
    table_free(&info->scopes);
    table_free(&info->statics);
    table_free(&info->definitions);
    VEC_FREE(&info->unit_ranges);
}

/* libdw has decompressed the section by now. */
static Elf_Data *section_data(const struct debug_info *info, const char *name, const char *old_name)
{
    Elf_Scn *section = elf_file_section(info->file, name, NULL);
    Elf_Data *data = elf_getdata(section ? section : elf_file_section(info->file, old_name, NULL), NULL);
    return data && data->d_buf ? data : NULL;
}

static Dwarf_CU *unit_at_offset(struct debug_info *info, uint64_t offset)
{
    Dwarf_Die die;
    size_t header;
    for (Dwarf_Off at = 0, next; dwarf_nextcu(info->dwarf, at, &next, &header, NULL, NULL, NULL) == 0;
         at = next)
        if (offset < next)
            return dwarf_offdie(info->dwarf, at + header, &die) ? die.cu : NULL;
    return NULL;
}

static Dwarf_CU *unit_of_address_entry(struct debug_info *info, uint64_t offset)
{
    Dwarf_CU *owner = NULL;
    uint64_t owner_base = 0;
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
        uint64_t base = die_number(&die, DW_AT_addr_base, die_number(&die, DW_AT_GNU_addr_base, UINT64_MAX));
        if (base <= offset && base >= owner_base) {
            owner = unit;
            owner_base = base;
        }
    }
    return owner;
}

/* memmem crawls over DWARF, which like an address is full of zeros. High bytes are rare in it. */
static const uint8_t *find_bytes(const uint8_t *at, const uint8_t *end, const uint8_t *pattern, size_t size)
{
    size_t rare = 0;
    for (size_t i = 1; i < size; i++)
        if (pattern[i] > pattern[rare] && pattern[i] != 0xff)
            rare = i;
    for (; (size_t)(end - at) >= size; at++) {
        const uint8_t *found = memchr(at + rare, pattern[rare], (size_t)(end - at) - size + 1);
        if (!found)
            break;
        at = found - rare;
        if (memcmp(at, pattern, size) == 0)
            return at;
    }
    return NULL;
}

/* No index gives the unit of a variable. But its address stands in that unit's bytes, or in its part of
 * .debug_addr, and searching bytes is far faster than reading every unit. */
static void read_units_that_mention(struct debug_info *info, uint64_t address, const Elf_Data *data,
                                    bool is_indexed)
{
    uint8_t pattern[9] = { DW_OP_addr };
    size_t size = elf_file_address_size(info->file);
    for (size_t i = 0; i < size; i++)
        pattern[info->file->header.e_ident[EI_DATA] == ELFDATA2MSB ? size - i : i + 1] =
            (uint8_t)(address >> 8 * i);
    size_t known_units = info->units.count;
    for (size_t at = 0; data && !TABLE_FIND(&info->statics, struct static_variable, &address) &&
                        info->units.count - known_units < MAX_UNITS_FOR_ONE_VARIABLE;
         at++) {
        const uint8_t *bytes = data->d_buf;
        const uint8_t *found =
            find_bytes(bytes + at, bytes + data->d_size, pattern + is_indexed, size + !is_indexed);
        if (!found)
            return;
        at = (size_t)(found - bytes);
        Dwarf_CU *unit = is_indexed ? unit_of_address_entry(info, at) : unit_at_offset(info, at);
        if (unit)
            read_unit(info, unit);
    }
}

bool units_static(struct debug_info *info, uint64_t address, struct static_variable *variable)
{
    if (!TABLE_FIND(&info->statics, struct static_variable, &address)) {
        read_units_that_mention(info, address, section_data(info, ".debug_addr", ".zdebug_addr"), true);
        read_units_that_mention(info, address, section_data(info, ".debug_info", ".zdebug_info"), false);
    }
    *variable = *TABLE_GET(&info->statics, struct static_variable, &address);
    return variable->die.addr;
}

static uint64_t definition_key(struct debug_info *info, Dwarf_Die die, unsigned depth)
{
    Dwarf_Die parent;
    bool has_scope = depth < MAX_TYPE_DEPTH && units_parent(info, die, &parent);
    return hash_name(has_scope ? definition_key(info, parent, depth + 1) : 0, &die);
}

static void read_all_units_if_few(struct debug_info *info)
{
    const Elf_Data *data = section_data(info, ".debug_info", ".zdebug_info");
    if (info->has_all_units || !data || data->d_size > FEW_BYTES)
        return;
    info->has_all_units = true;
    Dwarf_CU *unit = NULL;
    for (unsigned i = 0;
         i < FEW_UNITS && dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, NULL, NULL) == 0; i++)
        read_unit(info, unit);
}

bool units_definition(struct debug_info *info, Dwarf_Die *declaration, uint64_t near, Dwarf_Die *definition)
{
    read_unit(info, declaration->cu);
    uint64_t key = definition_key(info, *declaration, 0);
    Dwarf_Die unit;
    if (!TABLE_FIND(&info->definitions, struct definition, &key) && near && units_find(info, near, &unit))
        read_unit(info, unit.cu);
    if (!TABLE_FIND(&info->definitions, struct definition, &key))
        read_all_units_if_few(info);
    const struct definition *found = TABLE_FIND(&info->definitions, struct definition, &key);
    if (found)
        *definition = found->die;
    return found;
}
