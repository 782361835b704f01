#include "symbols/unwind.h"

#include "base/text.h"
#include "symbols/binary.h"
#include "symbols/generated.h"

#include <dwarf.h>

static struct saved_register find_saved(Dwarf_Frame *frame, int number)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &operations, &count) != 0)
        return (struct saved_register){ SAVED_ELSEWHERE };
    if (!count)
        return (struct saved_register){ operations ? SAVED_ELSEWHERE : SAVED_UNCHANGED };
    if (count == 2 && operations[0].atom == DW_OP_call_frame_cfa && operations[1].atom == DW_OP_plus_uconst)
        return (struct saved_register){ SAVED_IN_FRAME, (int64_t)operations[1].number };
    return (struct saved_register){ SAVED_ELSEWHERE };
}

/* Code that is generated, or compiled ahead for .NET, has no tables. All runtimes but the JVM chain its
 * frames. */
static bool keeps_frame_pointer(const struct symbols *symbols, const struct image *image)
{
    return image &&
           (image->kind == IMAGE_GENERATED ? !symbols->has_jvm : text_ends_with(image->name, ".dll"));
}

bool symbols_unwind_rule(struct symbols *symbols, struct place place, unsigned frame_pointer,
                         struct unwind_rule *rule)
{
    const struct code_copy *copy = generated_copy_at(place);
    if (copy && copy->jvm)
        return generated_unwind_rule(copy, isa_for(symbols->arch), place.offset, rule);
    if (keeps_frame_pointer(symbols, place.image)) {
        *rule = (struct unwind_rule){ frame_pointer, 16, { SAVED_IN_FRAME, -8 }, { SAVED_IN_FRAME, -16 } };
        return true;
    }
    SYMBOLS_LOCK(symbols);
    uint64_t address;
    struct binary *binary = binary_at(symbols, place, &address);
    if (!binary || !binary->file)
        return false;
    Dwarf_CFI *tables = elf_file_unwind_tables(binary->file);
    /* Go has only .debug_frame. */
    if (!tables && elf_file_section(binary->file, ".debug_frame", NULL))
        tables = dwarf_getcfi(elf_file_dwarf(binary->file));
    AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op *operations;
    size_t count;
    if (!tables || dwarf_cfi_addrframe(tables, address, &frame) != 0 ||
        dwarf_frame_cfa(frame, &operations, &count) != 0 || count != 1 || operations[0].atom != DW_OP_bregx)
        return false;
    *rule = (struct unwind_rule){
        .base = (unsigned)operations[0].number,
        .offset = (int64_t)operations[0].number2,
        .return_address = find_saved(frame, dwarf_frame_info(frame, NULL, NULL, NULL)),
        .frame_pointer = find_saved(frame, (int)frame_pointer),
    };
    return true;
}
