#include "contention/buffers.h"

#include "base/bounds.h"

enum {
    MOST_STRIDE = 2 * MAX_LINE_SIZE,
    WORD = 8,        /* the likeliest size, where the sampler does not tell */
    RIVAL_PART = 10, /* writers that take turns meet only when the turn passes */
    SURE_COUNT = 3,  /* a Poisson count with this mean is 0 once in twenty times */
};

/* How often each byte of an element is read, and written. */
struct byte_uses {
    double bytes[2][MOST_STRIDE];
    double touches[2];
};

struct first_address {
    uint64_t key; /* an instruction */
    uint64_t address;
};

static uint64_t address_of(const struct evidence *evidence, const struct touch *touch)
{
    return evidence->lines.items[touch->line].address + touch->offset;
}

static void count_bytes(struct byte_uses *uses, const struct evidence *evidence, const struct visit *visits,
                        size_t count, uint64_t stride)
{
    for (const struct visit *visit = visits; visit < visits + count; visit++) {
        EACH_TOUCH(touch, visit) {
            uses->touches[visit->writes]++;
            uint64_t byte = address_of(evidence, touch) % stride;
            for (int left = touch->size ?: WORD; left; left--, byte = byte + 1 < stride ? byte + 1 : 0)
                uses->bytes[visit->writes][byte]++;
        }
    }
}

uint64_t buffers_stride(const struct evidence *evidence, const struct visit *visits, size_t count)
{
    CLEANUP(table_free) struct table firsts = { 0 };
    uint64_t stride = 0;
    for (const struct visit *visit = visits; visit < visits + count; visit++) {
        EACH_TOUCH(touch, visit) {
            uint64_t code = touch_code(evidence, touch), address = address_of(evidence, touch);
            struct first_address *first = TABLE_GET(&firsts, struct first_address, &code);
            first->address = first->address ?: address;
            for (uint64_t rest = MAX(address, first->address) - MIN(address, first->address), next; rest;
                 stride = rest, rest = next)
                next = stride % rest;
        }
    }
    return stride;
}

bool buffers_fields_are_apart(const struct evidence *evidence, const struct visit *visits, size_t count)
{
    uint64_t stride = buffers_stride(evidence, visits, count);
    if (!stride || stride > MOST_STRIDE)
        return false;
    struct byte_uses uses = { 0 };
    count_bytes(&uses, evidence, visits, count, stride);
    for (unsigned byte = 0; byte < stride; byte++)
        if (uses.bytes[0][byte] > 0 && uses.bytes[1][byte] > 0)
            return false;
    return uses.touches[0] > 0;
}

bool buffers_match(const struct evidence *evidence, const struct visit *visits, size_t count,
                   struct handovers handovers)
{
    struct byte_uses uses = { 0 };
    count_bytes(&uses, evidence, visits, count, evidence->line_size);
    double written = 0, read = 0, read_of_written = 0, common = 0;
    for (unsigned byte = 0; byte < evidence->line_size; byte++) {
        written += uses.bytes[1][byte] > 0;
        read += uses.bytes[0][byte];
        read_of_written += uses.bytes[1][byte] > 0 ? uses.bytes[0][byte] : 0;
        common += uses.bytes[0][byte] * uses.bytes[1][byte];
    }
    /* Objects of odd size cover a line too. But their readers meet the written bytes far less than by chance.
     */
    double chance = MIN(common / WORD / MAX(uses.touches[0] * uses.touches[1], 1), 1);
    double expected = chance * handovers.all / 2, seen = handovers.same_bytes / 2;
    bool apart = seen > 0 ? 4 * (seen + SURE_COUNT) < expected : expected > SURE_COUNT;
    return 2 * written >= evidence->line_size && 2 * read_of_written > read &&
           handovers.both_write * RIVAL_PART <= handovers.all && !apart;
}
