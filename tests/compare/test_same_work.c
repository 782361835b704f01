#include "support/unit.h"

#include "compare/same_work.h"

#define SECOND 1e9

/* A run of two threads, in seconds. One finding's loop takes it all. */
struct run {
    double total, duration, beside;
};

struct outcome {
    bool measured, equal_work;
};

static struct outcome compare(struct run at_once, struct run one_cpu)
{
    uint64_t home = 1;
    struct run runs[] = { at_once, one_cpu };
    double beside[] = { at_once.beside * SECOND, one_cpu.beside * SECOND };
    struct timing_pair pairs[3];
    for (size_t i = 0; i < 2 * ARRAY_SIZE(pairs); i++)
        *(i % 2 ? &pairs[i / 2].one_cpu : &pairs[i / 2].at_once) = (struct timing){
            .total = runs[i % 2].total * SECOND,
            .duration = runs[i % 2].duration * SECOND,
            .period = SECOND / 3000,
            .beside = &beside[i % 2],
            .homes = &home,
            .started_threads = 2,
            .busy_threads = 2,
        };
    struct finding finding = { .cost_percent = 100 * (1 - at_once.beside / at_once.total) };
    struct explanation first = { .findings = &finding, .finding_count = 1 };
    struct error reason;
    return (struct outcome){ same_work_check_all(&first, pairs, ARRAY_SIZE(pairs), &reason),
                             gain_shows_equal_work(pairs, ARRAY_SIZE(pairs), 1, 0) };
}

static void a_set_cpu_time_gets_no_gain(void **state)
{
    assert_false(compare((struct run){ 1, 0.5, 0 }, (struct run){ 1, 1, 0 }).measured);
    assert_false(compare((struct run){ 1, 0.5, 0.1 }, (struct run){ 1, 1, 0.9 }).measured);
}

static void the_rest_of_a_loop_shows_that_nothing_is_gained(void **state)
{
    struct outcome outcome = compare((struct run){ 1, 0.5, 0.7 }, (struct run){ 1, 1, 0.7 });
    assert_true(outcome.measured && outcome.equal_work);
}

static void a_few_samples_of_the_rest_show_nothing(void **state)
{
    struct outcome outcome = compare((struct run){ 1, 0.5, 0.01 }, (struct run){ 0.2, 0.2, 0.01 });
    assert_true(outcome.measured && !outcome.equal_work);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_set_cpu_time_gets_no_gain),
        cmocka_unit_test(the_rest_of_a_loop_shows_that_nothing_is_gained),
        cmocka_unit_test(a_few_samples_of_the_rest_show_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
