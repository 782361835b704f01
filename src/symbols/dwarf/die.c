#include "symbols/dwarf/die.h"

#include "base/alloc.h"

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

Dwarf_Attribute *die_location(Dwarf_Die *die, unsigned attribute, Dwarf_Attribute *found)
{
    Dwarf_Block block;
    if (!dwarf_attr(die, attribute, found))
        return NULL;
    /* Go uses DWARF 3's form in DWARF 4, which libdw refuses. Short ones are spelt alike in both. */
    if (found->form == DW_FORM_block1 && dwarf_formblock(found, &block) == 0 && block.length < 128)
        found->form = DW_FORM_exprloc;
    return found;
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

Dwarf_Die die_first_declaration(Dwarf_Die die)
{
    Dwarf_Attribute link;
    for (unsigned hops = 0; hops < 8; hops++)
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
             !dwarf_attr(&die, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &die))
            break;
    return die;
}

static uint64_t language_code(Dwarf_Die die)
{
    Dwarf_Die unit;
    return dwarf_diecu(&die, &unit, NULL, NULL) ? die_number(&unit, DW_AT_language, 0) : 0;
}

enum language die_language(Dwarf_Die *die)
{
    static const struct {
        unsigned code;
        enum language language;
    } languages[] = {
        { DW_LANG_C89, LANGUAGE_C },
        { DW_LANG_C, LANGUAGE_C },
        { DW_LANG_C99, LANGUAGE_C },
        { DW_LANG_C11, LANGUAGE_C },
        { 0x2c, LANGUAGE_C }, /* C17 */
        { DW_LANG_C_plus_plus, LANGUAGE_CPP },
        { DW_LANG_C_plus_plus_03, LANGUAGE_CPP },
        { DW_LANG_C_plus_plus_11, LANGUAGE_CPP },
        { DW_LANG_C_plus_plus_14, LANGUAGE_CPP },
        { 0x2a, LANGUAGE_CPP }, /* C++17 */
        { 0x2b, LANGUAGE_CPP }, /* C++20 */
        { DW_LANG_Rust, LANGUAGE_RUST },
        { DW_LANG_Go, LANGUAGE_GO },
    };
    /* Link-time optimisation moves code to units of its own, and dwz moves declarations. */
    uint64_t code = language_code(die_first_declaration(*die));
    if (!code)
        code = language_code(*die);
    for (size_t i = 0; i < ARRAY_SIZE(languages); i++)
        if (languages[i].code == code)
            return languages[i].language;
    return LANGUAGE_UNKNOWN;
}

bool operation_address(Dwarf_Attribute *attribute, const Dwarf_Op *operation, uint64_t *address)
{
    Dwarf_Attribute indexed;
    *address = operation->number;
    if (operation->atom == DW_OP_addrx || operation->atom == DW_OP_GNU_addr_index)
        return dwarf_getlocation_attr(attribute, operation, &indexed) == 0 &&
               dwarf_formaddr(&indexed, address) == 0;
    return operation->atom == DW_OP_addr;
}

bool piece_next(const Dwarf_Op *operations, size_t count, struct piece *piece)
{
    const Dwarf_Op *end = operations + count;
    const Dwarf_Op *first = piece->operations ? piece->operations + piece->count + 1 : operations,
                   *last = first;
    while (last < end && last->atom != DW_OP_piece && last->atom != DW_OP_bit_piece)
        last++;
    if (first >= end || (last < end && last->atom == DW_OP_bit_piece))
        return false;
    *piece = (struct piece){ first, (size_t)(last - first), piece->offset + piece->size,
                             last < end ? last->number : 0 };
    return true;
}
