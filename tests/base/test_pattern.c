#include "support/unit.h"

#include "base/alloc.h"
#include "base/pattern.h"

#include <fnmatch.h>

static void every_kind_of_beginning_matches_as_in_the_c_library(void **state)
{
    static const char *const patterns[] = {
        "",      "*",       "lock",      "lock*",   "*lock",   "*lock*",  "**k",     "*(_)lock", "_+(_)lock",
        "?(_)*", "l?(o)ck", "@(a|lock)", "!(lock)", "*@(k|_)", "[kl]ock", "\\[\\]*", "*.([*]T)", "a|b",
    };
    static const char *const texts[] = { "",       "lock",  "lck",    "__lock", "lock_",
                                         "unlock", "[]int", "a.(*T)", "a|b" };
    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
        for (size_t j = 0; j < ARRAY_SIZE(texts); j++)
            assert_int_equal(pattern_matches(patterns[i], texts[j]),
                             fnmatch(patterns[i], texts[j], FNM_EXTMATCH) == 0);
}

static void only_the_beginning_of_a_long_name_counts(void **state)
{
    AUTO_FREE char *name = xasprintf("Mutex<%01000d>::lock", 0);
    assert_true(pattern_matches_name("Mutex<*0", name));
    assert_false(pattern_matches_name("*::lock", name));
    assert_true(pattern_matches("*::lock", name));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_beginning_matches_as_in_the_c_library),
        cmocka_unit_test(only_the_beginning_of_a_long_name_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
