/* The judge on evidence that is made by hand: one line, and two users with a CPU each. */
#include "../support/unit.h"
#include "contention/judge.h"

enum {
    PERIOD = 300000,
    TICKS = 1000,
    HITS = 40,
    BURSTS = 4,
    HIT_COST = 5000,
    UPDATE = ACCESS_READ | ACCESS_WRITE,
};

/* What a user does to the line; nothing if `op` is 0. */
struct deed {
    uint8_t op;
    uint16_t offset;
};

typedef struct deed script(int user, int step);

static struct scene {
    struct evidence evidence;
    struct line line;
    struct site sites[2];
    struct sighting sightings[2 * (TICKS + BURSTS * HITS)];
    struct line_sample samples[2 * TICKS];
    struct line_burst bursts[BURSTS];
} scene;

static struct sighting *sight(int user, struct deed deed, uint64_t time)
{
    struct sighting *sighting = &scene.sightings[scene.line.sighting_count++];
    *sighting = (struct sighting){ time,
                                   .actor = { 1 + user, .cpu = user },
                                   .weight = 1,
                                   .period = PERIOD,
                                   .site = user,
                                   .offset = deed.offset,
                                   .flags = SIGHTING_FIRST,
                                   .size = 8,
                                   .op = deed.op };
    return sighting;
}

static void add_samples(script *sampled)
{
    for (int step = 0; step < 2 * TICKS; step++) {
        int user = step % 2;
        struct deed deed = sampled(user, step / 2);
        if (!deed.op)
            continue;
        struct sighting *sighting = sight(user, deed, (uint64_t)step * PERIOD / 2);
        sighting->cost = PERIOD;
        sighting->samples = 1;
        sighting->source = scene.line.sample_count;
        sighting->flags |= SIGHTING_MAY_STALL;
        scene.samples[scene.line.sample_count++] = (struct line_sample){
            sighting->time, sighting, 1, user, user, sighting->flags, 1, !!(deed.op & ACCESS_WRITE), true
        };
    }
}

static void add_burst(script *watched)
{
    uint64_t begin = (uint64_t)scene.line.burst_count * TICKS * PERIOD / BURSTS;
    struct line_burst *burst = &scene.bursts[scene.line.burst_count++];
    *burst = (struct line_burst){ begin, (uint64_t)HITS * HIT_COST, HIT_COST, 3,
                                  scene.sightings + scene.line.sighting_count };
    for (int step = 0; step < 2 * HITS; step++) {
        struct deed deed = watched(step % 2, step / 2);
        if (!deed.op)
            continue;
        sight(step % 2, deed, begin + (uint64_t)step * HIT_COST / 2)->flags |= SIGHTING_HIT;
        burst->sighting_count++;
    }
}

/* `watched` may be NULL. */
static const struct evidence *make_evidence(script *sampled, script *watched)
{
    scene = (struct scene){ .sites = { { .code = 0 }, { .code = 1 } } };
    scene.line =
        (struct line){ .sightings = scene.sightings, .samples = scene.samples, .bursts = scene.bursts };
    add_samples(sampled);
    while (watched && scene.line.burst_count < BURSTS)
        add_burst(watched);
    scene.evidence = (struct evidence){
        .line_size = 64,
        .cost_is_time = true,
        .has_times = true,
        .cost_scale = 1,
        .busy_time = (uint64_t)TICKS * PERIOD,
        .period = PERIOD,
        .slice = 100000000,
        .lines = { &scene.line, 1 },
        .sites = { scene.sites, 2 },
        .sightings = scene.sightings,
        .samples = scene.samples,
        .bursts = scene.bursts,
        .sighting_count = scene.line.sighting_count,
        .sample_count = scene.line.sample_count,
        .burst_count = scene.line.burst_count,
        .source_count = scene.line.sample_count,
        .thread_count = 2,
        .cpu_count = 2,
    };
    return &scene.evidence;
}

