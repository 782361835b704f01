#include "../support/unit.h"

#include "record/watch/draw.h"

enum {
    PID = 10,
    HOT_CODE = 0x1000,
    MINOR_CODE = 0x2000,
    HOT_LINE = 0x70000,
    MINOR_LINE = 0x80000,
};

struct bench {
    struct activity activity;
    struct drawer drawer;
    struct live_decoder decoder;
    uint64_t ticks;
};

static int set_up(void **state)
{
    struct bench *bench = *state = xcalloc(1, sizeof *bench);
    live_decoder_init(&bench->decoder, &isa_x86_64);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    activity_free(&bench->activity);
    drawer_clear(&bench->drawer);
    live_decoder_clear(&bench->decoder);
    free(bench);
    return 0;
}

/* After 40 ms more of one thread's samples, of which one in `minor_part` is of the minor code. */
static struct draw next_draw(struct bench *bench, unsigned minor_part)
{
    for (int i = 0; i < 120; i++) {
        bool is_minor = minor_part && ++bench->ticks % minor_part == 0;
        const struct sample sample = { is_minor ? MINOR_CODE : HOT_CODE, bench->activity.now + 333333,
                                       is_minor ? MINOR_LINE : HOT_LINE + 20, .pid = PID, .tid = PID };
        activity_see_sample(&bench->activity, &sample, true, 0);
        drawer_see_sample(&bench->drawer, &sample);
    }
    struct draw draw;
    for (int tries = 0; !drawer_draw(&bench->drawer, &bench->activity, &bench->decoder, &draw); tries++)
        assert_true(tries < 2);
    return draw;
}

static unsigned words_of(const struct draw *draw)
{
    unsigned words = 0;
    for (size_t i = 0; i < BURST_WORDS; i++) {
        assert_int_equal(draw->head.words[i] / WATCHED_LINE_SIZE, draw->head.words[0] / WATCHED_LINE_SIZE);
        words |= 1U << word_position(draw->head.words[i]);
    }
    assert_int_equal(__builtin_popcount(words), BURST_WORDS);
    return words;
}

static void learn(struct bench *bench, const struct draw *draw, unsigned own, unsigned others)
{
    const struct outcome outcome = { own | others,       others,          .is_shared = others,
                                     .is_written = true, .ran_out = true, .duration = 100000,
                                     .hits = 20 };
    drawer_learn(&bench->drawer, draw, &outcome);
}

static void test_a_word_that_moved_is_kept_while_the_others_take_turns(void **state)
{
    unsigned seen = 0;
    for (int i = 0; i < 40; i++) {
        struct draw draw = next_draw(*state, 0);
        unsigned words = words_of(&draw);
        assert_int_equal(draw.head.words[0], HOT_LINE + 16);
        assert_true(words & 1 << 7 || !(seen & 1 << 7));
        seen |= words;
        learn(*state, &draw, 1 << 2, words & 1 << 7);
    }
    assert_int_equal(seen, 0xff);
}

/* In proportion to their time, 2% of 25 bursts would be none or one. */
static void test_minor_code_gets_several_bursts_early(void **state)
{
    unsigned minor = 0;
    for (int i = 0; i < 25; i++) {
        struct draw draw = next_draw(*state, 50);
        minor += draw.site == MINOR_CODE;
        learn(*state, &draw, 1, 2);
    }
    assert_in_range(minor, 3, 12);
}

static void test_code_that_stays_private_gives_way(void **state)
{
    unsigned private = 0;
    for (int i = 0; i < 40; i++) {
        struct draw draw = next_draw(*state, 2);
        private += draw.site == HOT_CODE;
        learn(*state, &draw, 1, draw.site == HOT_CODE ? 0 : 2);
    }
    assert_in_range(private, 3, 15);
}

static void test_a_burst_with_hits_to_spare_gets_longer(void **state)
{
    struct bench *bench = *state;
    struct draw first = next_draw(bench, 0);
    drawer_learn(&bench->drawer, &first, &(struct outcome){ .duration = first.duration });
    assert_int_equal(next_draw(bench, 0).duration, 2 * first.duration);
}

static void test_fewer_threads_are_armed_if_the_first_ran_out_before_the_last_began(void **state)
{
    struct bench *bench = *state;
    struct draw first = next_draw(bench, 0);
    drawer_learn(&bench->drawer, &first, &(struct outcome){ .ran_out = true, .running = 48 });
    assert_int_equal(next_draw(bench, 0).most_running, 24);
}

#define DRAW_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        DRAW_TEST(test_a_word_that_moved_is_kept_while_the_others_take_turns),
        DRAW_TEST(test_minor_code_gets_several_bursts_early),
        DRAW_TEST(test_code_that_stays_private_gives_way),
        DRAW_TEST(test_a_burst_with_hits_to_spare_gets_longer),
        DRAW_TEST(test_fewer_threads_are_armed_if_the_first_ran_out_before_the_last_began),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
