/* SPE packets in perf's words. */
#include "decode/spe/packet.h"

#include <inttypes.h>

enum {
    LATE_PREFETCH_BIT = 12, /* on Neoverse N1 alone */
};

static const char *const event_names[64] = {
    [0] = "EXCEPTION-GEN", [1] = "RETIRED",           [2] = "L1D-ACCESS",
    [3] = "L1D-REFILL",    [4] = "TLB-ACCESS",        [5] = "TLB-REFILL",
    [6] = "NOT-TAKEN",     [7] = "MISPRED",           [8] = "LLC-ACCESS",
    [9] = "LLC-REFILL",    [10] = "REMOTE-ACCESS",    [11] = "ALIGNMENT",
    [16] = "TXN",          [17] = "SVE-PARTIAL-PRED", [18] = "SVE-EMPTY-PRED",
    [19] = "L2D-ACCESS",   [20] = "L2D-MISS",         [21] = "HITM",
    [22] = "LFB",          [23] = "SNOOPED",          [24] = "STREAMING-SVE",
    [25] = "SMCU",
};

static unsigned vector_length(unsigned subclass)
{
    return 32U << (subclass >> 4 & 7);
}

static unsigned tile_size(unsigned subclass)
{
    return 128U << ((subclass >> 3 & 0xe) | (subclass >> 2 & 1));
}

/* An operation is described by every word whose `value` its subclass has under `mask`, in this order. */
static const struct operation_word {
    uint8_t class, mask, value;
    const char *word;
    bool names_subclass;
    unsigned (*number)(unsigned subclass);
} operation_words[] = {
    { SPE_CLASS_OTHER, 0x89, 0x08, "SVE-OTHER EVLEN", true, vector_length },
    { SPE_CLASS_OTHER, 0x8b, 0x0a, "FP" },
    { SPE_CLASS_OTHER, 0x8d, 0x0c, "PRED" },
    { SPE_CLASS_OTHER, 0x89, 0x88, "SME-OTHER ETS", true, tile_size },
    { SPE_CLASS_OTHER, 0x8b, 0x8a, "FP" },
    { SPE_CLASS_OTHER, 0x08, 0x00, "OTHER" },
    { SPE_CLASS_OTHER, 0x09, 0x09, "OTHER" },
    { SPE_CLASS_OTHER, 0xf8, 0x00, NULL, true },
    { SPE_CLASS_OTHER, 0xfc, 0x04, "ASE" },
    { SPE_CLASS_OTHER, 0xfa, 0x02, "FP" },
    { SPE_CLASS_OTHER, 0x01, 0x01, "COND-SELECT" },
    { SPE_CLASS_OTHER, 0x09, 0x00, "INSN-OTHER" },

    { SPE_CLASS_MEMORY, 0x01, 0x00, "LD" },
    { SPE_CLASS_MEMORY, 0x01, 0x01, "ST" },
    { SPE_CLASS_MEMORY, 0xfe, 0x00, "GP-REG", true },
    { SPE_CLASS_MEMORY, 0xfe, 0x04, "SIMD-FP", true },
    { SPE_CLASS_MEMORY, 0xfe, 0x10, "UNSPEC-REG", true },
    { SPE_CLASS_MEMORY, 0xfe, 0x14, "MTE-TAG", true },
    { SPE_CLASS_MEMORY, 0xfe, 0x20, "MEMCPY", true },
    { SPE_CLASS_MEMORY, 0xff, 0x25, "MEMSET", true },
    { SPE_CLASS_MEMORY, 0xfe, 0x30, "NV-SYSREG", true },
    { SPE_CLASS_MEMORY, 0xe2, 0x02, NULL, true },
    { SPE_CLASS_MEMORY, 0xe6, 0x06, "AT" },
    { SPE_CLASS_MEMORY, 0xea, 0x0a, "EXCL" },
    { SPE_CLASS_MEMORY, 0xf2, 0x12, "AR" },
    { SPE_CLASS_MEMORY, 0x0a, 0x08, "SVE-SME-REG EVLEN", true, vector_length },
    { SPE_CLASS_MEMORY, 0x0e, 0x0c, "PRED" },
    { SPE_CLASS_MEMORY, 0x8a, 0x88, "SG" },
    { SPE_CLASS_MEMORY, 0xfa, 0x40, "GCS", true },
    { SPE_CLASS_MEMORY, 0xfe, 0x44, "COMM" },

    { SPE_CLASS_BRANCH, 0x00, 0x00, "B" },
    { SPE_CLASS_BRANCH, 0xe0, 0x00, NULL, true },
    { SPE_CLASS_BRANCH, 0x01, 0x01, "COND" },
    { SPE_CLASS_BRANCH, 0x02, 0x02, "IND" },
    { SPE_CLASS_BRANCH, 0x04, 0x04, "GCS" },
    { SPE_CLASS_BRANCH, 0x18, 0x08, "CR-BL" },
    { SPE_CLASS_BRANCH, 0x18, 0x10, "CR-RET" },
    { SPE_CLASS_BRANCH, 0x18, 0x18, "CR-NON-BL-RET" },
};

