/* Any bytes as a perf.data: the header, events, features, compression and the index. */
#include "fuzz.h"

#include "target/target.h"

static void check_chunks(const struct recording *recording)
{
    struct read_buffer buffer = { 0 };
    uint64_t samples = 0;
    VEC_EACH(chunk, &recording->chunks) {
        struct cursor bytes;
        struct error error;
        REQUIRE(recording_read(recording, *chunk, &buffer, &bytes, &error));
        for (struct record record; record_next(&bytes, &record);)
            samples += record.type == PERF_RECORD_SAMPLE;
        REQUIRE(cursor_left(&bytes) == 0);
    }
    REQUIRE(samples == recording->record_counts[PERF_RECORD_SAMPLE]);
    free(buffer.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct memory_file file = memory_file_new();
    memory_file_append(&file, data, size);
    CLEANUP(notes_free) struct notes notes = { 0 };
    struct error error = { 0 };
    struct recording *recording = recording_open(file.path, file.path, 1, &notes, NULL, NULL, &error);
    if (recording) {
        check_chunks(recording);
        target_free(target_build(recording, &notes));
    } else {
        REQUIRE(strstr(error.cause, file.path) && *error.next_step);
    }
    recording_close(recording);
    file_close(&file.fd);
    return 0;
}
