/* AArch64: the top of the decoder, control flow, and the other instructions that can write a general
 * register. */
#include "isa/aarch64.h"

#include "base/cursor.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LENGTH = 4
};

const char *const aarch64_extensions[8] = { "uxtb", "uxth", "uxtw", "uxtx", "sxtb", "sxth", "sxtw", "sxtx" };

static void say_register(char *at, size_t room, bool wide, unsigned number, bool may_be_stack_pointer)
{
    if (number != STACK_POINTER)
        snprintf(at, room, "%c%u", wide ? 'x' : 'w', number);
    else
        snprintf(at, room, "%s", may_be_stack_pointer ? (wide ? "sp" : "wsp") : (wide ? "xzr" : "wzr"));
}

void aarch64_say(const struct decoding *decoding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (; decoding->text && *format; format++) {
        size_t length = strlen(decoding->text), room = ISA_TEXT_SIZE - length;
        char *at = decoding->text + length;
        if (*format != '%') {
            snprintf(at, room, "%c", *format);
        } else if (*++format == 's') {
            snprintf(at, room, "%s", va_arg(arguments, const char *));
        } else if (*format == 'd' || *format == 'a') {
            snprintf(at, room, *format == 'd' ? "%" PRId64 : "0x%" PRIx64, va_arg(arguments, int64_t));
        } else {
            bool wide = *format == 'r' || *format == 'R' ? va_arg(arguments, int) : *format != 'w';
            say_register(at, room, wide, va_arg(arguments, unsigned), *format == 'X' || *format == 'R');
        }
    }
    va_end(arguments);
}

static void set_flow(const struct decoding *decoding, enum flow flow)
{
    struct instruction *instruction = decoding->instruction;
    instruction->flow = flow;
    if (flow == FLOW_CALL)
        add_move(instruction, term_register(LINK_REGISTER, 8), term_address(instruction->address + LENGTH));
}

static void set_target(const struct decoding *decoding, enum flow flow, int64_t words)
{
    struct instruction *instruction = decoding->instruction;
    set_flow(decoding, flow);
    instruction->has_target = true;
    instruction->target = instruction->address + words * LENGTH;
    aarch64_say(decoding, "%a", instruction->target);
}

static void jump(const struct decoding *decoding)
{
    aarch64_say(decoding, bit(decoding, 31) ? "bl " : "b ");
    set_target(decoding, bit(decoding, 31) ? FLOW_CALL : FLOW_JUMP, signed_field(decoding, 25, 0));
}

static void branch_on_flags(const struct decoding *decoding)
{
    static const char names[][3] = { "eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc",
                                     "hi", "ls", "ge", "lt", "gt", "le", "al", "nv" };
    static const uint8_t conditions[] = {
        CONDITION_EQUAL,    CONDITION_NOT_EQUAL,    CONDITION_NOT_BELOW, CONDITION_BELOW,
        CONDITION_NEGATIVE, CONDITION_NOT_NEGATIVE, CONDITION_OVERFLOW,  CONDITION_NO_OVERFLOW,
        CONDITION_ABOVE,    CONDITION_NOT_ABOVE,    CONDITION_NOT_LESS,  CONDITION_LESS,
        CONDITION_GREATER,  CONDITION_NOT_GREATER,  CONDITION_OTHER,     CONDITION_OTHER,
    };
    decoding->instruction->condition = conditions[field(decoding, 3, 0)];
    aarch64_say(decoding, "b.%s ", names[field(decoding, 3, 0)]);
    set_target(decoding, FLOW_BRANCH, signed_field(decoding, 23, 5));
}

static void test_bits(const struct decoding *decoding, uint64_t mask)
{
    unsigned size = bit(decoding, 31) ? 8 : 4;
    decoding->instruction->condition = bit(decoding, 24) ? CONDITION_NOT_EQUAL : CONDITION_EQUAL;
    decoding->instruction->comparison =
        (struct flag_comparison){ OPERATION_AND, size, register_or_zero(register_at(decoding, RD), size),
                                  term_constant((int64_t)mask) };
}

