/* AArch64: data processing on general registers, as far as addresses are made with it. */
#include "isa/aarch64.h"

static bool is_wide(const struct decoding *decoding)
{
    return bit(decoding, 31);
}

static unsigned width(const struct decoding *decoding)
{
    return is_wide(decoding) ? 8 : 4;
}

static struct term operand(const struct decoding *decoding, unsigned low)
{
    return register_or_zero(register_at(decoding, low), width(decoding));
}

static struct term operand_or_stack_pointer(const struct decoding *decoding, unsigned low)
{
    return term_register(register_at(decoding, low), width(decoding));
}

/* The destination, which can be the stack pointer unless the instruction sets the flags. */
static struct term destination(const struct decoding *decoding, bool sets_flags)
{
    aarch64_say(decoding, sets_flags ? "s %r, " : " %R, ", is_wide(decoding), register_at(decoding, RD));
    return sets_flags ? operand(decoding, RD) : operand_or_stack_pointer(decoding, RD);
}

static void say_registers(const struct decoding *decoding, const char *name, unsigned count)
{
    static const uint8_t order[] = { RD, RN, RM, RA };
    aarch64_say(decoding, "%s", name);
    for (unsigned i = 0; i < count; i++)
        aarch64_say(decoding, i ? ", %r" : " %r", is_wide(decoding), register_at(decoding, order[i]));
}

