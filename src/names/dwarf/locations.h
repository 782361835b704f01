/* Where DWARF says that a function's variables are. Internal to names/. */
#pragma once

#include "names/dwarf/pointee.h"

enum {
    LOCATION_FRAME = 0xfe /* in place of a register: the canonical frame address */
};

struct variable_location {
    uint64_t start, end; /* of the code; equal for what holds only just before the instruction at `start` */
    enum {
        LOCATION_VALUE,       /* register + displacement is a pointer to `type` */
        LOCATION_ENTRY_VALUE, /* the same, with the register as it was when the function began */
        LOCATION_MEMORY,      /* at register + displacement lie `size` bytes of `type`, from `offset` on */
        LOCATION_INDIRECT,    /* at register + displacement lies a pointer to `type` */
    } kind;
    uint8_t number; /* of the register */
    int64_t displacement;
    const struct type *type;
    uint64_t offset, size;
    const struct pointer_origin *origin;
};

struct described_call {
    uint64_t key; /* the return address */
    Dwarf_Die function;
};

struct locations {
    VEC(struct variable_location) list;
    struct table call_sites;
    unsigned frame_base; /* a register, LOCATION_FRAME or ISA_NO_REGISTER */
    struct arena arena;
};

void locations_read(struct locations *locations, struct binary *binary, Dwarf_Die *function);
void locations_free(struct locations *locations);

/* The canonical frame address at an instruction is register + displacement. False if that is not known. */
bool frame_address_rule(struct binary *binary, uint64_t address, unsigned *number, int64_t *displacement);
