/* AArch64: loads and stores. */
#include "isa/aarch64.h"

enum {
    UPDATE = MEMORY_READ | MEMORY_WRITE | MEMORY_ATOMIC
};

/* As the two bits of the forms with a 9-bit offset have it. */
enum indexing {
    INDEX_OFFSET,
    INDEX_AFTER,
    INDEX_UNPRIVILEGED,
    INDEX_BEFORE,
};

/* What a load or store moves for one register. */
struct transfer {
    unsigned scale; /* log2 of its bytes */
    bool is_load, is_vector, is_signed, is_wide;
};

static const char *const size_suffixes[] = { "b", "h", "", "" };

static struct memory_operand *add_operand(const struct decoding *decoding, unsigned use, unsigned size)
{
    struct instruction *instruction = decoding->instruction;
    instruction->memory[0] =
        (struct memory_operand){ .size = size, .base = register_at(decoding, RN), .use = use };
    instruction->memory_count = 1;
    return instruction->memory;
}

static unsigned use_of(struct transfer transfer)
{
    return transfer.is_load ? MEMORY_READ : MEMORY_WRITE;
}

static void add_indexed(const struct decoding *decoding, unsigned use, unsigned size, enum indexing indexing,
                        int64_t offset)
{
    static const char *const forms[] = { "[%X, #%d]", "[%X], #%d", "[%X, #%d]", "[%X, #%d]!" };
    unsigned base = register_at(decoding, RN);
    bool writes_back = indexing == INDEX_AFTER || indexing == INDEX_BEFORE;
    add_operand(decoding, use, size)->displacement = indexing == INDEX_AFTER ? 0 : offset;
    if (writes_back)
        add_step(decoding->instruction, base, offset);
    aarch64_say(decoding, offset || writes_back ? forms[indexing] : "[%X]", base, offset);
}

static void add_at_base(const struct decoding *decoding, unsigned use, unsigned size)
{
    add_indexed(decoding, use, size, INDEX_OFFSET, 0);
}

/* Moves the register whose number begins at bit `low` from or to the operand's bytes at `offset`. */
static void move(const struct decoding *decoding, struct transfer transfer, unsigned low, unsigned offset)
{
    static const char vector_names[][2] = { "b", "h", "s", "d", "q" };
    unsigned number = register_at(decoding, low), size = 1U << transfer.scale;
    if (transfer.is_vector) {
        aarch64_say(decoding, "%s%d, ", vector_names[transfer.scale], (int64_t)number);
        return;
    }
    struct term bytes = term_memory(0, offset, size);
    bytes.is_signed = transfer.is_signed;
    if (transfer.is_load)
        assign(decoding,
               (struct effect){ OPERATION_MOVE, register_or_zero(number, transfer.is_wide ? 8 : 4), bytes });
    else
        add_move(decoding->instruction, bytes, register_or_zero(number, size));
    aarch64_say(decoding, "%r, ", transfer.is_wide, number);
}

static struct transfer plain_transfer(unsigned scale, bool is_load)
{
    return (struct transfer){ scale, is_load, .is_wide = scale == 3 };
}

/* From the fields size, V and opc. Says the name, and moves the register. False for a prefetch. */
static bool begin_single(const struct decoding *decoding, const char *infix, struct transfer *transfer)
{
    unsigned scale = field(decoding, 31, 30), opc = field(decoding, 23, 22);
    *transfer = plain_transfer(scale, opc);
    if (bit(decoding, 26)) {
        *transfer = (struct transfer){ opc & 2 ? 4 : scale, opc & 1, .is_vector = true };
    } else if (opc & 2 && scale == 3) {
        return false;
    } else if (opc & 2) {
        transfer->is_signed = true;
        transfer->is_wide = opc == 2;
    }
    aarch64_say(decoding, "%s%s%s%s ", transfer->is_load ? "ld" : "st", infix, transfer->is_signed ? "s" : "",
                transfer->is_vector                 ? ""
                : transfer->is_signed && scale == 2 ? "w"
                                                    : size_suffixes[scale]);
    move(decoding, *transfer, RD, 0);
    return true;
}

