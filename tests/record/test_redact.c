#include "decode/timer/solve.h"
#include "record/mapped_file.h"
#include "record/redact.h"
#include "support/unit.h"

#include <sys/mman.h>

#define LOW_REDACTED(high) ((uint64_t)(high) << 32 | REDACTED_HALF)
#define HIGH_REDACTED(low) ((uint64_t)REDACTED_HALF << 32 | (low))

static void map(struct redactor *redactor, uint64_t start, uint64_t size)
{
    struct mmap2_body body = { .start = start, .size = size, .protection = PROT_READ };
    redactor_see_mapping(redactor, cursor_over(&body, sizeof body, false));
}

/* Redacts one register, and a stack of three words of which two are filled. */
static void redact(uint64_t *in_register, uint64_t *stack)
{
    CLEANUP(redactor_free) struct redactor redactor = { 0 };
    map(&redactor, 0xffff80000000, 0x100000);
    map(&redactor, 0x556141000000, 0x1000);
    map(&redactor, 0x7f0000000, 0x10000000);      /* a JVM's heap */
    map(&redactor, 0x2008fff7000, 0xdfff0001000); /* AddressSanitizer's shadow */
    map(&redactor, 0x556140000000, 0x3000000);
    map(&redactor, 0x30000000, 0x1000); /* the heap of a program that is not position-independent */
    uint64_t copy[] = { 24, stack[0], stack[1], stack[2] };
    struct sample sample = { .user_regs = (uint8_t *)in_register,
                             .user_stack = (uint8_t *)&copy[1],
                             .user_stack_size = 16 };
    redactor_apply(&redactor, &(struct event){ .attr.sample_regs_user = 1 }, &sample);
    memcpy(stack, &copy[1], 24);
}

static void addresses_and_indexes_stay(void **state)
{
    static const uint64_t values[] = {
        0,
        0x246,              /* flags */
        202,                /* the number of futex */
        0x189,              /* FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME */
        (uint64_t)-38,      /* -ENOSYS, during a system call */
        100000000,          /* an index */
        0x0f000000,         /* a larger one, which a mapping has room for */
        (uint64_t)-5,       /* negative, in 64 bits */
        (uint32_t)-5,       /* and in 32 */
        0x00012345fffffffe, /* two indexes */
        0x7ffc12345680,     /* an address whose mapping has not been seen yet */
        0xffffd565edcba980, /* a difference of two pointers */
        0xc000012340,       /* Go's heap */
        0xfe001234,         /* a compressed reference */
        0x30414240,         /* addresses that read as text */
        0x556142434448,
        0x0b00ffff80001230, /* tagged */
        0x003dffff80001234, /* signed */
    };
    for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
        uint64_t in_register = values[i], stack[3] = { values[i] };
        redact(&in_register, stack);
        assert_int_equal(in_register, values[i]);
        assert_int_equal(stack[0], values[i]);
    }
}

static void data_goes(void **state)
{
    static const uint64_t values[][2] = {
        { 0x64726f7773736170, REDACTED_WORD },        /* "password" */
        { 0x00007265746e7568, LOW_REDACTED(0x7265) }, /* "hunter" */
        { 0x34333231, LOW_REDACTED(0) },              /* "1234" */
        { 0x0073007300610070, REDACTED_WORD },        /* "pass" in UTF-16 */
        { 0x9e3779b97f4a7c15, REDACTED_WORD },        /* random */
        { 0x9e3709b97f4a7c15, REDACTED_WORD },        /* random, and as a tagged pointer in the shadow */
        { 0x9e3779b9, LOW_REDACTED(0) },              /* random, in 32 bits */
        { 0x400921fb54442d18, REDACTED_WORD },        /* a double */
        { 0x9e3779b900000007, HIGH_REDACTED(7) },     /* an index beside data */
        { 0x000f42409e3779b9, LOW_REDACTED(1000000) },
    };
    for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
        uint64_t in_register = values[i][0], stack[3] = { values[i][0] };
        redact(&in_register, stack);
        assert_int_equal(in_register, REDACTED_WORD);
        assert_int_equal(stack[0], values[i][1]);
    }
}

static void a_compressed_reference_stays_in_either_half_of_a_stack_word(void **state)
{
    uint64_t in_register = 0, stack[3] = { 0x9e3779b9fe001234, 0xfe0012359e3779b9 };
    redact(&in_register, stack);
    assert_int_equal(stack[0], HIGH_REDACTED(0xfe001234));
    assert_int_equal(stack[1], LOW_REDACTED(0xfe001235));
}

static void the_end_of_a_text_and_the_unfilled_room_go(void **state)
{
    uint64_t in_register = 0, stack[3] = { 0x64726f7773736170, 0x333231, 1 };
    redact(&in_register, stack);
    assert_int_equal(stack[1], LOW_REDACTED(0));
    assert_int_equal(stack[2], REDACTED_WORD);
}

static void what_was_redacted_reads_as_unknown(void **state)
{
    uint64_t stack = HIGH_REDACTED(7), value = 0;
    struct cells cells = { .stack = (uint8_t *)&stack, .stack_size = 8 };
    assert_true(cells_read_stack(&cells, 0, 4, &value));
    assert_int_equal(value, 7);
    assert_false(cells_read_stack(&cells, 0, 8, &value));
    assert_false(cells_read_stack(&cells, 3, 2, &value));
    assert_false(cells_read_stack(&cells, 7, 1, &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_and_indexes_stay),
        cmocka_unit_test(data_goes),
        cmocka_unit_test(a_compressed_reference_stays_in_either_half_of_a_stack_word),
        cmocka_unit_test(the_end_of_a_text_and_the_unfilled_room_go),
        cmocka_unit_test(what_was_redacted_reads_as_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
