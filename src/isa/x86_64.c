#include "isa/build.h"

#include <Zydis/Zydis.h>

enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    R10,
    R11,
    REGISTER_COUNT = 16
};

struct decoded {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool run_zydis(const uint8_t *bytes, size_t size, struct decoded *decoded)
{
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, bytes, size, &decoded->info)))
        return false;
    return !decoded->info.operand_count ||
           ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &decoded->info, decoded->operands,
                                                   decoded->info.operand_count));
}

/* The general register that `reg` is, or is a part of. */
static unsigned register_number(ZydisRegister reg)
{
    static const uint8_t by_encoding[] = { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI };
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return ISA_NO_REGISTER;
    unsigned encoding = whole - ZYDIS_REGISTER_RAX;
    return encoding < ARRAY_SIZE(by_encoding) ? by_encoding[encoding] : encoding;
}

static struct memory_operand address_of(const ZydisDecodedOperand *operand,
                                        const struct instruction *instruction)
{
    struct memory_operand memory = {
        .base = register_number(operand->mem.base),
        .displacement = operand->mem.disp.value,
        .pc_relative = operand->mem.base == ZYDIS_REGISTER_RIP,
    };
    if (memory.pc_relative)
        memory.displacement = (int64_t)(instruction->address + instruction->length + memory.displacement);
    unsigned index = register_number(operand->mem.index);
    if (index != ISA_NO_REGISTER) {
        memory.index = term_register(index, 8);
        memory.index.shift = operand->mem.scale ? __builtin_ctz(operand->mem.scale) : 0;
    }
    return memory;
}

static bool only_names_memory(const ZydisDecodedInstruction *info)
{
    switch (info->meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
    case ZYDIS_CATEGORY_CLFLUSHOPT:
    case ZYDIS_CATEGORY_CLWB:
    case ZYDIS_CATEGORY_CLDEMOTE:
    case ZYDIS_CATEGORY_MPX:
        return true;
    default:
        return info->mnemonic == ZYDIS_MNEMONIC_CLFLUSH;
    }
}

static bool address_is_knowable(const struct decoded *decoded, const ZydisDecodedOperand *operand)
{
    if (operand->mem.type != ZYDIS_MEMOP_TYPE_MEM || decoded->info.address_width != 64 ||
        operand->mem.segment == ZYDIS_REGISTER_GS)
        return false;
    switch (decoded->info.mnemonic) {
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_BTC:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
        /* A bit number in a register reaches past the operand. */
        return decoded->operands[1].type != ZYDIS_OPERAND_TYPE_REGISTER;
    case ZYDIS_MNEMONIC_XLAT:
    case ZYDIS_MNEMONIC_ENTER:
        return false;
    default:
        return true;
    }
}

static bool size_is_fixed(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_MASKMOVQ:
    case ZYDIS_MNEMONIC_MASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
        return false;
    default:
        return info->avx.mask.reg <= ZYDIS_REGISTER_K0 && info->meta.category != ZYDIS_CATEGORY_XSAVE &&
               info->meta.category != ZYDIS_CATEGORY_XSAVEOPT;
    }
}

static void add_memory(const struct decoded *decoded, const ZydisDecodedOperand *operand,
                       struct instruction *instruction)
{
    const ZydisDecodedInstruction *info = &decoded->info;
    struct memory_operand memory = address_of(operand, instruction);
    memory.use = (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? MEMORY_READ : 0) |
                 (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? MEMORY_WRITE : 0);
    if (!memory.use || instruction->memory_count == ISA_MAX_MEMORY)
        return;
    if (info->attributes & ZYDIS_ATTRIB_HAS_LOCK || info->mnemonic == ZYDIS_MNEMONIC_XCHG)
        memory.use = MEMORY_READ | MEMORY_WRITE | MEMORY_ATOMIC;
    memory.size = size_is_fixed(info) ? operand->size / 8 : 0;
    bool is_knowable = address_is_knowable(decoded, operand);
    memory.thread_relative = is_knowable && operand->mem.segment == ZYDIS_REGISTER_FS;
    memory.per_cpu = operand->mem.segment == ZYDIS_REGISTER_GS;
    memory.unknowable = !is_knowable || memory.thread_relative;
    instruction->is_fence |= (memory.use & MEMORY_ATOMIC) != 0;
    instruction->swaps |= memory.use & MEMORY_ATOMIC &&
                          (info->mnemonic == ZYDIS_MNEMONIC_XCHG ||
                           info->mnemonic == ZYDIS_MNEMONIC_CMPXCHG || info->mnemonic == ZYDIS_MNEMONIC_BTS);