static void scaled_offset(const struct decoding *decoding)
{
    struct transfer transfer;
    if (begin_single(decoding, "r", &transfer))
        add_indexed(decoding, use_of(transfer), 1U << transfer.scale, INDEX_OFFSET,
                    field(decoding, 21, 10) << transfer.scale);
}

static void short_offset(const struct decoding *decoding)
{
    static const char *const infixes[] = { "ur", "r", "tr", "r" };
    enum indexing indexing = field(decoding, 11, 10);
    const char *ordered = field(decoding, 23, 22) ? "apur" : "lur";
    struct transfer transfer;
    if (begin_single(decoding, bit(decoding, 24) ? ordered : infixes[indexing], &transfer))
        add_indexed(decoding, use_of(transfer), 1U << transfer.scale, indexing,
                    signed_field(decoding, 20, 12));
}

static void set_index(struct memory_operand *memory, struct term index)
{
    if (index.kind == TERM_REGISTER)
        memory->index = index;
}

static void register_offset(const struct decoding *decoding)
{
    struct transfer transfer;
    if (!begin_single(decoding, "r", &transfer))
        return;
    unsigned option = field(decoding, 15, 13), index = register_at(decoding, RM);
    unsigned shift = bit(decoding, 12) ? transfer.scale : 0;
    set_index(add_operand(decoding, use_of(transfer), 1U << transfer.scale),
              extended_register(index, option, shift));
    aarch64_say(decoding, "[%X, %r", register_at(decoding, RN), option & 1, index);
    if (option != 3 || bit(decoding, 12))
        aarch64_say(decoding, bit(decoding, 12) ? ", %s #%d" : ", %s",
                    option == 3 ? "lsl" : aarch64_extensions[option], (int64_t)shift);
    aarch64_say(decoding, "]");
}

/* From the fields opc and V of a literal or a pair, of which `signed_opc` extends a word. */
static struct transfer word_transfer(const struct decoding *decoding, bool is_load, unsigned signed_opc)
{
    unsigned opc = field(decoding, 31, 30);
    if (bit(decoding, 26))
        return (struct transfer){ MIN(2 + opc, 4), is_load, .is_vector = true };
    if (opc == signed_opc && is_load)
        return (struct transfer){ 2, is_load, .is_signed = true, .is_wide = true };
    return plain_transfer(opc ? 3 : 2, is_load);
}

static void literal(const struct decoding *decoding)
{
    if (field(decoding, 31, 30) == 3)
        return;
    struct transfer transfer = word_transfer(decoding, true, 2);
    aarch64_say(decoding, transfer.is_signed ? "ldrsw " : "ldr ");
    move(decoding, transfer, RD, 0);
    struct memory_operand *memory = add_operand(decoding, MEMORY_READ, 1U << transfer.scale);
    memory->base = ISA_NO_REGISTER;
    memory->pc_relative = true;
    memory->displacement = (int64_t)(decoding->instruction->address + 4 * signed_field(decoding, 23, 5));
    aarch64_say(decoding, "%a", memory->displacement);
}

static void pair(const struct decoding *decoding)
{
    struct transfer transfer = word_transfer(decoding, bit(decoding, 22), 1);
    enum indexing indexing = field(decoding, 24, 23);
    unsigned size = 1U << transfer.scale;
    bool with_tag = !transfer.is_vector && !transfer.is_load && field(decoding, 31, 30) == 1;
    aarch64_say(decoding, "%s%sp%s ", transfer.is_load ? "ld" : "st",
                with_tag   ? "g"
                : indexing ? ""
                           : "n",
                transfer.is_signed ? "sw" : "");
    move(decoding, transfer, RD, 0);
    move(decoding, transfer, RA, size);
    add_indexed(decoding, use_of(transfer), 2 * size, indexing,
                signed_field(decoding, 21, 15) * (with_tag ? 16 : size));
}

