#include "support/unit.h"

#include "base/text.h"

#define LONG_NAME "a_name_that_is_long_enough_to_fill_more_than_sixty_columns"

static void only_a_long_type_loses_its_arguments(void **state)
{
    static const char *const cases[][2] = {
        { "std::atomic<long>", "std::atomic<long>" },
        { "map<pair<int, " LONG_NAME ">, int>::node, slot<int>", "map<...>::node, slot<int>" },
        { "owner<Ledger, " LONG_NAME ">", "owner<Ledger, ...>" },
        { "fn(" LONG_NAME ") -> Box<u8>", "fn(" LONG_NAME ") -> Box<u8>" },
        { "chan<- " LONG_NAME, "chan<- " LONG_NAME },
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *brief = text_brief_type(cases[i][0]);
        assert_string_equal(brief, cases[i][1]);
    }
}

static void sentences_lose_only_arguments_that_are_too_long_to_read(void **state)
{
    AUTO_FREE char *brief =
        text_with_brief_types("wrap `atomic<unsigned long long>` in `Box<pair<" LONG_NAME ">>`, if a < b.");
    assert_string_equal(brief, "wrap `atomic<unsigned long long>` in `Box<...>`, if a < b.");
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(only_a_long_type_loses_its_arguments),
                                        cmocka_unit_test(
                                            sentences_lose_only_arguments_that_are_too_long_to_read) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