static uint64_t ones(unsigned count)
{
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

static void unknown_result(const struct decoding *decoding)
{
    spoil(decoding, register_at(decoding, RD));
}

/* For the instructions that have a form that sets the flags. */
static void operate(const struct decoding *decoding, bool sets_flags, struct effect effect)
{
    assign(decoding, effect);
    decoding->instruction->writes_flags = sets_flags;
    if (sets_flags && effect.operation != OPERATION_ADD)
        decoding->instruction->comparison =
            (struct flag_comparison){ effect.operation, width(decoding), effect.left, effect.right };
}

static void form_address(const struct decoding *decoding)
{
    bool of_page = bit(decoding, 31);
    int64_t offset = signed_field(decoding, 23, 5) * 4 + field(decoding, 30, 29);
    uint64_t here = decoding->instruction->address;
    uint64_t address = of_page ? (here & ~ones(12)) + offset * 4096 : here + offset;
    assign(decoding, (struct effect){ OPERATION_MOVE, register_or_zero(register_at(decoding, RD), 8),
                                      term_address(address) });
    aarch64_say(decoding, "%s %x, %a", of_page ? "adrp" : "adr", register_at(decoding, RD), address);
}

static enum operation add_or_subtract(const struct decoding *decoding)
{
    aarch64_say(decoding, bit(decoding, 30) ? "sub" : "add");
    return bit(decoding, 30) ? OPERATION_SUBTRACT : OPERATION_ADD;
}

static void add_immediate(const struct decoding *decoding)
{
    int64_t amount = field(decoding, 21, 10) << (bit(decoding, 22) ? 12 : 0);
    enum operation operation = add_or_subtract(decoding);
    struct term target = destination(decoding, bit(decoding, 29)),
                source = operand_or_stack_pointer(decoding, RN);
    operate(decoding, bit(decoding, 29),
            amount || bit(decoding, 29) ? (struct effect){ operation, target, source, term_constant(amount) }
                                        : (struct effect){ OPERATION_MOVE, target, source });
    aarch64_say(decoding, "%R, #%d", is_wide(decoding), register_at(decoding, RN), amount);
}

static void add_extended(const struct decoding *decoding)
{
    unsigned option = field(decoding, 15, 13), shift = field(decoding, 12, 10),
             index = register_at(decoding, RM);
    enum operation operation = add_or_subtract(decoding);
    operate(decoding, bit(decoding, 29),
            (struct effect){ operation, destination(decoding, bit(decoding, 29)),
                             operand_or_stack_pointer(decoding, RN),
                             extended_register(index, option, shift) });
    aarch64_say(decoding, "%R, %r, %s #%d", is_wide(decoding), register_at(decoding, RN),
                is_wide(decoding) && (option & 3) == 3, index, aarch64_extensions[option], (int64_t)shift);
}

static void operate_shifted(const struct decoding *decoding, enum operation operation, bool sets_flags,
                            bool is_known)
{
    static const char shifts[][4] = { "lsl", "lsr", "asr", "ror" };
    unsigned kind = field(decoding, 23, 22);
    int amount = (int)field(decoding, 15, 10);
    struct term right = operand(decoding, RM);
    if (right.kind == TERM_REGISTER)
        right.shift = (int8_t)(kind ? -amount : amount);
    decoding->instruction->writes_flags = sets_flags;
    if (is_known && (kind < 2 || !amount))
        operate(decoding, sets_flags,
                (struct effect){ operation, operand(decoding, RD), operand(decoding, RN), right });
    unknown_result(decoding);
    say_registers(decoding, "", 3);
    if (amount)
        aarch64_say(decoding, ", %s #%d", shifts[kind], (int64_t)amount);
}

static void add_shifted(const struct decoding *decoding)
{
    enum operation operation = add_or_subtract(decoding);
    aarch64_say(decoding, bit(decoding, 29) ? "s" : "");
    operate_shifted(decoding, operation, bit(decoding, 29), true);
}

static const struct {
    enum operation operation;
    const char *name, *inverting_name;
} logic[] = {
    { OPERATION_AND, "and", "bic" },
    { OPERATION_OR, "orr", "orn" },
    { OPERATION_XOR, "eor", "eon" },
    { OPERATION_AND, "and", "bic" },
};

static void logic_shifted(const struct decoding *decoding)
{
    unsigned kind = field(decoding, 30, 29);
    aarch64_say(decoding, "%s%s", bit(decoding, 21) ? logic[kind].inverting_name : logic[kind].name,
                kind == 3 ? "s" : "");
    operate_shifted(decoding, logic[kind].operation, kind == 3, !bit(decoding, 21));
}

static void move_register(const struct decoding *decoding)
{
    assign(decoding, (struct effect){ OPERATION_MOVE, operand(decoding, RD), operand(decoding, RM) });
    aarch64_say(decoding, "mov %r, %r", is_wide(decoding), register_at(decoding, RD), is_wide(decoding),
                register_at(decoding, RM));
}

/* A run of ones, rotated within an element that repeats. */
static uint64_t bit_mask(const struct decoding *decoding)
{
    unsigned sizes = bit(decoding, 22) << 6 | (~field(decoding, 15, 10) & 63);
    unsigned size = 1U << (31 - __builtin_clz(sizes | 1));
    unsigned rotation = field(decoding, 21, 16) & (size - 1);
    uint64_t mask = ones((field(decoding, 15, 10) & (size - 1)) + 1);
    if (rotation)
        mask = (mask >> rotation | mask << (size - rotation)) & ones(size);
    for (; size < 64; size *= 2)
        mask |= mask << size;
    return mask & ones(8 * width(decoding));
}

static void logic_immediate(const struct decoding *decoding)
{
    unsigned kind = field(decoding, 30, 29);
    uint64_t mask = bit_mask(decoding);
    aarch64_say(decoding, "%s", logic[kind].name);
    operate(decoding, kind == 3,
            (struct effect){ logic[kind].operation, destination(decoding, kind == 3), operand(decoding, RN),
                             term_constant((int64_t)mask) });
    aarch64_say(decoding, "%r, #%a", is_wide(decoding), register_at(decoding, RN), mask);
}

static void move_immediate(const struct decoding *decoding)
{
    unsigned shift = 16 * field(decoding, 22, 21);
    uint64_t value = (uint64_t)field(decoding, 20, 5) << shift;
    struct term target = operand(decoding, RD);
    if (bit(decoding, 29)) {
        struct term others = term_constant((int64_t)~(ones(16) << shift));
        assign(decoding,
               (struct effect){ OPERATION_AND, target, target, others, term_constant((int64_t)value) });
        say_registers(decoding, "movk", 1);
        aarch64_say(decoding, ", #%a, lsl #%d", value >> shift, (int64_t)shift);
        return;
    }
    value = (bit(decoding, 30) ? value : ~value) & ones(8 * width(decoding));
    assign(decoding, (struct effect){ OPERATION_MOVE, target, term_constant((int64_t)value) });
    say_registers(decoding, "mov", 1);
    aarch64_say(decoding, ", #%a", value);
}

static void shift_by(const struct decoding *decoding, enum operation operation, struct term amount)
{
    static const char names[][4] = { "lsl", "lsr", "asr" };
    assign(decoding, (struct effect){ operation, operand(decoding, RD), operand(decoding, RN), amount });
    bool is_immediate = !bit(decoding, 27);
    say_registers(decoding, names[operation - OPERATION_SHIFT_LEFT], is_immediate ? 2 : 3);
    if (is_immediate)
        aarch64_say(decoding, ", #%d", amount.value);
}

static void shift_by_register(const struct decoding *decoding)
{
    if (field(decoding, 11, 10) == 3)
        unknown_result(decoding);
    else
        shift_by(decoding, OPERATION_SHIFT_LEFT + field(decoding, 11, 10), operand(decoding, RM));
}

/* Takes `length` bits from `from` up, and puts them at `to`. One of the two is 0. */
static void move_bits(const struct decoding *decoding, bool is_signed, unsigned from, unsigned to,
                      unsigned length)
{
    struct term target = operand(decoding, RD), source = operand(decoding, RN);
    unknown_result(decoding);
    say_registers(decoding, to ? (is_signed ? "sbfiz" : "ubfiz") : (is_signed ? "sbfx" : "ubfx"), 2);
    aarch64_say(decoding, ", #%d, #%d", (int64_t)from + to, (int64_t)length);
    if (source.kind != TERM_REGISTER)
        return;
    source.shift = (int8_t)((int)to - (int)from);
    if (!from && (length == 8 || length == 16 || length == 32)) {
        source.size = length / 8;
        source.is_signed = is_signed;
        assign(decoding, (struct effect){ OPERATION_MOVE, target, source });
    } else if (!is_signed) {
        assign(decoding, (struct effect){ OPERATION_AND, target, source,
                                          term_constant((int64_t)(ones(length) << to)) });
    }
}

static void bit_field(const struct decoding *decoding)
{
    unsigned bits = 8 * width(decoding), rotation = field(decoding, 21, 16) % bits,
             top = field(decoding, 15, 10) % bits;
    bool is_signed = !bit(decoding, 30);
    if (top == bits - 1)
        shift_by(decoding, is_signed ? OPERATION_SHIFT_RIGHT_SIGNED : OPERATION_SHIFT_RIGHT,
                 term_constant(rotation));
    else if (top + 1 == rotation)
        shift_by(decoding, OPERATION_SHIFT_LEFT, term_constant(bits - rotation));
    else if (top >= rotation)
        move_bits(decoding, is_signed, rotation, 0, top - rotation + 1);
    else
        move_bits(decoding, is_signed, 0, bits - rotation, top + 1);
}

static void multiply_add(const struct decoding *decoding)
{
    assign(decoding, (struct effect){ OPERATION_MULTIPLY, operand(decoding, RD), operand(decoding, RN),
                                      operand(decoding, RM), operand(decoding, RA) });
    say_registers(decoding, "madd", 4);
}

static void multiply_add_long(const struct decoding *decoding)
{
    unsigned option = bit(decoding, 23) ? 2 : 6, left = register_at(decoding, RN),
             right = register_at(decoding, RM);
    assign(decoding,
           (struct effect){ OPERATION_MULTIPLY, operand(decoding, RD), extended_register(left, option, 0),
                            extended_register(right, option, 0), operand(decoding, RA) });
    say_registers(decoding, bit(decoding, 23) ? "umaddl" : "smaddl", 1);
    aarch64_say(decoding, ", %w, %w, %x", left, right, register_at(decoding, RA));
}

/* csel, and cset, which is csinc of two zero registers. */
static void select_by_flags(const struct decoding *decoding)
{
    struct instruction *instruction = decoding->instruction;
    unsigned first = register_at(decoding, RN), second = register_at(decoding, RM);
    writes_destination(decoding);
    instruction->chooses = !bit(decoding, 10) && first != STACK_POINTER && second != STACK_POINTER;
    instruction->sets_boolean = bit(decoding, 10) && first == STACK_POINTER && second == STACK_POINTER;
    instruction->choices[0] = first;
    instruction->choices[1] = second;
}

const struct encoding aarch64_arithmetic_encodings[] = {
    { 0x1f000000, 0x10000000, form_address },
    { 0x1f800000, 0x11000000, add_immediate },
    { 0x1fc00000, 0x11800000, writes_destination_or_stack_pointer }, /* addg, subg */
    { 0xffe0fc00, 0x9ac01000, writes_destination_or_stack_pointer }, /* irg */
    { 0x1f800000, 0x12000000, logic_immediate },
    { 0x1f800000, 0x12800000, move_immediate },
    { 0x3f800000, 0x13000000, bit_field },
    { 0x7fe0ffe0, 0x2a0003e0, move_register },
    { 0x1f000000, 0x0a000000, logic_shifted },
    { 0x1f200000, 0x0b000000, add_shifted },
    { 0x1f200000, 0x0b200000, add_extended },
    { 0x7fe0f000, 0x1ac02000, shift_by_register },
    { 0x7fe08000, 0x1b000000, multiply_add },
    { 0xff608000, 0x9b200000, multiply_add_long },
    { 0x1fe00000, 0x1a400000, leaves_registers_alone }, /* conditional compares */
    { 0x7fe00800, 0x1a800000, select_by_flags },
    { 0, 0, writes_destination },
};