/* A store-exclusive may fail, so it has no effect on memory that is certain. */
static void exclusive(const struct decoding *decoding)
{
    struct transfer transfer = plain_transfer(field(decoding, 31, 30), bit(decoding, 22));
    bool is_pair = bit(decoding, 21), is_ordered = bit(decoding, 15);
    unsigned size = 1U << transfer.scale;
    aarch64_say(decoding, "%sx%s%s ",
                transfer.is_load ? (is_ordered ? "lda" : "ld") : (is_ordered ? "stl" : "st"),
                is_pair ? "p" : "r", size_suffixes[transfer.scale]);
    if (!transfer.is_load) {
        spoil(decoding, register_at(decoding, RM));
        aarch64_say(decoding, "%w, ", register_at(decoding, RM));
    }
    move(decoding, transfer, RD, 0);
    if (is_pair)
        move(decoding, transfer, RA, size);
    if (!transfer.is_load)
        decoding->instruction->effect_count = 0;
    add_at_base(decoding, use_of(transfer) | MEMORY_ATOMIC, is_pair ? 2 * size : size);
}

static void move_at_base(const struct decoding *decoding, const char *name, bool is_load)
{
    struct transfer transfer = plain_transfer(field(decoding, 31, 30), is_load);
    aarch64_say(decoding, "%s%s ", name, size_suffixes[transfer.scale]);
    move(decoding, transfer, RD, 0);
    add_at_base(decoding, use_of(transfer), 1U << transfer.scale);
}

static void ordered(const struct decoding *decoding)
{
    static const char *const names[2][2] = { { "stllr", "stlr" }, { "ldlar", "ldar" } };
    move_at_base(decoding, names[bit(decoding, 22)][bit(decoding, 15)], bit(decoding, 22));
}

static void load_acquire_pc(const struct decoding *decoding)
{
    move_at_base(decoding, "ldapr", true);
}

static void say_ordering(const struct decoding *decoding, const char *name, unsigned acquire,
                         unsigned release)
{
    aarch64_say(decoding, "%s%s%s", name, bit(decoding, acquire) ? "a" : "",
                bit(decoding, release) ? "l" : "");
}

/* The register whose number begins at bit `result` gets the old value. */
static void update(const struct decoding *decoding, unsigned result)
{
    unsigned scale = field(decoding, 31, 30);
    struct term target = register_or_zero(register_at(decoding, result), scale == 3 ? 8 : 4);
    assign(decoding, (struct effect){ OPERATION_MOVE, target, term_memory(0, 0, 1U << scale) });
    aarch64_say(decoding, "%s %r, %r, ", size_suffixes[scale], scale == 3, register_at(decoding, RM),
                scale == 3, register_at(decoding, RD));
    add_at_base(decoding, UPDATE, 1U << scale);
}

static void compare_and_swap(const struct decoding *decoding)
{
    say_ordering(decoding, "cas", 22, 15);
    update(decoding, RM);
    decoding->instruction->swaps = true;
}

static void compare_and_swap_pair(const struct decoding *decoding)
{
    bool is_wide = bit(decoding, 30);
    unsigned old = register_at(decoding, RM) & ~1U, fresh = register_at(decoding, RD) & ~1U;
    spoil(decoding, old);
    spoil(decoding, old + 1);
    say_ordering(decoding, "casp", 22, 15);
    aarch64_say(decoding, " %r, %r, %r, %r, ", is_wide, old, is_wide, old + 1, is_wide, fresh, is_wide,
                fresh + 1);
    add_at_base(decoding, UPDATE, is_wide ? 16 : 8);
}

static void atomic(const struct decoding *decoding)
{
    static const char *const names[] = { "ldadd",  "ldclr",  "ldeor",  "ldset", "ldsmax",
                                         "ldsmin", "ldumax", "ldumin", "swp" };
    say_ordering(decoding, names[field(decoding, 15, 12)], 23, 22);
    update(decoding, RD);
    decoding->instruction->swaps = field(decoding, 15, 12) == ARRAY_SIZE(names) - 1;
}

static void end_structures(const struct decoding *decoding, unsigned elements, const char *suffix,
                           unsigned registers, unsigned size)
{
    bool is_load = bit(decoding, 22), writes_back = bit(decoding, 23);
    unsigned use = is_load ? MEMORY_READ : MEMORY_WRITE, step = register_at(decoding, RM);
    int64_t first = register_at(decoding, RD);
    aarch64_say(decoding, "%s%d%s ", is_load ? "ld" : "st", (int64_t)elements, suffix);
    aarch64_say(decoding, registers > 1 ? "{v%d-v%d}, " : "{v%d}, ", first, (first + registers - 1) % 32);
    if (writes_back && step == STACK_POINTER) {
        add_indexed(decoding, use, size, INDEX_AFTER, size);
        return;
    }
    add_at_base(decoding, use, size);
    if (writes_back) {
        struct term base = term_register(register_at(decoding, RN), 8);
        add_effect(decoding->instruction,
                   (struct effect){ OPERATION_ADD, base, base, term_register(step, 8) });
        aarch64_say(decoding, ", %x", step);
    }
}

