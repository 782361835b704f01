#include "support/unit.h"

#include "base/table.h"
#include "decode/spe/record.h"
#include "support/spe_packet.h"

enum {
    RECORDS = 3,
    ROOM = 512,
};

static uint64_t draw(uint64_t *seed)
{
    return hash_mix(0x1234, ++*seed * 0x2545f4914f6cdd1d);
}

static struct spe_packet draw_packet(uint64_t *seed)
{
    static const struct {
        uint8_t type, index_count, payload_size;
    } kinds[] = {
        { SPE_END, 1, 0 },     { SPE_TIMESTAMP, 1, 8 }, { SPE_ADDRESS, 32, 8 }, { SPE_COUNTER, 32, 2 },
        { SPE_CONTEXT, 4, 4 }, { SPE_OPERATION, 4, 1 }, { SPE_EVENTS, 1, 1 },   { SPE_EVENTS, 1, 2 },
        { SPE_EVENTS, 1, 4 },  { SPE_EVENTS, 1, 8 },    { SPE_SOURCE, 1, 1 },   { SPE_SOURCE, 1, 2 },
        { SPE_SOURCE, 1, 4 },  { SPE_SOURCE, 1, 8 },
    };
    size_t kind = draw(seed) % ARRAY_SIZE(kinds);
    unsigned size = kinds[kind].payload_size;
    return (struct spe_packet){ .type = kinds[kind].type,
                                .index = draw(seed) % kinds[kind].index_count,
                                .payload_size = size,
                                .payload = size ? draw(seed) >> (64 - 8 * size) : 0 };
}

static void packets_survive_a_round_trip_and_no_part_of_one_is_a_packet(void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 100000; round++) {
        struct spe_packet written = draw_packet(&seed);
        uint8_t bytes[SPE_PACKET_MAX];
        size_t length = spe_packet_write(&written, bytes);
        struct spe_packet read = spe_packet_read(bytes, length, 0);
        assert_int_equal(read.type, written.type);
        assert_int_equal(read.index, written.index);
        assert_int_equal(read.payload, written.payload);
        assert_int_equal(read.payload_size, written.payload_size);
        assert_int_equal(read.length, 1 + (written.index > 7) + written.payload_size);
        while (--length)
            assert_int_equal(spe_packet_read(bytes, length, 0).type, SPE_CUT);
    }
}

static void an_alignment_packet_reaches_the_next_boundary_of_the_stream(void **state)
{
    uint8_t bytes[32];
    memset(bytes, 0xff, sizeof bytes);
    bytes[1] = 0;
    for (unsigned size = 0; size < 4; size++) {
        bytes[0] = SPE_HEADER_EXTENDED | size;
        for (uint64_t offset = 0; offset < 64; offset += 2) {
            struct spe_packet packet = spe_packet_read(bytes, sizeof bytes, offset);
            assert_int_equal(packet.type, SPE_PADDING);
            assert_in_range(packet.length, 2, 2U << size);
            assert_int_equal((offset + packet.length) % (2U << size), 0);
        }
    }
}

struct expected_record {
    unsigned present;
    uint64_t payloads[SPE_FIELD_COUNT];
};

/* Records as a core writes them, with what they hold and where each packet starts. */
struct sample_run {
    uint8_t bytes[ROOM];
    size_t size;
    struct expected_record records[RECORDS];
    struct {
        size_t at, record;
    } packets[ROOM];
    size_t packet_count;
};

static void add(struct sample_run *run, size_t record, int field, struct spe_packet packet)
{
    run->packets[run->packet_count].at = run->size;
    run->packets[run->packet_count++].record = record;
    run->size += spe_packet_write(&packet, run->bytes + run->size);
    if (field >= 0) {
        run->records[record].present |= 1U << field;
        run->records[record].payloads[field] = packet.payload;
    }
}

