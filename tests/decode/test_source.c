#include "support/unit.h"

#include "base/alloc.h"
#include "report/counters.h"

/* Words as the kernel's drivers build them. */
static const struct {
    uint64_t word;
    enum source_level level;
    bool hitm, peer, remote;
} words[] = {
    { 0x200100142, SOURCE_L1 },
    { 0x1800100242, SOURCE_FILL_BUFFER },
    { 0x600800842, SOURCE_LLC, .hitm = true },
    { 0x2600808042, SOURCE_REMOTE_CACHE, .hitm = true, .remote = true },   /* Haswell */
    { 0x3600800042, SOURCE_REMOTE_CACHE, .hitm = true, .remote = true },   /* Skylake */
    { 0x7600000042, SOURCE_REMOTE_CACHE, .remote = true },                 /* a clean forward */
    { 0x83600808042, SOURCE_REMOTE_CACHE, .hitm = true, .remote = true },  /* Zen 4, near CCX */
    { 0x103600810042, SOURCE_REMOTE_CACHE, .hitm = true, .remote = true }, /* Zen 4, far CCX */
    { 0x81600808842, SOURCE_LLC, .hitm = true },                           /* Zen 2, in the node */
    { 0x600800882, SOURCE_LLC, .hitm = true },                             /* Lion Cove: L3 miss, HITM */
    { 0x400800442, SOURCE_L2, .hitm = true },                              /* Diamond Rapids */
    { 0x2600808842, SOURCE_REMOTE_CACHE, .hitm = true, .remote = true },
    { 0x82400800442, SOURCE_L2, .hitm = true }, /* POWER, another core of the chip */
    { 0x82600200842, SOURCE_LLC },
    { 0x183600808042, SOURCE_REMOTE_CACHE, .hitm = true, .remote = true }, /* and another socket */
    { 0x8400000442, SOURCE_L2, .peer = true },                             /* Neoverse, peer core */
    { 0xbe00000022, SOURCE_REMOTE_CACHE, .peer = true, .remote = true },   /* and other chip */
    { 0x3a00100042, SOURCE_REMOTE_DRAM, .remote = true },
    { 0x1200100042, SOURCE_DRAM }, /* CXL */
    { 0x184, SOURCE_MISS },        /* a store that missed L1 */
    { 0x1e05080021, SOURCE_UNKNOWN },
    { 0, SOURCE_UNKNOWN },
};

static void each_word_has_one_level(void **state)
{
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        struct source source = source_decode(words[i].word);
        assert_string_equal(source_level_name(source.level), source_level_name(words[i].level));
        assert_int_equal(source.hitm, words[i].hitm);
        assert_int_equal(source.peer, words[i].peer);
        assert_int_equal(source.remote, words[i].remote);
        assert_int_equal(source_is_snoop(words[i].word), words[i].hitm || words[i].peer);
    }
}

static void counts_pass_32_bits(void **state)
{
    struct report_counters total = { 0 }, remote_hitm = counters_of_kind(0x3600800042);
    counters_add(&total, &remote_hitm, UINT32_MAX);
    counters_add(&total, &remote_hitm, 2);
    assert_int_equal(counters_get(&total, COUNTER_HITM), 0x100000001);
    assert_int_equal(counters_get(&total, COUNTER_RECORDS), 0x200000002);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_word_has_one_level),
        cmocka_unit_test(counts_pass_32_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
