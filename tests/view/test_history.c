#include "support/unit.h"
#include "view/top/history.h"

struct share {
    const char *variable;
    double cost, wait;
};

/* The shares end with one that has no variable. */
static void add_interval(struct top_history *history, const struct share *shares)
{
    struct interval *interval = interval_new();
    struct explanation *run = &interval->explanation;
    run->findings = ARENA_NEW(&run->arena, struct finding, 2);
    for (; shares->variable; shares++) {
        struct finding_access *access = ARENA_NEW(&run->arena, struct finding_access, 1);
        *access = (struct finding_access){ .variable = shares->variable,
                                           .stacks = ARENA_NEW(&run->arena, struct finding_stack, 1),
                                           .stack_count = 1,
                                           .cost_percent = shares->cost };
        run->findings[run->finding_count++] = (struct finding){
            .cost_percent = shares->cost,
            .wait_percent = shares->wait,
            .object = { OBJECT_GLOBAL, shares->variable, .title = shares->variable },
            .accesses = access,
            .access_count = 1,
        };
    }
    history_add(history, interval);
    interval_release(interval);
}

static void a_burst_that_is_over_keeps_its_row_and_its_peak(void **state)
{
    struct top_history history = { 0 };
    add_interval(&history, (struct share[]){ { "steady", 5 }, { 0 } });
    add_interval(&history, (struct share[]){ { "burst", 47 }, { "steady", 4 }, { 0 } });
    add_interval(&history, (struct share[]){ { "steady", 2, 6 }, { 0 } });
    struct courses courses = { 0 };
    courses_make(&courses, &history, 2);
    assert_int_equal(courses.list.count, 2);
    const struct course *steady = &courses.list.items[0], *burst = &courses.list.items[1];
    assert_memory_equal(steady->shares, ((double[]){ 5, 4, 6 }), 3 * sizeof(double));
    assert_memory_equal(burst->shares, ((double[]){ 0, 47, 0 }), 3 * sizeof(double));
    assert_true(burst->peak == 47 && burst->nearest.run == 1 && steady->nearest.run == 2);
    courses_free(&courses);

    courses_make(&courses, &history, 1);
    assert_string_equal(courses.list.items[0].nearest.finding->object.name, "burst");
    courses_free(&courses);
    history_free(&history);
}

static void a_finding_goes_with_its_last_interval(void **state)
{
    struct top_history history = { 0 };
    add_interval(&history, (struct share[]){ { "early", 5 }, { 0 } });
    for (size_t later = 1; later <= HISTORY_LENGTH; later++) {
        add_interval(&history, (struct share[]){ { 0 } });
        struct courses courses = { 0 };
        courses_make(&courses, &history, history.count - 1);
        assert_int_equal(courses.list.count, later < HISTORY_LENGTH);
        courses_free(&courses);
    }
    history_free(&history);
}

static void mutexes_without_names_are_told_apart_by_where_they_lie(void **state)
{
    static const struct {
        enum object_kind kind;
        uint64_t address;
    } places[] = { { OBJECT_HEAP, 0x1000 },
                   { OBJECT_GLOBAL, 0x40 },
                   { OBJECT_GLOBAL, 0x80 },
                   { OBJECT_HEAP, 0x2000 },
                   { OBJECT_GLOBAL, 0x40 } };
    struct top_history history = { 0 };
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        add_interval(&history, (struct share[]){ { "pthread_mutex_t", 5 }, { 0 } });
        struct finding *finding = history.intervals[i]->explanation.findings;
        finding->object = (struct finding_object){ places[i].kind, .type = "pthread_mutex_t", .title = "" };
        finding->address = places[i].address;
        finding->accesses->variable = NULL;
        finding->accesses->code = (struct location){ "pthread_mutex_lock", .binary = "libc.so.6" };
    }
    struct courses courses = { 0 };
    courses_make(&courses, &history, history.count - 1);
    assert_int_equal(courses.list.count, 3);
    assert_memory_equal(courses.list.items->shares, ((double[]){ 0, 5, 0, 0, 5 }), 5 * sizeof(double));
    courses_free(&courses);
    history_free(&history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_that_is_over_keeps_its_row_and_its_peak),
        cmocka_unit_test(a_finding_goes_with_its_last_interval),
        cmocka_unit_test(mutexes_without_names_are_told_apart_by_where_they_lie),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
