/* Small conveniences over libdw's entries (DIEs) and expressions. Internal to symbols/. */
#pragma once

#include "symbols/dwarf/types.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* An attribute of the DIE itself, or of those that it completes. */
bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);
uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise);
const char *die_string(Dwarf_Die *die, unsigned attribute);

/* An attribute of the DIE itself that holds a location, or NULL. */
Dwarf_Attribute *die_location(Dwarf_Die *die, unsigned attribute, Dwarf_Attribute *found);

#define DIE_EACH_CHILD(child, parent) \
    for (Dwarf_Die child = die_first_child(parent); child.addr; child = die_next_sibling(&child))

Dwarf_Die die_first_child(Dwarf_Die *parent);
Dwarf_Die die_next_sibling(Dwarf_Die *die);

/* The DIE that stands where the thing was declared. */
Dwarf_Die die_first_declaration(Dwarf_Die die);
/* Unknown in the units that dwz makes of what several others share. */
enum language die_language(Dwarf_Die *die);

/* False unless the operation pushes a linked address. */
bool operation_address(Dwarf_Attribute *attribute, const Dwarf_Op *operation, uint64_t *address);

/* The part of a location that says where some bytes of a variable are. */
struct piece {
    const Dwarf_Op *operations;
    size_t count;
    uint64_t offset, size; /* both 0 for the whole variable */
};

/* Steps to the next piece, from a zeroed one. False at the end. */
bool piece_next(const Dwarf_Op *operations, size_t count, struct piece *piece);
