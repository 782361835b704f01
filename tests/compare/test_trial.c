#include "compare/trial.h"
#include "support/unit.h"

#define TIMES(...) (&(struct trial_times){ { __VA_ARGS__ }, ARRAY_SIZE(((double[]){ __VA_ARGS__ })) })

static void a_gain_beyond_the_spread_is_one(void **state)
{
    assert_int_equal(trial_compare(TIMES(1.90, 1.92, 2.01), TIMES(0.58, 0.57, 0.60)), TRIAL_FASTER);
    assert_int_equal(trial_compare(TIMES(1.000, 1.002, 1.004), TIMES(0.950, 0.951, 0.953)), TRIAL_FASTER);
}

static void erratic_times_before_the_edit_do_not_hide_it(void **state)
{
    assert_int_equal(trial_compare(TIMES(1.0, 3.5, 2.0), TIMES(0.30, 0.31, 0.33)), TRIAL_FASTER);
}

static void a_loss_or_a_percent_is_none(void **state)
{
    assert_int_equal(trial_compare(TIMES(1.0, 1.0, 1.0), TIMES(1.2, 1.2, 0.5)), TRIAL_NO_FASTER);
    assert_int_equal(trial_compare(TIMES(1.0, 1.0, 1.0), TIMES(0.99, 0.99, 0.99)), TRIAL_NO_FASTER);
}

static void runs_that_overlap_or_lie_within_their_spread_are_unclear(void **state)
{
    assert_int_equal(trial_compare(TIMES(1.0, 1.2, 1.4), TIMES(0.8, 0.9, 1.1)), TRIAL_UNCLEAR);
    assert_int_equal(trial_compare(TIMES(1.0, 1.2, 1.4), TIMES(0.6, 0.7, 0.9)), TRIAL_UNCLEAR);
}

static void more_runs_outvote_one_that_was_disturbed(void **state)
{
    assert_int_equal(trial_compare(TIMES(1.0, 1.0, 1.0), TIMES(0.5, 1.5, 0.5)), TRIAL_UNCLEAR);
    assert_int_equal(trial_compare(TIMES(1, 1, 1, 1, 1, 1, 1), TIMES(0.5, 1.5, 0.5, 0.5, 0.5, 0.5, 0.5)),
                     TRIAL_FASTER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gain_beyond_the_spread_is_one),
        cmocka_unit_test(erratic_times_before_the_edit_do_not_hide_it),
        cmocka_unit_test(a_loss_or_a_percent_is_none),
        cmocka_unit_test(runs_that_overlap_or_lie_within_their_spread_are_unclear),
        cmocka_unit_test(more_runs_outvote_one_that_was_disturbed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
