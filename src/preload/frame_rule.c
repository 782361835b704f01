#include "preload/frame_rule.h"

#include "base/cursor.h"
#include "preload/objects.h"

#include <dwarf.h>

#if defined(__x86_64__)
enum {
    FRAME_POINTER = 6,
    STACK_POINTER = 7
};
#else
enum {
    FRAME_POINTER = 29,
    STACK_POINTER = 31
};
#endif

enum {
    MAX_REMEMBERED = 8,
    UNKNOWN = 1, /* as a saved register's offset, which is never odd */
};

/* What a common information entry says. */
struct common {
    uint64_t code_unit, return_register;
    int64_t data_unit;
    uint8_t pointer_encoding;
    bool has_augmentation;
    struct cursor instructions;
};

struct rule_row {
    uint64_t base_register;
    int64_t base_offset, return_address_at, frame_pointer_at;
};

struct rule_machine {
    const struct common *common;
    struct rule_row row, initial, remembered[MAX_REMEMBERED];
    size_t depth;
    uint64_t distance; /* from the function's start, of the row */
};

static uint64_t read_leb(struct cursor *bytes, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = cursor_u8(bytes);
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80 && shift < 64);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

/* Only lengths are needed, so what a pointer is relative to does not matter. */
static uint64_t read_encoded(struct cursor *bytes, uint8_t encoding)
{
    switch (encoding & 7) {
    case DW_EH_PE_uleb128:
        return read_leb(bytes, false);
    case DW_EH_PE_udata2:
        return cursor_u16(bytes);
    case DW_EH_PE_udata4:
        return cursor_u32(bytes);
    default:
        return cursor_u64(bytes);
    }
}

/* An entry's bytes after its length. Those with 64-bit lengths come out empty. */
static struct cursor entry_at(const uint8_t *start)
{
    uint32_t length = load_u32(start, false);
    return cursor_over(start + 4, length == UINT32_MAX ? 0 : length, false);
}

static bool read_common(struct cursor bytes, struct common *common)
{
    cursor_u32(&bytes);
    uint8_t version = cursor_u8(&bytes);
    const uint8_t *letters = bytes.at;
    while (cursor_u8(&bytes))
        continue;
    common->code_unit = read_leb(&bytes, false);
    common->data_unit = (int64_t)read_leb(&bytes, true);
    common->return_register = version == 1 ? cursor_u8(&bytes) : read_leb(&bytes, false);
    common->pointer_encoding = DW_EH_PE_absptr;
    if (bytes.overrun || (*letters && *letters != 'z'))
        return false;
    common->has_augmentation = *letters == 'z';
    uint64_t size = common->has_augmentation ? read_leb(&bytes, false) : 0;
    struct cursor data = bytes;
    cursor_take(&bytes, size, 1);
    for (; *letters; letters++) {
        if (*letters == 'R')
            common->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'P')
            read_encoded(&data, cursor_u8(&data));
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'S') /* a signal's frame */
            return false;
    }
    common->instructions = bytes;
    return !bytes.overrun;
}

static void set_saved(struct rule_machine *machine, uint64_t number, int64_t at)
{
    if (number == machine->common->return_register)
        machine->row.return_address_at = at;
    else if (number == FRAME_POINTER)
        machine->row.frame_pointer_at = at;
}

static void restore(struct rule_machine *machine, uint64_t number)
{
    const struct rule_row *initial = &machine->initial;
    set_saved(machine, number,
              number == FRAME_POINTER ? initial->frame_pointer_at : initial->return_address_at);
}

/* The instructions whose first operand is a register. */
static bool step_register(struct rule_machine *machine, uint8_t operation, struct cursor *bytes)
{
    uint64_t number = read_leb(bytes, false);
    int64_t unit = machine->common->data_unit;
    switch (operation) {
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        machine->row.base_register = number;
        machine->row.base_offset = operation == DW_CFA_def_cfa ? (int64_t)read_leb(bytes, false)
                                                               : (int64_t)read_leb(bytes, true) * unit;
        return true;
    case DW_CFA_def_cfa_register:
        machine->row.base_register = number;
        return true;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        set_saved(machine, number, (int64_t)read_leb(bytes, operation == DW_CFA_offset_extended_sf) * unit);
        return true;
    case DW_CFA_restore_extended:
        restore(machine, number);
        return true;
    case DW_CFA_same_value:
        set_saved(machine, number, 0);
        return true;
    case DW_CFA_undefined:
        set_saved(machine, number, UNKNOWN);
        return true;
    case DW_CFA_register:
        read_leb(bytes, false);
        set_saved(machine, number, UNKNOWN);
        return true;
    default:
        return false;
    }
}

