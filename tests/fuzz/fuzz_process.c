/* Any bytes as the memory of a JVM, and as a jitdump file. Whatever the recorder makes of them must be a
 * sound log. */
#include "process_image.h"

#include "record/jit/copies.h"
#include "record/jit/hotspot/sightings.h"
#include "record/jit/jitdump.h"

/* As in tests/support/fake_jvm.py. */
enum {
    CODE = BASE + 0x400,
    HEAP = BASE + 0x500,
    HEAP_BYTES = 0x100,
};

/* The symbols are the first words, in the order in which they are asked for. */
static uint64_t next_symbol(void *context, const char *name)
{
    return BASE + 8 * (*(uint64_t *)context)++;
}

static void look_at_objects(struct hotspot *hotspot)
{
    struct jit_jvm facts = hotspot->facts;
    jit_log_add(hotspot->log, JIT_JVM, &facts, sizeof facts, NULL, 0);
    CLEANUP(sightings_free) struct sightings sightings = { 0 };
    sightings_begin_round(&sightings, hotspot);
    sightings_begin_round(&sightings, hotspot);
    for (uint64_t address = HEAP; address < HEAP + HEAP_BYTES; address += 4)
        sightings_suggest(&sightings, hotspot, address & ~UINT64_C(7), address, 1);
    sightings_end_round(&sightings, hotspot);
}

static void read_memory(const uint8_t *data, size_t size, struct jit_log *log)
{
    struct image_memory image = { { read_image, .allowance = 20000 }, data, size };
    struct hotspot *hotspot = hotspot_open(&image.memory, log, next_symbol, &(uint64_t){ 0 });
    if (hotspot)
        look_at_objects(hotspot);
    CLEANUP(spans_free) struct spans executable = { 0 };
    spans_add(&executable, (struct span){ CODE, HEAP + HEAP_BYTES });
    CLEANUP(copies_free) struct copies copies = { &image.memory, log, &executable };
    for (uint64_t round = 1; round <= 2; round++) {
        for (uint64_t pc = CODE; pc < HEAP + HEAP_BYTES; pc += 61)
            copies_update(&copies, hotspot, &(struct sampled_pc){ round, pc }, round);
        copies_end_round(&copies);
    }
    hotspot_close(hotspot);
}

static void read_jitdump(const uint8_t *data, size_t size, struct jit_log *log)
{
    struct memory_file file = memory_file_new();
    memory_file_append(&file, data, size);
    CLEANUP(spans_free) struct spans sampled = { 0 };
    spans_add(&sampled, (struct span){ 0, UINT32_MAX });
    jitdump_convert(&(struct jitdump_source){ file.fd, .sampled = &sampled }, log);
    file_close(&file.fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(jit_log_free) struct jit_log log = { 0 };
    read_memory(data, size, &log);
    read_jitdump(data, size, &log);
    require_sound(&log);
    return 0;
}