static void whole_structures(const struct decoding *decoding)
{
    static const struct {
        uint8_t elements, registers;
    } by_opcode[16] = { [0] = { 4, 4 }, [2] = { 1, 4 }, [4] = { 3, 3 }, [6] = { 1, 3 },
                        [7] = { 1, 1 }, [8] = { 2, 2 }, [10] = { 1, 2 } };
    unsigned opcode = field(decoding, 15, 12), registers = by_opcode[opcode].registers;
    end_structures(decoding, by_opcode[opcode].elements, "", registers,
                   registers * (bit(decoding, 30) ? 16 : 8));
}

static void single_structure(const struct decoding *decoding)
{
    unsigned elements = (bit(decoding, 13) << 1 | bit(decoding, 21)) + 1, kind = field(decoding, 15, 14);
    unsigned scale = kind == 3 ? field(decoding, 11, 10) : kind == 2 ? 2 + field(decoding, 10, 10) : kind;
    end_structures(decoding, elements, kind == 3 ? "r" : "", elements, elements << scale);
}

/* SVE's predicate and vector length are not recorded, so neither sizes nor offsets in vectors are known. */
static struct memory_operand *add_scalable(const struct decoding *decoding)
{
    return add_operand(decoding, field(decoding, 30, 29) == 3 ? MEMORY_WRITE : MEMORY_READ, 0);
}

static void scalable_at_base(const struct decoding *decoding)
{
    add_scalable(decoding);
}

static void scalable_indexed(const struct decoding *decoding)
{
    /* A load whose two sizes stand the wrong way round extends the sign, and has them inverted. */
    unsigned scale = field(decoding, 24, 23);
    if (!bit(decoding, 30) && scale > field(decoding, 22, 21))
        scale = 3 - scale;
    set_index(add_scalable(decoding), extended_register(register_at(decoding, RM), 3, scale));
}

static void scalable_other(const struct decoding *decoding)
{
    add_scalable(decoding)->unknowable = true;
}

/* Authenticated loads, tags, block copies, and whatever is newer than this file. */
static void other(const struct decoding *decoding)
{
    add_operand(decoding, MEMORY_READ | MEMORY_WRITE, 0)->unknowable = true;
    decoding->instruction->writes_flags = true;
    decoding->instruction->written |= register_bit(register_at(decoding, RN));
    spoil(decoding, register_at(decoding, RD));
    spoil(decoding, register_at(decoding, RM));
}

const struct encoding aarch64_memory_encodings[] = {
    { 0x3b000000, 0x39000000, scaled_offset },
    { 0x3a000000, 0x28000000, pair },
    { 0x3b200000, 0x38000000, short_offset },
    { 0x3f200c00, 0x19000000, short_offset },
    { 0x3b200c00, 0x38200800, register_offset },
    { 0x3b000000, 0x18000000, literal },
    { 0xbfa00000, 0x08200000, compare_and_swap_pair },
    { 0x3f800000, 0x08000000, exclusive },
    { 0x3fa00000, 0x08800000, ordered },
    { 0x3fa00000, 0x08a00000, compare_and_swap },
    { 0x3f208c00, 0x38200000, atomic },
    { 0x3f20fc00, 0x38208000, atomic },
    { 0x3fe0fc00, 0x38a0c000, load_acquire_pc },
    { 0xbf200000, 0x0c000000, whole_structures },
    { 0xbf000000, 0x0d000000, single_structure },
    { 0xffc0e000, 0xe5804000, scalable_other }, /* str of a vector */
    { 0xbe00e000, 0xa4004000, scalable_indexed },
    { 0xfe1fe000, 0xa400a000, scalable_at_base },
    { 0xfe1fe000, 0xe400e000, scalable_at_base },
    { 0x9e000000, 0x84000000, scalable_other },
    { 0, 0, other },
};
