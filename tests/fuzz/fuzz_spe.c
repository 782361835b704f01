/* Any bytes as SPE packets: one by one, as records, and as two buffers of one ring. */
#include "fuzz.h"

#include "../support/spe_packet.h"
#include "decode/spe/buffer.h"
#include "decode/spe/source.h"

static void check_packets(const uint8_t *data, size_t size)
{
    CLEANUP(text_free) struct text text = { 0 };
    for (size_t at = 0; at < size;) {
        struct spe_packet packet = spe_packet_read(data + at, size - at, at);
        REQUIRE(packet.length >= 1 && packet.length <= MIN(size - at, SPE_PACKET_MAX));
        at += packet.length;
        if (packet.type == SPE_BAD || packet.type == SPE_CUT)
            continue;
        text.length = 0;
        spe_packet_describe(&packet, SPE_CORE(0x41, 0xd0c), &text);
        REQUIRE(text.length > 0);
        uint8_t bytes[SPE_PACKET_MAX];
        struct spe_packet again = spe_packet_read(bytes, spe_packet_write(&packet, bytes), 0);
        REQUIRE(again.type == packet.type && again.index == packet.index && again.payload == packet.payload);
    }
}

/* Returns the number of records, or -1 if any is damaged or cut. */
static long check_records(const uint8_t *data, size_t size)
{
    const struct spe_core cores[] = { spe_core_identify(0, 0),
                                      spe_core_identify(SPE_CORE(0x48, 0xd06), ~0U) };
    struct spe_stream stream = { data, data + size, data + size, size };
    struct spe_stream by_shape = stream;
    by_shape.shapes = &(struct spe_shapes){ 0 };
    long count = 0;
    for (struct spe_record record, same; spe_record_next(&stream, &record); count++) {
        REQUIRE(spe_record_next(&by_shape, &same) && by_shape.at == stream.at &&
                same.fields->present == record.fields->present &&
                same.fields->operation_class == record.fields->operation_class);
        for (int field = 0; field < SPE_FIELD_COUNT; field++)
            REQUIRE(spe_record_get(&same, field) == spe_record_get(&record, field));
        REQUIRE(spe_record_has(&record, SPE_FIELD_PC));
        for (size_t i = 0; i < ARRAY_SIZE(cores) && spe_record_uses_memory(&record); i++)
            REQUIRE(spe_data_source(&cores[i], &record) >> PERF_MEM_LVLNUM_SHIFT & 0xf);
    }
    REQUIRE(stream.at <= stream.end);
    return stream.damaged || stream.at < stream.end ? -1 : count;
}

static long count_in_two_buffers(const uint8_t *data, uint32_t size, uint32_t split)
{
    struct memory_file file = memory_file_new();
    memory_file_append(&file, data, size);
    struct aux_buffer halves[] = { { { file.fd, split, 0 }, 0 },
                                   { { file.fd, size - split, split }, split } };
    struct recording recording = { .name = "", .aux_buffers = { halves, 2 } };
    AUTO_FREE struct spe_buffer *buffers = spe_buffers_link(&recording);
    struct read_buffer window = { 0 };
    long count = 0;
    for (int i = 0; i < 2; i++) {
        struct error error;
        struct spe_reader reader = { &recording, &buffers[i], &window, &error, &(struct spe_shapes){ 0 } };
        for (struct spe_record record; spe_reader_next(&reader, &record);)
            count++;
        REQUIRE(!reader.failed);
    }
    free(window.bytes);
    file_close(&file.fd);
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_packets(data, size);
    long whole = check_records(data, size);
    REQUIRE(count_in_two_buffers(data, size, 0) == whole || whole < 0);
    count_in_two_buffers(data, size, size / 2);
    return 0;
}