    /* A push writes below the stack pointer, and a pop addresses its target after it has moved it. */
    bool implicit = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
    if (memory.base == RSP && memory.use == MEMORY_WRITE && implicit)
        memory.displacement -= memory.size;
    else if (memory.base == RSP && info->mnemonic == ZYDIS_MNEMONIC_POP && !implicit)
        memory.displacement += memory.size;
    instruction->memory[instruction->memory_count++] = memory;
}

static void read_operands(const struct decoded *decoded, struct instruction *instruction)
{
    for (unsigned i = 0; i < decoded->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
                continue;
            instruction->written |= register_bit(register_number(operand->reg.value));
            instruction->writes_flags |= ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_FLAGS;
        } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            if (operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN && !only_names_memory(&decoded->info))
                add_memory(decoded, operand, instruction);
            if (decoded->info.meta.category == ZYDIS_CATEGORY_STRINGOP)
                instruction->written |= register_bit(register_number(operand->mem.base));
        } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative) {
            instruction->has_target = true;
            instruction->target = instruction->address + instruction->length + operand->imm.value.u;
        }
    }
}

static enum condition condition_of(const ZydisDecodedInstruction *info)
{
    static const uint8_t by_opcode[] = {
        CONDITION_OVERFLOW, CONDITION_NO_OVERFLOW,  CONDITION_BELOW,       CONDITION_NOT_BELOW,
        CONDITION_EQUAL,    CONDITION_NOT_EQUAL,    CONDITION_NOT_ABOVE,   CONDITION_ABOVE,
        CONDITION_NEGATIVE, CONDITION_NOT_NEGATIVE, CONDITION_OTHER,       CONDITION_OTHER,
        CONDITION_LESS,     CONDITION_NOT_LESS,     CONDITION_NOT_GREATER, CONDITION_GREATER,
    };
    unsigned row = info->opcode >> 4;
    return row == 0x7 || row == 0x8 ? by_opcode[info->opcode & 0xf] : CONDITION_OTHER;
}

static enum flow flow_of(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return FLOW_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
        return FLOW_SYSTEM;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_SYSRET:
        return FLOW_STOP;
    case ZYDIS_MNEMONIC_XEND:
        return FLOW_NEXT;
    default:
        return info->meta.category == ZYDIS_CATEGORY_COND_BR ? FLOW_BRANCH : FLOW_NEXT;
    }
}

/* TERM_NONE for what no term can say, such as a vector or `ah`. */
static struct term term_of(const struct decoded *decoded, unsigned index)
{
    const ZydisDecodedOperand *operand = &decoded->operands[index];
    if (index >= decoded->info.operand_count || operand->size > 64)
        return (struct term){ 0 };
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return term_constant(operand->imm.value.s);
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return term_memory(0, 0, operand->size / 8);
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        (operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH))
        return (struct term){ 0 };
    unsigned number = register_number(operand->reg.value);
    return number == ISA_NO_REGISTER ? (struct term){ 0 } : term_register(number, operand->size / 8);
}

/* Adds the effect if its terms could be said. A write of 8 or 16 bits keeps the rest of its register. */
static void compute(struct instruction *instruction, enum operation operation, struct term target,
                    struct term left, struct term right)
{
    bool is_whole = target.kind == TERM_MEMORY || (target.kind == TERM_REGISTER && target.size >= 4);
    if (is_whole && left.kind && (right.kind || operation == OPERATION_MOVE))
        add_effect(instruction, (struct effect){ operation, target, left, right });
}

static void move(struct instruction *instruction, struct term target, struct term source)
{
    compute(instruction, OPERATION_MOVE, target, source, (struct term){ 0 });
}

static bool same_register(struct term a, struct term b)
{
    return a.kind == TERM_REGISTER && b.kind == TERM_REGISTER && a.number == b.number;
}

static void add_lea(const struct decoded *decoded, struct term target, struct instruction *instruction)
{
    if (target.size < 4 || decoded->info.address_width != 64)
        return;
    struct memory_operand sum = address_of(&decoded->operands[1], instruction);
    struct term base = sum.base == ISA_NO_REGISTER ? (struct term){ 0 } : term_register(sum.base, 8);
    struct term constant = term_constant(sum.displacement);
    if (sum.pc_relative)
        add_move(instruction, target, term_address(sum.displacement));
    else if (base.kind && sum.index.kind)
        add_effect(instruction, (struct effect){ OPERATION_ADD, target, base, sum.index, constant });
    else
        compute(instruction, OPERATION_ADD, target, base.kind ? base : sum.index, constant);
}

