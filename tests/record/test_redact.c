#include "decode/timer/solve.h"
#include "perfdata/pack.h"
#include "record/host/mapped_file.h"
#include "record/privacy/redact.h"
#include "support/unit.h"

#include <sys/mman.h>
#include <unistd.h>

#define LOW_REDACTED(high) ((uint64_t)(high) << 32 | REDACTED_HALF)
#define HIGH_REDACTED(low) ((uint64_t)REDACTED_HALF << 32 | (low))

#define GIB (UINT64_C(1) << 30)

enum {
    PID = 10,
    OTHER_PID = 20,
};

static void map(struct process_maps *maps, int32_t pid, uint64_t start, uint64_t size)
{
    struct mmap2_body body = { pid, pid, start, size, .protection = PROT_READ };
    process_maps_see_mapping(maps, cursor_over(&body, sizeof body, false));
}

/* Redacts one register beside another that points into the heap, and a stack of three words of which two are
 * filled. */
static void redact(uint64_t *in_register, uint64_t *stack)
{
    CLEANUP(process_maps_free) struct process_maps maps = { 0 };
    map(&maps, PID, 0xffff80000000, 0x100000);
    map(&maps, PID, 0x556141000000, 0x1000);
    map(&maps, PID, 0x7f0000000, 0x10000000);      /* a JVM's heap */
    map(&maps, PID, 0x2008fff7000, 0xdfff0001000); /* AddressSanitizer's shadow */
    map(&maps, PID, 0x556140000000, 0x3000000);
    map(&maps, PID, 0x30000000, 0x1000); /* the heap of a program that is not position-independent */
    map(&maps, PID, 0xc000000000, 0x400000);
    map(&maps, OTHER_PID, 0x7e0000000000, 64 * GIB);
    uint64_t registers[] = { *in_register, 0x556140001000 };
    uint64_t copy[] = { 24, stack[0], stack[1], stack[2] };
    struct sample sample = { .user_regs = (uint8_t *)registers,
                             .user_stack = (uint8_t *)&copy[1],
                             .user_stack_size = 16 };
    redact_sample(process_maps_find(&maps, PID, 0), &(struct event){ .attr.sample_regs_user = 3 }, &sample);
    *in_register = registers[0];
    memcpy(stack, &copy[1], 24);
}