static void branch_on_zero(const struct decoding *decoding)
{
    test_bits(decoding, UINT64_MAX);
    aarch64_say(decoding, "%s %r, ", bit(decoding, 24) ? "cbnz" : "cbz", bit(decoding, 31),
                register_at(decoding, RD));
    set_target(decoding, FLOW_BRANCH, signed_field(decoding, 23, 5));
}

static void branch_on_bit(const struct decoding *decoding)
{
    unsigned position = bit(decoding, 31) << 5 | field(decoding, 23, 19);
    test_bits(decoding, UINT64_C(1) << position);
    aarch64_say(decoding, "%s %r, #%d, ", bit(decoding, 24) ? "tbnz" : "tbz", bit(decoding, 31),
                register_at(decoding, RD), (int64_t)position);
    set_target(decoding, FLOW_BRANCH, signed_field(decoding, 18, 5));
}

/* With or without pointer authentication. */
static void jump_to_register(const struct decoding *decoding)
{
    static const struct {
        enum flow flow;
        const char *format;
    } kinds[] = {
        { FLOW_JUMP, "br %x" }, { FLOW_CALL, "blr %x" }, { FLOW_RETURN, "ret" }, { FLOW_STOP, "eret" }
    };
    unsigned kind = MIN(field(decoding, 23, 21), 3);
    set_flow(decoding, kinds[kind].flow);
    aarch64_say(decoding, kinds[kind].format, register_at(decoding, RN));
}

static void system_call(const struct decoding *decoding)
{
    set_flow(decoding, FLOW_SYSTEM);
    spoil(decoding, 0);
    aarch64_say(decoding, "svc #%d", (int64_t)field(decoding, 20, 5));
}

static void trap(const struct decoding *decoding)
{
    set_flow(decoding, FLOW_STOP);
    decoding->instruction->is_padding = !decoding->word;
}

static void no_operation(const struct decoding *decoding)
{
    decoding->instruction->is_padding = true;
    aarch64_say(decoding, "nop");
}

static void barrier(const struct decoding *decoding)
{
    decoding->instruction->is_fence = field(decoding, 9, 8) != 1; /* unless it orders only loads */
    aarch64_say(decoding, field(decoding, 5, 5) ? "dmb #%d" : "dsb #%d", (int64_t)field(decoding, 11, 8));
}

/* Those for pointer authentication change x17 or the link register. */
static void hint(const struct decoding *decoding)
{
    unsigned number = field(decoding, 11, 5);
    decoding->instruction->signs_link = number >> 2 == 6;       /* paciaz, paciasp, pacibz, pacibsp */
    decoding->instruction->pauses = number == 1 || number == 2; /* yield, wfe */
    if (number == 7 || number >> 3 == 3)
        spoil(decoding, LINK_REGISTER);
    else if (number >> 3 == 1)
        spoil(decoding, 17);
    aarch64_say(decoding, "hint #%d", (int64_t)number);
}

static void reads_task(const struct decoding *decoding)
{
    writes_destination(decoding);
    decoding->instruction->reads_task = true;
}

static void zero_block(const struct decoding *decoding)
{
    struct instruction *instruction = decoding->instruction;
    instruction->memory[instruction->memory_count++] =
        (struct memory_operand){ .base = register_at(decoding, RD), .use = MEMORY_WRITE };
    aarch64_say(decoding, "dc zva, %x", register_at(decoding, RD));
}

static void decode_by(const struct encoding *encoding, const struct decoding *decoding)
{
    while ((decoding->word & encoding->mask) != encoding->bits)
        encoding++;
    encoding->decode(decoding);
}

static void memory(const struct decoding *decoding)
{
    decode_by(aarch64_memory_encodings, decoding);
}

static void arithmetic(const struct decoding *decoding)
{
    decode_by(aarch64_arithmetic_encodings, decoding);
}