static void add_stack_effects(const struct decoded *decoded, struct instruction *instruction)
{
    if (decoded->info.operand_width != 64 || decoded->info.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return;
    struct term named = term_of(decoded, 0), slot = term_memory(instruction->memory_count - 1, 0, 8);
    switch (decoded->info.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        named = term_address(instruction->address + instruction->length);
        /* fall through */
    case ZYDIS_MNEMONIC_PUSH:
        add_step(instruction, RSP, -8);
        move(instruction, slot, named);
        break;
    case ZYDIS_MNEMONIC_POP:
        if (!same_register(named, term_register(RSP, 8)))
            add_step(instruction, RSP, 8);
        move(instruction, named, slot);
        break;
    case ZYDIS_MNEMONIC_RET:
        add_step(instruction, RSP, 8 + (named.kind == TERM_CONSTANT ? named.value : 0));
        break;
    default:
        compute(instruction, OPERATION_ADD, term_register(RSP, 8), term_register(RBP, 8), term_constant(8));
        move(instruction, term_register(RBP, 8), slot);
    }
}

/* Of the instructions of the form `first = first OPERATION second`; else OPERATION_MOVE. */
static enum operation operation_of(ZydisMnemonic mnemonic)
{
    static const struct {
        ZydisMnemonic mnemonic;
        enum operation operation;
    } rows[] = {
        { ZYDIS_MNEMONIC_ADD, OPERATION_ADD },
        { ZYDIS_MNEMONIC_SUB, OPERATION_SUBTRACT },
        { ZYDIS_MNEMONIC_IMUL, OPERATION_MULTIPLY },
        { ZYDIS_MNEMONIC_AND, OPERATION_AND },
        { ZYDIS_MNEMONIC_OR, OPERATION_OR },
        { ZYDIS_MNEMONIC_XOR, OPERATION_XOR },
        { ZYDIS_MNEMONIC_SHL, OPERATION_SHIFT_LEFT },
        { ZYDIS_MNEMONIC_SHLX, OPERATION_SHIFT_LEFT },
        { ZYDIS_MNEMONIC_SHR, OPERATION_SHIFT_RIGHT },
        { ZYDIS_MNEMONIC_SHRX, OPERATION_SHIFT_RIGHT },
        { ZYDIS_MNEMONIC_SAR, OPERATION_SHIFT_RIGHT_SIGNED },
        { ZYDIS_MNEMONIC_SARX, OPERATION_SHIFT_RIGHT_SIGNED },
    };
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        if (rows[i].mnemonic == mnemonic)
            return rows[i].operation;
    return OPERATION_MOVE;
}

static void add_arithmetic(const struct decoded *decoded, struct instruction *instruction)
{
    enum operation operation = operation_of(decoded->info.mnemonic);
    unsigned named = decoded->info.operand_count_visible;
    if (operation == OPERATION_MOVE || named < 2)
        return;
    struct term target = term_of(decoded, 0);
    struct term left = term_of(decoded, named - 2), right = term_of(decoded, named - 1);
    if ((operation == OPERATION_XOR || operation == OPERATION_SUBTRACT) && same_register(left, right))
        move(instruction, target, term_constant(0));
    else
        compute(instruction, operation, target, left, right);
}

static void add_effects(const struct decoded *decoded, struct instruction *instruction)
{
    struct term first = term_of(decoded, 0), second = term_of(decoded, 1);
    switch (decoded->info.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
        move(instruction, first, second);
        break;
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
        move(instruction, first, term_signed(second));
        break;
    case ZYDIS_MNEMONIC_CDQE:
        move(instruction, term_register(RAX, 8), term_signed(term_register(RAX, 4)));
        break;
    case ZYDIS_MNEMONIC_LEA:
        add_lea(decoded, first, instruction);
        break;
    case ZYDIS_MNEMONIC_INC:
        compute(instruction, OPERATION_ADD, first, first, term_constant(1));
        break;
    case ZYDIS_MNEMONIC_DEC:
        compute(instruction, OPERATION_SUBTRACT, first, first, term_constant(1));
        break;
    case ZYDIS_MNEMONIC_NEG:
        compute(instruction, OPERATION_SUBTRACT, first, term_constant(0), first);
        break;
    case ZYDIS_MNEMONIC_NOT:
        compute(instruction, OPERATION_XOR, first, first, term_constant(-1));
        break;
    case ZYDIS_MNEMONIC_XCHG:
        move(instruction, first, second);
        if (!same_register(first, second))
            move(instruction, second, first);
        break;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_LEAVE:
        add_stack_effects(decoded, instruction);
        break;
    default:
        add_arithmetic(decoded, instruction);
    }
}

static struct flag_comparison comparison_of(const struct decoded *decoded)
{
    ZydisMnemonic mnemonic = decoded->info.mnemonic;
    bool subtracts = mnemonic == ZYDIS_MNEMONIC_CMP || mnemonic == ZYDIS_MNEMONIC_SUB;
    if (!subtracts && mnemonic != ZYDIS_MNEMONIC_TEST && mnemonic != ZYDIS_MNEMONIC_AND)
        return (struct flag_comparison){ 0 };
    struct term left = term_of(decoded, 0), right = term_of(decoded, 1);
    return (struct flag_comparison){ subtracts ? OPERATION_SUBTRACT : OPERATION_AND,
                                     right.kind ? left.size : 0, left, right };
}

static void note_choice(const struct decoded *decoded, struct instruction *instruction)
{
    ZydisInstructionCategory category = decoded->info.meta.category;
    if ((category != ZYDIS_CATEGORY_SETCC && category != ZYDIS_CATEGORY_CMOV) || instruction->memory_count)
        return;
    struct term target = term_of(decoded, 0);
    instruction->sets_boolean = category == ZYDIS_CATEGORY_SETCC && target.kind;
    instruction->chooses = category == ZYDIS_CATEGORY_CMOV && target.size >= 4;
    instruction->choices[0] = target.number;
    instruction->choices[1] = term_of(decoded, 1).number;
}

static bool decode(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *instruction)
{
    struct decoded decoded;
    if (!run_zydis(bytes, size, &decoded))
        return false;
    const ZydisDecodedInstruction *info = &decoded.info;
    *instruction = (struct instruction){
        .address = address,
        .length = info->length,
        .flow = flow_of(info),
        .condition = condition_of(info),
        .comparison = comparison_of(&decoded),
        .is_fence = info->mnemonic == ZYDIS_MNEMONIC_MFENCE || info->mnemonic == ZYDIS_MNEMONIC_SFENCE,
        .is_padding = info->mnemonic == ZYDIS_MNEMONIC_NOP || info->mnemonic == ZYDIS_MNEMONIC_INT3,
        .pauses = info->mnemonic == ZYDIS_MNEMONIC_PAUSE,
        .repeats = info->meta.category == ZYDIS_CATEGORY_STRINGOP &&
                   info->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE),
    };
    read_operands(&decoded, instruction);
    add_effects(&decoded, instruction);
    note_choice(&decoded, instruction);
    if (instruction->flow == FLOW_SYSTEM)
        instruction->written |= register_bit(RAX) | register_bit(RCX) | register_bit(R11);
    return true;
}

