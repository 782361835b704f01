#include "../support/unit.h"

#include "record/events/pacing.h"

#define MB UINT64_C(1000000)

enum {
    CPUS = 64,
    HOUR_MS = 3600000,
    TURN_MS = 200,
    SAMPLE_BYTES = 480,
};

/* What is stored of a stream that offers so many bytes a second. */
static uint64_t stored(struct quota *quota, int64_t duration_ms, uint64_t rate, bool waits)
{
    uint64_t total = 0;
    for (int64_t now = 1; now <= duration_ms; now += TURN_MS) {
        unsigned shift = quota_settle(quota, now);
        uint64_t bytes = waits && shift ? 0 : rate * TURN_MS / 1000 >> shift;
        quota_spend(quota, bytes);
        total += bytes;
    }
    return total;
}

static uint64_t hour_of(enum quota_kind kind, uint64_t rate, bool waits)
{
    return stored(&(struct quota){ kind }, HOUR_MS, rate, waits);
}

/* Each stream at its worst: 15,000 samples a second and 100,000 switches, on each CPU. */
static void test_an_hour_on_64_cpus_takes_under_four_gigabytes(void **state)
{
    uint64_t others = hour_of(QUOTA_SWITCHES, UINT64_C(100000) * 2 * 48 * CPUS, false) +
                      hour_of(QUOTA_POLLS, 10 * MB, true) + hour_of(QUOTA_BURSTS, 10 * MB, true);
    assert_in_range(others + hour_of(QUOTA_TIMER_SAMPLES, UINT64_C(15000) * SAMPLE_BYTES * CPUS, false), 0,
                    3500 * MB);
    assert_in_range(others + hour_of(QUOTA_PMU_SAMPLES, UINT64_C(8000) * 96 * CPUS, false), 0, 4000 * MB);
}

static void test_two_cpus_in_the_slow_gear_are_never_thinned(void **state)
{
    uint64_t rate = UINT64_C(310) * SAMPLE_BYTES * 2;
    assert_int_equal(hour_of(QUOTA_TIMER_SAMPLES, rate, false), 3600 * rate);
}

/* 64 CPUs for two seconds. The 1,000 samples that are kept give the total within 3%. */
static void test_the_samples_that_are_kept_after_an_hour_stand_for_all(void **state)
{
    struct pacing pacing = { .quota.kind = QUOTA_TIMER_SAMPLES };
    stored(&pacing.quota, HOUR_MS, UINT64_C(311) * SAMPLE_BYTES * CPUS, false);
    const struct event event = { .attr.sample_type = PERF_SAMPLE_PERIOD };
    uint64_t kept = 0, weight = 0, offered = 0;
    for (uint64_t time = 0; time < 2000000000; time += SLOW_PERIOD_NS) {
        for (int32_t cpu = 0; cpu < CPUS; cpu++) {
            uint64_t period = SLOW_PERIOD_NS;
            offered += period;
            bool keeps = pacing_keeps(&pacing, &event, cursor_over(&period, sizeof period, false),
                                      &(struct sample){ .time = time, .cpu = cpu });
            kept += keeps;
            weight += keeps * period;
        }
    }
    assert_in_range(kept, 1000, 3000);
    assert_in_range(weight, offered / 100 * 90, offered / 100 * 110);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_hour_on_64_cpus_takes_under_four_gigabytes),
        cmocka_unit_test(test_two_cpus_in_the_slow_gear_are_never_thinned),
        cmocka_unit_test(test_the_samples_that_are_kept_after_an_hour_stand_for_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