static const struct encoding encodings[] = {
    { 0x0a000000, 0x08000000, memory },
    { 0x9e000000, 0x84000000, memory }, /* of SVE */
    { 0xfe800000, 0xa0000000, memory }, /* of SME: several vectors */
    { 0xfe000000, 0xe0000000, memory }, /* of SME: tiles */
    { 0x1c000000, 0x10000000, arithmetic },
    { 0x0e000000, 0x0a000000, arithmetic },
    { 0x7c000000, 0x14000000, jump },
    { 0xff000000, 0x54000000, branch_on_flags },
    { 0x7e000000, 0x34000000, branch_on_zero },
    { 0x7e000000, 0x36000000, branch_on_bit },
    { 0xfe000000, 0xd6000000, jump_to_register },
    { 0xffe0001f, 0xd4000001, system_call },
    { 0xff000000, 0xd4000000, trap },
    { 0xffff0000, 0x00000000, trap },
    { 0xffffffff, 0xd503201f, no_operation },
    { 0xfffff01f, 0xd503201f, hint },
    { 0xfffff0df, 0xd503309f, barrier },
    { 0xffffffe0, 0xd50b7420, zero_block },
    { 0xffffffe0, 0xd5384100, reads_task },                          /* mrs from sp_el0 */
    { 0xffe00000, 0xd5200000, writes_destination },                  /* mrs */
    { 0x5f26fc00, 0x1e220000, leaves_registers_alone },              /* scvtf, ucvtf */
    { 0x5f27fc00, 0x1e270000, leaves_registers_alone },              /* fmov to a vector */
    { 0x5f20fc00, 0x1e200000, writes_destination },                  /* fcvt to an integer, fmov */
    { 0x5f260000, 0x1e000000, writes_destination },                  /* fcvtz to fixed point */
    { 0xbfe0ec00, 0x0e002c00, writes_destination },                  /* smov, umov */
    { 0xff20c000, 0x0420c000, writes_destination },                  /* SVE element counts */
    { 0xff20f000, 0x04205000, writes_destination_or_stack_pointer }, /* addvl, addpl, rdvl */
    { 0xff2ee000, 0x0520a000, writes_destination },                  /* lasta, clasta and their like */
    { 0xff30c000, 0x25208000, writes_destination },                  /* SVE predicate counts */
    { 0, 0, leaves_registers_alone },
};

static bool decode_word(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *instruction,
                        char *text)
{
    if (size < LENGTH || address % LENGTH)
        return false;
    *instruction = (struct instruction){ .address = address, .length = LENGTH, .condition = CONDITION_OTHER };
    decode_by(encodings, &(struct decoding){ load_u32(bytes, HOST_IS_BIG_ENDIAN), instruction, text });
    instruction->is_fence |= instruction->memory[0].use == (MEMORY_READ | MEMORY_WRITE | MEMORY_ATOMIC);
    return true;
}

static bool decode(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *instruction)
{
    return decode_word(bytes, size, address, instruction, NULL);
}

/* What has no bearing on addresses is shown as a number. */
static size_t format(const uint8_t *bytes, size_t size, uint64_t address, char text[ISA_TEXT_SIZE])
{
    struct instruction instruction;
    *text = '\0';
    if (!decode_word(bytes, size, address, &instruction, text))
        return 0;
    if (!*text)
        snprintf(text, ISA_TEXT_SIZE, ".inst 0x%08" PRIx32, load_u32(bytes, HOST_IS_BIG_ENDIAN));
    return LENGTH;
}

const struct isa isa_aarch64 = {
    .register_count = 32,
    .stack_pointer = STACK_POINTER,
    .frame_pointer = 29,
    .link_register = LINK_REGISTER,
    .repeat_counter = ISA_NO_REGISTER,
    .result_register = 0,
    .arguments = { 0, 1, 2, 3, 4, 5 },
    .call_clobbers = 0x7ffff | 1 << LINK_REGISTER,
    .perf_registers = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                        16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31 },
    .perf_flags = ISA_NO_REGISTER,
    .perf_pc = 32,
    .alignment = LENGTH,
    .code_address_mask = (UINT64_C(1) << 48) - 1,
    .data_address_mask = (UINT64_C(1) << 56) - 1,
    .decode = decode,
    .format = format,
};