static size_t format(const uint8_t *bytes, size_t size, uint64_t address, char text[ISA_TEXT_SIZE])
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } style[] = {
        { ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE },
        { ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
        { ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
        { ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
    };
    struct decoded decoded;
    if (!run_zydis(bytes, size, &decoded))
        return 0;
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
    for (size_t i = 0; i < ARRAY_SIZE(style); i++)
        ZydisFormatterSetProperty(&formatter, style[i].property, style[i].value);
    ZyanStatus status = ZydisFormatterFormatInstruction(&formatter, &decoded.info, decoded.operands,
                                                        decoded.info.operand_count_visible, text,
                                                        ISA_TEXT_SIZE, address, NULL);
    return ZYAN_SUCCESS(status) ? decoded.info.length : 0;
}

static uint32_t read_flags(uint64_t word)
{
    return conditions_met(word & ZYDIS_CPUFLAG_ZF, word & ZYDIS_CPUFLAG_CF, word & ZYDIS_CPUFLAG_SF,
                          word & ZYDIS_CPUFLAG_OF);
}

const struct isa isa_x86_64 = {
    .register_count = REGISTER_COUNT,
    .stack_pointer = RSP,
    .frame_pointer = RBP,
    .link_register = ISA_NO_REGISTER,
    .repeat_counter = RCX,
    .result_register = RAX,
    .arguments = { RDI, RSI, RDX, RCX, 8, 9 },
    .call_clobbers = 1 << RAX | 1 << RDX | 1 << RCX | 1 << RSI | 1 << RDI | 0xf << R8,
    .perf_registers = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23 },
    .perf_flags = 9,
    .perf_pc = 8,
    .alignment = 1,
    .code_address_mask = UINT64_MAX,
    .data_address_mask = UINT64_MAX,
    .decode = decode,
    .format = format,
    .read_flags = read_flags,
};