static struct deed own_words(int user, int step)
{
    return (struct deed){ UPDATE, (uint16_t)(8 * user) };
}

static struct deed one_word(int user, int step)
{
    return (struct deed){ UPDATE };
}

static struct deed one_word_now_and_then(int user, int step)
{
    return (struct deed){ step % 4 ? 0 : UPDATE };
}

static struct deed only_reads(int user, int step)
{
    return (struct deed){ ACCESS_READ };
}

static struct deed first_alone(int user, int step)
{
    return (struct deed){ user ? 0 : UPDATE };
}

static struct deed turns_of_fifty(int user, int step)
{
    return (struct deed){ step / 50 % 2 == user ? UPDATE : 0 };
}

static void assert_judged(script *sampled, script *watched, enum verdict verdict, uint64_t samples)
{
    CLEANUP(judgement_free) struct judgement judgement = judge(make_evidence(sampled, watched));
    assert_int_equal(judgement.groups.count, 1);
    const struct group *group = judgement.groups.items;
    assert_true(group->proven);
    assert_int_equal(weight_verdict(group->weight, 0), verdict);
    assert_int_equal(group->weight.cost, samples * PERIOD);
    assert_int_equal(group->moves_per_second > 0, watched != NULL);
}

static void assert_rejected(script *sampled, script *watched, enum reason reason)
{
    CLEANUP(judgement_free) struct judgement judgement = judge(make_evidence(sampled, watched));
    assert_int_equal(judgement.groups.count, 0);
    assert_int_equal(judgement.rejections.count, reason != REASON_NONE);
    if (reason)
        assert_int_equal(judgement.rejections.items->reason, reason);
}

static void samples_alone_tell_false_from_true_sharing(void **state)
{
    assert_judged(own_words, NULL, VERDICT_FALSE_SHARING, 2UL * TICKS);
    assert_judged(one_word, NULL, VERDICT_TRUE_SHARING, 2UL * TICKS);
}

static void hits_show_the_rival_that_no_sample_does(void **state)
{
    assert_rejected(first_alone, NULL, REASON_NONE);
    assert_judged(first_alone, own_words, VERDICT_FALSE_SHARING, TICKS);
    assert_judged(first_alone, one_word, VERDICT_TRUE_SHARING, TICKS);
}

static void a_line_that_is_only_read_never_moves(void **state)
{
    assert_rejected(only_reads, only_reads, REASON_NONE);
}

static void a_line_that_is_turned_down_keeps_its_reason(void **state)
{
    assert_rejected(turns_of_fifty, NULL, REASON_TOOK_TURNS);
    assert_rejected(one_word_now_and_then, first_alone, REASON_STAYED);
}

static void quiet_bursts_do_not_clear_a_line_that_keeps_two_cpus_busy(void **state)
{
    CLEANUP(judgement_free) struct judgement judgement = judge(make_evidence(one_word, first_alone));
    assert_int_equal(judgement.groups.count, 1);
    assert_true(judgement.groups.items->proven);
}

static void judging_leaves_the_evidence_as_it_was(void **state)
{
    static char before[sizeof scene];
    const struct evidence *evidence = make_evidence(own_words, own_words);
    memcpy(before, &scene, sizeof scene);
    CLEANUP(judgement_free) struct judgement judgement = judge(evidence);
    assert_int_equal(judgement.groups.count, 1);
    assert_memory_equal(before, &scene, sizeof scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_alone_tell_false_from_true_sharing),
        cmocka_unit_test(hits_show_the_rival_that_no_sample_does),
        cmocka_unit_test(a_line_that_is_only_read_never_moves),
        cmocka_unit_test(a_line_that_is_turned_down_keeps_its_reason),
        cmocka_unit_test(quiet_bursts_do_not_clear_a_line_that_keeps_two_cpus_busy),
        cmocka_unit_test(judging_leaves_the_evidence_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
