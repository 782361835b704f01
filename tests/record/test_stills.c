#include "../support/unit.h"

#include "perfdata/sleep_poll.h"
#include "record/stills.h"

#define MS UINT64_C(1000000)

enum {
    PID = 10,
    RUNS = 0,
    ASLEEP = PERF_RECORD_MISC_SWITCH_OUT,
};

static void see(struct stills *stills, uint64_t time, int32_t tid, int32_t cpu, uint16_t misc)
{
    assert_false(stills_see(stills, &(struct record){ PERF_RECORD_SWITCH, misc },
                            (struct record_stamp){ time, PID, tid, cpu }));
}

/* For how long the stored switches have a thread in a state. With `only`, just from the switch at that time.
 */
static uint64_t time_in(const struct stills *stills, int32_t tid, uint16_t state, uint64_t only)
{
    struct cursor rest = cursor_over(stills->out.records.chars, stills->out.records.length, false);
    uint64_t total = 0, since = 0;
    for (struct record record; record_next(&rest, &record);) {
        if (load_u32(record.body.at + 4, false) != (uint32_t)tid)
            continue;
        uint64_t time = load_u64(record.body.at + 8, false);
        total += since ? time - since : 0;
        since = record.misc == (state | SWITCH_MISC_STILL) && (!only || time == only) ? time : 0;
    }
    return total;
}

/* Two threads share a CPU for 100 s, in turns of 30 and 70 us. */
static void test_short_runs_and_sleeps_keep_their_sums(void **state)
{
    CLEANUP(stills_free) struct stills stills = { 0 };
    for (uint64_t time = MS; time < 100000 * MS; time += MS / 10) {
        if (time % (50 * MS) == MS)
            stills_advance(&stills, time, 4);
        see(&stills, time, 1, 0, RUNS);
        see(&stills, time + 30000, 1, 0, ASLEEP);
        see(&stills, time + 30000, 2, 0, RUNS);
        see(&stills, time + 99999, 2, 0, ASLEEP);
    }
    stills_end(&stills, 100000 * MS);
    assert_in_range(time_in(&stills, 1, RUNS, 0), 29000 * MS, 31000 * MS);
    assert_in_range(time_in(&stills, 1, ASLEEP, 0), 69000 * MS, 71000 * MS);
    assert_in_range(time_in(&stills, 2, RUNS, 0), 69000 * MS, 71000 * MS);
}

/* Frames of 2.1 ms. */
static void test_a_poll_stays_with_its_own_sleep(void **state)
{
    CLEANUP(stills_free) struct stills stills = { 0 };
    stills_advance(&stills, 1, 1);
    see(&stills, 100, 1, 0, ASLEEP);
    see(&stills, 100, 2, 1, ASLEEP);
    uint64_t long_sleep = stills_place_sleep(&stills, 1, 100),
             short_sleep = stills_place_sleep(&stills, 2, 100);
    see(&stills, 200, 2, 1, RUNS);
    see(&stills, 300, 2, 1, ASLEEP);
    stills_advance(&stills, 500 * MS, 1);
    assert_int_equal(stills_place_sleep(&stills, 1, 100), long_sleep);
    see(&stills, 1000 * MS, 1, 0, RUNS);
    see(&stills, 1000 * MS, 2, 1, RUNS);
    stills_end(&stills, 1000 * MS);
    assert_in_range(time_in(&stills, 1, ASLEEP, long_sleep), 997 * MS, 1003 * MS);
    assert_in_range(time_in(&stills, 2, ASLEEP, short_sleep), 1, 3 * MS);
    assert_in_range(time_in(&stills, 2, ASLEEP, 0), 997 * MS, 1003 * MS);
}

/* 512 threads on 64 CPUs, of which each switches in every turn of the recorder. */
static void test_the_stills_keep_to_the_quota(void **state)
{
    CLEANUP(stills_free) struct stills stills = { .quota = { QUOTA_SWITCHES, 250000001 } };
    uint64_t bytes = 0;
    for (uint64_t ms = 1; ms < 3600000; ms += 100) {
        stills_advance(&stills, ms * MS, quota_settle(&stills.quota, (int64_t)ms));
        bytes += stills.out.records.length;
        text_cut(&stills.out.records, 0);
        for (int32_t tid = 1; tid <= 512; tid++)
            see(&stills, ms * MS + (uint64_t)tid, tid, tid % 64, tid <= 64 ? RUNS : ASLEEP);
    }
    assert_in_range(bytes, 400000000, 700000000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_short_runs_and_sleeps_keep_their_sums),
        cmocka_unit_test(test_a_poll_stays_with_its_own_sleep),
        cmocka_unit_test(test_the_stills_keep_to_the_quota),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