static void addresses_and_indexes_stay(void **state)
{
    static const uint64_t values[] = {
        0,
        0x246,                           /* flags */
        202,                             /* the number of futex */
        0x189,                           /* FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME */
        (uint64_t)-38,                   /* -ENOSYS, during a system call */
        100000000,                       /* an index */
        0x0f000000,                      /* a larger one, which a mapping has room for */
        (uint64_t)-5,                    /* negative, in 64 bits */
        (uint32_t)-5,                    /* and in 32 */
        0x00012345fffffffe,              /* two indexes */
        (uint64_t)-0x0f000000,           /* the same backwards */
        0xffff80001230,                  /* an address */
        0x30001234568,                   /* one in a vast mapping */
        0xffff80001230 - 0x556140001000, /* the distance from the other register to another array */
        0x7f0000100 - 0x556140001000,
        0xc000012340, /* Go's heap */
        0xfe001234,   /* a compressed reference */
        0x30414240,   /* addresses that read as text */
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
        { 0x64726f7773736170, REDACTED_WORD },            /* "password" */
        { 0x00007265746e7568, LOW_REDACTED(0x7265) },     /* "hunter" */
        { 0x34333231, LOW_REDACTED(0) },                  /* "1234" */
        { 0x0073007300610070, REDACTED_WORD },            /* "pass" in UTF-16 */
        { 0x9e3779b97f4a7c15, REDACTED_WORD },            /* random */
        { 0x9e3709b97f4a7c15, REDACTED_WORD },            /* random, and as a tagged pointer in the shadow */
        { 0x9e3779b9, LOW_REDACTED(0) },                  /* random, in 32 bits */
        { 0x5e3779b97f4a, LOW_REDACTED(0x5e37) },         /* random, in 48 bits */
        { 0xffffd565edcba980, LOW_REDACTED(0xffffd565) }, /* and negative */
        { 15551234567, LOW_REDACTED(3) },                 /* a telephone number */
        { 0x7e009e3779b9, LOW_REDACTED(0x7e00) },         /* an address in another process */
        { 0x400921fb54442d18, REDACTED_WORD },            /* a double */
        { 0x9e3779b900000007, HIGH_REDACTED(7) },         /* an index beside data */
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

static void add_task_record(struct text *ring, uint32_t type, uint16_t misc, int32_t pid, uint64_t time)
{
    size_t start = pack_record(ring, type, misc);
    pack_u32(ring, (uint32_t)pid);
    pack_u32(ring, PID);
    pack_u64(ring, time);
    pack_record_end(ring, start);
}

static void see_rings(struct process_maps *maps, struct text rings[2])
{
    struct perf_event_attr attr = { .size = sizeof attr,
                                    .sample_type = PERF_SAMPLE_TIME,
                                    .sample_id_all = 1 };
    struct event event = { 0 };
    event_read_attr(&event, (const uint8_t *)&attr, sizeof attr, false);
    process_maps_see(maps, &event, rings, 2);
    text_free(&rings[0]);
    text_free(&rings[1]);
}

static void a_child_has_its_parents_memory_until_its_exec_whichever_cpu_tells_first(void **state)
{
    CLEANUP(process_maps_free) struct process_maps maps = { 0 };
    map(&maps, PID, 0x7e0000000000, 64 * GIB);
    struct text rings[2] = { 0 };
    add_task_record(&rings[0], PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, OTHER_PID, 200);
    add_task_record(&rings[1], PERF_RECORD_FORK, 0, OTHER_PID, 100);
    see_rings(&maps, rings);
    assert_int_equal(process_maps_find(&maps, OTHER_PID, 150)->largest, 64 * GIB);
    assert_int_equal(process_maps_find(&maps, OTHER_PID, 250)->largest, 0);
    assert_int_equal(process_maps_find(&maps, PID, 250)->largest, 64 * GIB);
}

static void processes_that_have_ended_are_forgotten(void **state)
{
    CLEANUP(process_maps_free) struct process_maps maps = { 0 };
    map(&maps, getpid(), 0x7e0000000000, GIB);
    for (int32_t pid = 1 << 23; pid < (1 << 23) + 20000; pid++) { /* above any real one */
        map(&maps, pid, 0x7e0000000000, GIB);
        see_rings(&maps, (struct text[2]){ 0 });
        assert_int_equal(process_maps_find(&maps, pid, 0)->largest, GIB);
    }
    assert_in_range(maps.processes.count, 1, 3000);
    assert_int_equal(process_maps_find(&maps, getpid(), 0)->largest, GIB);
}

static void memory_that_no_record_told_of_is_found_in_proc(void **state)
{
    CLEANUP(process_maps_free) struct process_maps maps = { 0 };
    uint64_t pointer = (uintptr_t)__builtin_frame_address(0);
    const struct event event = { .attr.sample_regs_user = 1 };
    const struct sample sample = { .user_regs = (uint8_t *)&pointer };
    assert_true(redact_would_lose_pointer(process_maps_find(&maps, getpid(), 0), &event, &sample));
    process_maps_refresh(&maps, getpid(), getpid());
    assert_false(redact_would_lose_pointer(process_maps_find(&maps, getpid(), 0), &event, &sample));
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
        cmocka_unit_test(a_child_has_its_parents_memory_until_its_exec_whichever_cpu_tells_first),
        cmocka_unit_test(processes_that_have_ended_are_forgotten),
        cmocka_unit_test(memory_that_no_record_told_of_is_found_in_proc),
        cmocka_unit_test(what_was_redacted_reads_as_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
