#include "record/jit/reach.h"
#include "support/unit.h"

enum {
    START = 0x10000,
    SIZE = 1024,
    CODE_AT = 512,
};

/* mov rax, rdi; add rax, 8; again: lock inc qword [rax]; dec esi; jnz again; ret */
static const uint8_t function[] = { 0x48, 0x89, 0xf8, 0x48, 0x83, 0xc0, 0x08, 0xf0,
                                    0x48, 0xff, 0x00, 0xff, 0xce, 0x75, 0xf8, 0xc3 };
static const size_t after_increment = 11;

/* Puts the function amid `memory`, of which that from `executable_from` on is executable. Gives what a sample
 * at `offset` in the function lets into the log. */
static void copy_around(uint8_t *memory, size_t executable_from, size_t offset, uint8_t *copy)
{
    memcpy(memory + CODE_AT, function, sizeof function);
    CLEANUP(spans_free) struct spans executable = { 0 };
    spans_add(&executable, (struct span){ START + executable_from, START + SIZE - 1 });
    uint8_t marks[SIZE] = { 0 };
    const struct reach reach = { &isa_x86_64, &executable, START, SIZE, memory, marks };
    reach_mark(&reach, START + CODE_AT + offset);
    reach_copy_code(&reach, copy);
}

static size_t count_kept(const uint8_t *copy, size_t first, size_t end)
{
    size_t count = 0;
    for (size_t at = first; at < end; at++)
        count += copy[at] != 0xcc;
    return count;
}

static void fill_with_text(uint8_t *memory, size_t shift)
{
    static const char key[] = "sk_live_Zq7-correct/Horse+battery=9xK2";
    for (size_t at = 0; at < SIZE; at++)
        memory[at] = (uint8_t)key[(at + shift) % (sizeof key - 1)];
}

static void a_loop_comes_with_the_way_into_it_and_out(void **state)
{
    uint8_t memory[SIZE] = { 0 }, copy[SIZE];
    copy_around(memory, 0, after_increment, copy);
    assert_memory_equal(copy + CODE_AT, function, sizeof function);
    assert_int_equal(count_kept(copy, 0, SIZE), sizeof function);
}

static void text_that_touches_the_code_stays_out(void **state)
{
    for (size_t shift = 0; shift < 40; shift++) {
        uint8_t memory[SIZE], copy[SIZE];
        fill_with_text(memory, shift);
        copy_around(memory, 0, after_increment, copy);
        assert_int_equal(count_kept(copy, 0, CODE_AT), 0);
        assert_int_equal(count_kept(copy, CODE_AT + sizeof function, SIZE), 0);
        assert_memory_equal(copy + CODE_AT + 7, function + 7, sizeof function - 7);
    }
}

static void text_that_has_taken_the_sampled_place_stays_out(void **state)
{
    uint8_t memory[SIZE], copy[SIZE];
    fill_with_text(memory, 0);
    copy_around(memory, 0, 100, copy);
    assert_int_equal(count_kept(copy, 0, SIZE), 0);
}

static void random_bytes_stay_out_but_for_a_few_before_the_entry(void **state)
{
    unsigned seed = 1;
    for (unsigned trial = 0; trial < 1000; trial++) {
        uint8_t memory[SIZE], copy[SIZE];
        for (size_t at = 0; at < SIZE; at++)
            memory[at] = (uint8_t)(rand_r(&seed) >> 8);
        copy_around(memory, 0, after_increment, copy);
        assert_int_equal(count_kept(copy, CODE_AT + sizeof function, SIZE), 0);
        assert_in_range(count_kept(copy, 0, CODE_AT), 0, 16); /* with a byte that reads as a no-op */
        copy_around(memory, CODE_AT, after_increment, copy);
        assert_int_equal(count_kept(copy, 0, CODE_AT), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_comes_with_the_way_into_it_and_out),
        cmocka_unit_test(text_that_touches_the_code_stays_out),
        cmocka_unit_test(text_that_has_taken_the_sampled_place_stays_out),
        cmocka_unit_test(random_bytes_stay_out_but_for_a_few_before_the_entry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
