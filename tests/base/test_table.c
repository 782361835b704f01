#include "support/unit.h"

#include "base/table.h"

struct entry {
    struct {
        uint64_t owner, offset;
    } key;
    uint64_t value;
};

static void entries_keep_their_index_and_value_as_the_table_grows(void **state)
{
    struct table table = { 0 };
    for (int round = 0; round < 2; round++) {
        for (uint64_t i = 0; i < 10000; i++) {
            uint64_t key[] = { i % 7, i << 12 };
            struct entry *entry = TABLE_GET(&table, struct entry, key);
            assert_int_equal(TABLE_INDEX(&table, entry), i);
            assert_int_equal(entry->value, round ? i : 0);
            entry->value = i;
        }
    }
    uint64_t absent[] = { 1, 0 };
    assert_null(TABLE_FIND(&table, struct entry, absent));
    assert_int_equal(table.count, 10000);
    table_free(&table);
}

static void a_word_keeps_the_index_of_its_first_addition(void **state)
{
    struct table table = { 0 };
    for (uint64_t i = 0; i < 300000; i++)
        assert_int_equal(table_add_word(&table, i % 100000 << 40), i % 100000);
    table_free(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_keep_their_index_and_value_as_the_table_grows),
        cmocka_unit_test(a_word_keeps_the_index_of_its_first_addition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
