/* The DWARF of one binary, by address. A unit is read when it is first needed. Internal to symbols/. */
#pragma once

#include "base/bounds.h"
#include "base/table.h"
#include "symbols/dwarf/die.h"
#include "symbols/dwarf/types.h"
#include "symbols/elf/locate.h"

struct debug_range {
    uint64_t start, end;
    Dwarf_Die die;
};

typedef VEC(struct debug_range) debug_ranges;

struct debug_info {
    Dwarf *dwarf;
    struct notes *notes;
    const struct elf_file *file;
    struct elf_file *supplement;
    debug_ranges unit_ranges;
    bool has_all_unit_ranges;
    struct table units;       /* of struct unit_slot */
    struct table scopes;      /* of struct scope_slot */
    struct table statics;     /* by address, in the units read so far */
    struct table definitions; /* of C++ classes, by name, in those units */
    bool has_all_units;
    struct table strings;
    VEC(const char *) source_paths; /* those handed out so far */
    struct arena arena;
};

/* NULL if the file's DWARF cannot be used. The file must outlive the result. */
struct debug_info *debug_info_open(struct locator *locator, struct elf_file *file);
void debug_info_close(struct debug_info *info);

/* Paths and names that come from here are printable, and last as long as `info`. */
struct source_position debug_info_line(struct debug_info *info, uint64_t address);
/* From DW_AT_decl_file and DW_AT_decl_line. */
struct source_position debug_info_declaration(struct debug_info *info, Dwarf_Die *die);
/* A path as a unit spells it, made whole. */
const char *debug_info_path(struct debug_info *info, Dwarf_Die *unit, const char *path);
/* Where an inlined function was called. */
struct source_position debug_info_call_site(struct debug_info *info, Dwarf_Die *inlined);

/* The function at an address, then the blocks and inlined calls in it that hold the address. */
struct scopes {
    Dwarf_Die dies[4 * MAX_TYPE_DEPTH];
    size_t count;
};

bool debug_info_scopes(struct debug_info *info, uint64_t address, struct scopes *scopes);

/* The name of a function, variable or type, with the namespaces and classes around it. NULL if it has none.
 */
const char *debug_info_name(struct debug_info *info, Dwarf_Die *die);

/* debug_units.c: the index of each unit, made when it is first needed. */

void units_read_address_index(struct debug_info *info);
void units_free(struct debug_info *info);
/* The unit with the code at an address; with split DWARF, its skeleton. */
bool units_find(struct debug_info *info, uint64_t address, Dwarf_Die *die);
bool units_function_at(struct debug_info *info, uint64_t address, Dwarf_Die *function);
/* The block or inlined call, directly within a function or another such scope, that holds an address. */
bool units_inner_scope(struct debug_info *info, Dwarf_Die *outer, uint64_t address, Dwarf_Die *inner);
/* The namespace or class that a DIE stands in. */
bool units_parent(struct debug_info *info, Dwarf_Die die, Dwarf_Die *parent);

/* A variable with a fixed address, or a part of one that the optimiser took apart. */
struct static_variable {
    uint64_t key; /* the address */
    Dwarf_Die die;
    Dwarf_Die function;              /* that it is local to; else zeroed */
    uint64_t part_offset, part_size; /* both 0 for a whole variable */
};

/* The one that begins at `address`. */
bool units_static(struct debug_info *info, uint64_t address, struct static_variable *variable);

/* The definition of a C++ class that a unit only declares. The unit with the code at `near` is tried first,
 * unless that is 0; the others only if they are few. */
bool units_definition(struct debug_info *info, Dwarf_Die *declaration, uint64_t near, Dwarf_Die *definition);
