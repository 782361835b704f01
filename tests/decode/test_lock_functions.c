#include "support/unit.h"

#include "decode/locks/functions.h"

/* The names are those of POSIX, and those that nm -C gives for Rust 1.63 and 1.95. */
static void only_the_wait_of_a_condition_variable_awaits_one(void **state)
{
    assert_true(lock_function_awaits_condition("pthread_cond_wait"));
    assert_true(lock_function_awaits_condition("pthread_cond_timedwait"));
    assert_true(lock_function_awaits_condition("std::sys::unix::locks::futex::Condvar::wait"));
    assert_true(lock_function_awaits_condition("<std::sys::sync::condvar::futex::Condvar>::wait"));
    assert_false(lock_function_awaits_condition("pthread_cond_signal"));
    assert_false(lock_function_awaits_condition("std::sync::condvar::Condvar::notify_one"));
    assert_false(lock_function_awaits_condition("std::sys::unix::futex::futex_wait"));
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(only_the_wait_of_a_condition_variable_awaits_one) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
