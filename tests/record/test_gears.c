#include "../support/unit.h"

#include "record/events/gears.h"

#define SECOND UINT64_C(1000000000)

enum {
    STRETCHES = 10 /* in a second */
};

/* A program keeps `cpus` busy. Returns the samples of one of them. */
static double run(struct gearbox *box, double seconds, unsigned cpus, unsigned starts_per_second)
{
    double samples = 0;
    for (int i = 0; i < seconds * STRETCHES; i++) {
        samples += box->gear == GEAR_FAST ? FAST_FREQUENCY : 1e9 / (double)gear_period(box->gear);
        gearbox_choose(box, (struct pace_stretch){ SECOND / STRETCHES, cpus * SECOND / STRETCHES,
                                                   starts_per_second / STRETCHES });
    }
    return samples / STRETCHES;
}

static void test_a_short_run_has_the_full_rate_on_any_number_of_cpus(void **state)
{
    for (unsigned cpus = 1; cpus <= 256; cpus *= 2)
        assert_int_equal(run(&(struct gearbox){ 0 }, 0.5, cpus, 0), FAST_FREQUENCY / 2);
}

/* At 12 us each, these are 1.2% and 0.6% of the time. */
static void test_a_long_run_takes_few_samples(void **state)
{
    for (unsigned cpus = 1; cpus <= 256; cpus *= 2) {
        assert_in_range(run(&(struct gearbox){ 0 }, 10, cpus, 0), 4000, 10000);
        assert_in_range(run(&(struct gearbox){ 0 }, 60, cpus, 0), 18000, 30000);
    }
}

static void test_waiting_and_work_on_one_thread_leave_the_full_rate_for_later(void **state)
{
    struct gearbox box = { 0 };
    run(&box, 60, 0, 0);
    assert_int_equal(box.gear, GEAR_FAST);
    run(&box, 60, 1, 0);
    assert_int_equal(box.gear, GEAR_SLOW);
    run(&box, 0.4, 2, 0);
    assert_int_equal(box.gear, GEAR_FAST);
}

static void test_windows_get_the_slowest_gear_that_fills_them(void **state)
{
    struct gearbox box = { .least_rate = 400 };
    run(&box, 3, 2, 0);
    assert_int_equal(box.gear, GEAR_SLOW);
    box.least_rate = 700;
    run(&box, 10, 1, 0);
    assert_int_equal(box.gear, GEAR_MIDDLE);
    run(&box, 3, 0, 0);
    assert_int_equal(box.gear, GEAR_FAST);
}

/* Half a period of a thread is missed: of 50 ms, 3.2% in the slow gear and 1% in the middle one. */
static void test_short_threads_keep_the_rate_up(void **state)
{
    struct gearbox box = { 0 };
    run(&box, 60, 2, 40);
    assert_int_equal(box.gear, GEAR_MIDDLE);
    run(&box, 10, 2, 0);
    assert_int_equal(box.gear, GEAR_SLOW);
    run(&box, 0.2, 2, 2000);
    assert_int_equal(box.gear, GEAR_FAST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_short_run_has_the_full_rate_on_any_number_of_cpus),
        cmocka_unit_test(test_a_long_run_takes_few_samples),
        cmocka_unit_test(test_waiting_and_work_on_one_thread_leave_the_full_rate_for_later),
        cmocka_unit_test(test_windows_get_the_slowest_gear_that_fills_them),
        cmocka_unit_test(test_short_threads_keep_the_rate_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