static void describe_operation(const struct spe_packet *packet, struct text *text)
{
    unsigned subclass = packet->payload;
    const char *space = "";
    bool known = false;
    for (size_t i = 0; i < ARRAY_SIZE(operation_words); i++) {
        const struct operation_word *row = &operation_words[i];
        if (row->class != packet->index || (subclass & row->mask) != row->value)
            continue;
        known |= row->names_subclass;
        if (row->word) {
            text_printf(text, "%s%s", space, row->word);
            space = " ";
        }
        if (row->number)
            text_printf(text, " %u", row->number(subclass));
    }
    if (packet->index > SPE_CLASS_BRANCH)
        text_printf(text, "OP-TYPE 0x%x (%u)", subclass, packet->index);
    else if (!known)
        text_printf(text, " UNKNOWN:0x%x", subclass);
}

static void describe_events(uint64_t events, uint64_t midr, struct text *text)
{
    text_printf(text, "EV");
    for (unsigned bit = 0; bit < 64; bit++) {
        if (events >> bit & 1 && event_names[bit]) {
            text_printf(text, " %s", event_names[bit]);
            events ^= UINT64_C(1) << bit;
        }
    }
    if (events >> LATE_PREFETCH_BIT & 1 && spe_core_of(midr) == SPE_CORE(0x41, 0xd0c)) {
        text_printf(text, " LATE-PREFETCH");
        events ^= UINT64_C(1) << LATE_PREFETCH_BIT;
    }
    for (const char *before = " IMPDEF:"; events; before = ",", events &= events - 1)
        text_printf(text, "%s%d", before, __builtin_ctzll(events));
}

static void describe_address(const struct spe_packet *packet, struct text *text)
{
    static const char *const names[] = { "PC", "TGT", "VA", "PA", "PBT" };
    uint64_t address = packet->payload & SPE_ADDRESS_MASK;
    unsigned top = packet->payload >> 56;
    if (packet->index >= ARRAY_SIZE(names))
        text_printf(text, "ADDR 0x%" PRIx64 " (%u)", packet->payload, packet->index);
    else if (packet->index == SPE_ADDRESS_VIRTUAL)
        text_printf(text, "VA 0x%" PRIx64, packet->payload);
    else if (packet->index == SPE_ADDRESS_PHYSICAL)
        text_printf(text, "PA 0x%" PRIx64 " ns=%u ch=%u pat=%x", address, top >> 7, top >> 6 & 1, top & 0xf);
    else
        text_printf(text, "%s 0x%" PRIx64 " el%u ns=%u", names[packet->index], address, top >> 5 & 3,
                    top >> 7);
}

static void describe_counter(const struct spe_packet *packet, struct text *text)
{
    static const char *const names[] = { "TOT", "ISSUE", "XLAT" };
    if (packet->index < ARRAY_SIZE(names))
        text_printf(text, "LAT %" PRIu64 " %s", packet->payload, names[packet->index]);
    else
        text_printf(text, "LAT %" PRIu64 " (%u)", packet->payload, packet->index);
}

void spe_packet_describe(const struct spe_packet *packet, uint64_t midr, struct text *text)
{
    switch ((enum spe_packet_type)packet->type) {
    case SPE_BAD:
    case SPE_CUT:
        text_printf(text, "Bad packet!");
        break;
    case SPE_PADDING:
        text_printf(text, "PAD");
        break;
    case SPE_END:
        text_printf(text, "END");
        break;
    case SPE_TIMESTAMP:
        text_printf(text, "TS %" PRId64, (int64_t)packet->payload);
        break;
    case SPE_ADDRESS:
        describe_address(packet, text);
        break;
    case SPE_COUNTER:
        describe_counter(packet, text);
        break;
    case SPE_CONTEXT:
        text_printf(text, "CONTEXT 0x%" PRIx64 " el%u", packet->payload, packet->index + 1U);
        break;
    case SPE_OPERATION:
        describe_operation(packet, text);
        break;
    case SPE_EVENTS:
        describe_events(packet->payload, midr, text);
        break;
    case SPE_SOURCE:
        text_printf(text, "DATA-SOURCE %" PRId64, (int64_t)packet->payload);
        break;
    }
}