static bool step(struct rule_machine *machine, struct cursor *bytes)
{
    const struct common *common = machine->common;
    uint8_t byte = cursor_u8(bytes), operand = byte & 0x3f;
    uint8_t operation = byte & 0xc0 ? byte & 0xc0 : byte;
    switch (operation) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state:
        return true;
    case DW_CFA_advance_loc:
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->distance += common->code_unit * (operation == DW_CFA_advance_loc    ? operand
                                                  : operation == DW_CFA_advance_loc1 ? cursor_u8(bytes)
                                                  : operation == DW_CFA_advance_loc2 ? cursor_u16(bytes)
                                                                                     : cursor_u32(bytes));
        return true;
    case DW_CFA_offset:
        set_saved(machine, operand, (int64_t)read_leb(bytes, false) * common->data_unit);
        return true;
    case DW_CFA_restore:
        restore(machine, operand);
        return true;
    case DW_CFA_def_cfa_offset:
        machine->row.base_offset = (int64_t)read_leb(bytes, false);
        return true;
    case DW_CFA_def_cfa_offset_sf:
        machine->row.base_offset = (int64_t)read_leb(bytes, true) * common->data_unit;
        return true;
    case DW_CFA_GNU_args_size:
        read_leb(bytes, false);
        return true;
    case DW_CFA_remember_state:
        if (machine->depth == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->depth++] = machine->row;
        return true;
    case DW_CFA_restore_state:
        if (machine->depth == 0)
            return false;
        machine->row = machine->remembered[--machine->depth];
        return true;
    default:
        return step_register(machine, operation, bytes);
    }
}

static bool run(struct rule_machine *machine, struct cursor bytes, uint64_t distance)
{
    while (cursor_left(&bytes) && machine->distance <= distance)
        if (!step(machine, &bytes))
            return false;
    return !bytes.overrun;
}

static bool read_rule(struct cursor bytes, uint64_t distance, struct frame_rule *rule)
{
    struct common common;
    const uint8_t *here = bytes.at;
    uint32_t back = cursor_u32(&bytes);
    if (!back || !read_common(entry_at(here - back), &common))
        return false;
    read_encoded(&bytes, common.pointer_encoding);
    if (distance >= read_encoded(&bytes, common.pointer_encoding))
        return false;
    if (common.has_augmentation)
        cursor_take(&bytes, read_leb(&bytes, false), 1);

    struct rule_machine machine = { &common };
    if (!run(&machine, common.instructions, UINT64_MAX))
        return false;
    machine.initial = machine.row;
    if (!run(&machine, bytes, distance))
        return false;
    struct rule_row row = machine.row;
    *rule = (struct frame_rule){ row.base_register == FRAME_POINTER, row.base_offset, row.return_address_at,
                                 row.frame_pointer_at };
    return (rule->from_frame_pointer || row.base_register == STACK_POINTER) && row.return_address_at < 0 &&
           row.frame_pointer_at <= 0;
}

/* .eh_frame_hdr, in the one form that linkers write. Its offsets count from its start. */
struct index {
    uint8_t version, frames_encoding, count_encoding, table_encoding;
    int32_t frames;
    uint32_t count;
    struct {
        int32_t function, entry;
    } table[];
};

bool frame_rule_find(uintptr_t address, struct frame_rule *rule)
{
    const uint8_t *base = objects_unwind_index(address);
    const struct index *index = (const void *)base;
    if (!index || index->version != 1 || (index->frames_encoding & 7) != DW_EH_PE_udata4 ||
        index->count_encoding != DW_EH_PE_udata4 ||
        index->table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    int64_t offset = (int64_t)(address - (uintptr_t)base);
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (index->table[middle].function <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && read_rule(entry_at(base + index->table[low - 1].entry),
                                (uint64_t)(offset - index->table[low - 1].function), rule);
}