static void draw_run(struct sample_run *run, uint64_t *seed)
{
    *run = (struct sample_run){ 0 };
    for (size_t i = 0; i < RECORDS; i++) {
        uint64_t shape = draw(seed), pc = (draw(seed) >> 18 << 2) | UINT64_C(1) << 63;
        add(run, i, SPE_FIELD_PC, (struct spe_packet){ pc, SPE_ADDRESS, SPE_ADDRESS_PC });
        if (shape & 1)
            add(run, i, SPE_FIELD_CONTEXT_EL2, (struct spe_packet){ draw(seed) >> 44, SPE_CONTEXT, 1 });
        add(run, i, SPE_FIELD_OPERATION,
            (struct spe_packet){ draw(seed) >> 56, SPE_OPERATION, SPE_CLASS_MEMORY });
        add(run, i, SPE_FIELD_EVENTS,
            (struct spe_packet){ draw(seed) >> 56, SPE_EVENTS, 0, 1 << (shape >> 8 & 3) });
        add(run, i, -1, (struct spe_packet){ draw(seed) >> 52, SPE_COUNTER, 1 + draw(seed) % 31 });
        add(run, i, SPE_FIELD_LATENCY,
            (struct spe_packet){ draw(seed) >> 52, SPE_COUNTER, SPE_COUNTER_TOTAL });
        add(run, i, SPE_FIELD_VIRTUAL,
            (struct spe_packet){ draw(seed) >> 16, SPE_ADDRESS, SPE_ADDRESS_VIRTUAL });
        if (shape & 2)
            add(run, i, SPE_FIELD_SOURCE,
                (struct spe_packet){ draw(seed) >> 60, SPE_SOURCE, 0, 1 << (shape >> 10 & 3) });
        if (shape & 4)
            add(run, i, -1, (struct spe_packet){ .type = SPE_PADDING, .length = 1 + (shape >> 12 & 15) });
        if (shape & 8)
            add(run, i, SPE_FIELD_TIMESTAMP, (struct spe_packet){ draw(seed) >> 16, SPE_TIMESTAMP });
        else
            add(run, i, -1, (struct spe_packet){ .type = SPE_END });
    }
}

static struct spe_stream stream_over(const uint8_t *bytes, size_t size)
{
    return (struct spe_stream){ bytes, bytes + size, bytes + size, size };
}

static void assert_next_is(struct spe_stream *stream, const struct expected_record *expected)
{
    struct spe_record record;
    assert_true(spe_record_next(stream, &record));
    assert_int_equal(record.fields->present, expected->present);
    assert_true(spe_record_uses_memory(&record));
    for (int field = 0; field < SPE_FIELD_COUNT; field++)
        assert_int_equal(spe_record_get(&record, field), expected->payloads[field]);
}

static void a_cut_leaves_the_records_before_it_and_stops_at_the_one_that_it_hits(void **state)
{
    uint64_t seed = 2;
    for (int round = 0; round < 500; round++) {
        struct sample_run run;
        draw_run(&run, &seed);
        size_t whole = 0, start = 0;
        for (size_t size = 0, packet = 0; size <= run.size; size++) {
            bool at_packet = packet < run.packet_count && run.packets[packet].at == size;
            if (size == run.size || (at_packet && run.packets[packet].record > whole)) {
                whole++;
                start = size;
            }
            packet += at_packet;
            AUTO_FREE uint8_t *exact = memcpy(xmalloc(size), run.bytes, size);
            struct spe_stream stream = stream_over(exact, size);
            for (size_t i = 0; i < whole; i++)
                assert_next_is(&stream, &run.records[i]);
            assert_false(spe_record_next(&stream, &(struct spe_record){ 0 }));
            assert_ptr_equal(stream.at, exact + start);
            assert_int_equal(stream.damaged, 0);
        }
    }
}

static void a_bad_header_costs_its_record_alone(void **state)
{
    uint64_t seed = 3;
    for (int round = 0; round < 2000; round++) {
        struct sample_run run;
        draw_run(&run, &seed);
        for (size_t packet = 0; packet < run.packet_count; packet++) {
            uint8_t bytes[ROOM];
            memcpy(bytes, run.bytes, run.size);
            bytes[run.packets[packet].at] = 0xff;
            struct spe_stream stream = stream_over(bytes, run.size);
            for (size_t i = 0; i < RECORDS; i++)
                if (i != run.packets[packet].record)
                    assert_next_is(&stream, &run.records[i]);
            assert_false(spe_record_next(&stream, &(struct spe_record){ 0 }));
            assert_int_equal(stream.damaged, 1);
        }
    }
}

static void a_shape_that_was_seen_before_gives_the_same_record(void **state)
{
    uint64_t seed = 4;
    struct spe_shapes shapes = { 0 };
    for (int round = 0; round < 20000; round++) {
        struct sample_run run;
        draw_run(&run, &seed);
        shapes.count %= SPE_SHAPE_LIMIT;
        for (int pass = 0; pass < 2; pass++) {
            struct spe_stream stream = stream_over(run.bytes, ROOM);
            stream.shapes = &shapes;
            size_t known = shapes.count;
            for (size_t i = 0; i < RECORDS; i++)
                assert_next_is(&stream, &run.records[i]);
            assert_true(shapes.count > 0 && (pass == 0 || shapes.count == known));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packets_survive_a_round_trip_and_no_part_of_one_is_a_packet),
        cmocka_unit_test(an_alignment_packet_reaches_the_next_boundary_of_the_stream),
        cmocka_unit_test(a_cut_leaves_the_records_before_it_and_stops_at_the_one_that_it_hits),
        cmocka_unit_test(a_bad_header_costs_its_record_alone),
        cmocka_unit_test(a_shape_that_was_seen_before_gives_the_same_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
